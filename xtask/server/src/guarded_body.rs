//! A response body that holds its request's permits until the client has read it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use hyper::body::{Frame, SizeHint};

/// The size of hyper's buffer for a connection, so that it holds about one frame.
const FRAME_BYTES: usize = 64 << 10;

/// Sends a body in small frames, and drops `G` after the last. hyper takes a frame of any size into its own buffer, and
/// drops the body with the last one, before the client has read a byte of it. Given small frames, it takes no more
/// until the client reads.
pub(crate) struct GuardedBody<G> {
    body: Body,
    /// What is left of the last frame of `body`.
    rest: Bytes,
    _guard: G,
}

impl<G: Send + Unpin + 'static> GuardedBody<G> {
    pub(crate) fn wrap(body: Body, guard: G) -> Body {
        Body::new(Self {
            body,
            rest: Bytes::new(),
            _guard: guard,
        })
    }
}

impl<G: Unpin> HttpBody for GuardedBody<G> {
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
        let length = self.rest.len().min(FRAME_BYTES);
        // A copy, since a slice would keep all of it in memory.
        let frame = Bytes::copy_from_slice(&self.rest.split_to(length));
        Poll::Ready(Some(Ok(Frame::data(frame))))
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
        let (permit, whole) = (Arc::new(()), answer.clone());
        let weak = Arc::downgrade(&permit);
        let held = weak.clone();
        let service = service_fn(move |_| {
            let body = GuardedBody::wrap(whole.clone().into(), held.upgrade());
            async { Ok::<_, Infallible>(Response::new(body)) }
        });
        let (near, far) = tokio::io::duplex(FRAME_BYTES);
        let server = server::conn::http1::Builder::new();
        tokio::spawn(server.serve_connection(TokioIo::new(far), service));
        let handshake = client::conn::http1::handshake(TokioIo::new(near));
        let (mut client, connection) = handshake.await.unwrap();
        tokio::spawn(connection);

        let request = Request::new(Body::empty());
        let response = client.send_request(request).await.unwrap();
        drop(permit);
        assert_eq!(weak.strong_count(), 1);
        assert_eq!(response.headers()["content-length"], "4194305");
        assert!(response.collect().await.unwrap().to_bytes() == answer);
        assert_eq!(weak.strong_count(), 0);
    }
}
