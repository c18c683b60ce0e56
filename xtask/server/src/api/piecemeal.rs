//! An answer that keeps its request's seats for as long as it keeps its memory.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use hyper::body::{Frame, SizeHint};

const PIECE: usize = 64 << 10;

/// hyper takes a frame of any size into its own buffer, and drops the body with the last one, before the client
/// has read a byte of it. Given small frames, it takes no more until the client reads.
pub struct Piecemeal<H> {
    body: Body,
    /// What is left of the last frame of `body`.
    rest: Bytes,
    _held: H,
}

impl<H: Send + Unpin + 'static> Piecemeal<H> {
    pub fn around(body: Body, held: H) -> Body {
        Body::new(Self {
            body,
            rest: Bytes::new(),
            _held: held,
        })
    }
}

impl<H: Unpin> HttpBody for Piecemeal<H> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        if self.rest.is_empty() {
            let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
            match frame.as_ref().and_then(|it| it.as_ref().ok()?.data_ref()) {
                Some(data) => self.rest = data.clone(),
                None => return Poll::Ready(frame),
            }
        }
        let length = self.rest.len().min(PIECE);
        // A copy, since a slice would keep all of it in memory.
        let piece = Bytes::copy_from_slice(&self.rest.split_to(length));
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        exact.map_or_else(SizeHint::new, |bytes| {
            SizeHint::with_exact(bytes + self.rest.len() as u64)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::Arc;

    use axum::response::Response;
    use http_body_util::BodyExt;
    use hyper::service::service_fn;
    use hyper::{Request, client, server};
    use hyper_util::rt::TokioIo;

    use super::*;

    #[tokio::test]
    async fn what_is_held_is_given_back_only_when_the_client_has_read() {
        let answer = Bytes::from_iter((0..=250).cycle().take((4 << 20) + 1));
        let (seat, whole) = (Arc::new(()), answer.clone());
        let seated = Arc::downgrade(&seat);
        let held = seated.clone();
        let service = service_fn(move |_| {
            let body = Piecemeal::around(whole.clone().into(), held.upgrade());
            async { Ok::<_, Infallible>(Response::new(body)) }
        });
        let (near, far) = tokio::io::duplex(PIECE);
        let server = server::conn::http1::Builder::new();
        tokio::spawn(server.serve_connection(TokioIo::new(far), service));
        let handshake = client::conn::http1::handshake(TokioIo::new(near));
        let (mut client, connection) = handshake.await.unwrap();
        tokio::spawn(connection);

        let request = Request::new(Body::empty());
        let response = client.send_request(request).await.unwrap();
        drop(seat);
        assert_eq!(seated.strong_count(), 1);
        assert_eq!(response.headers()["content-length"], "4194305");
        assert!(response.collect().await.unwrap().to_bytes() == answer);
        assert_eq!(seated.strong_count(), 0);
    }
}
