//! Counts and paces the bytes of a connection to a name.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::Sleep;

use super::exchange::{Direction, Exchange};
use crate::network::Stream;

/// The stream to a name, which counts its bytes and keeps to its sandbox's share of the bandwidth.
pub(super) struct Metered {
    stream: Box<dyn Stream>,
    exchange: Arc<Exchange>,
    /// Before the next read, and before the next write.
    pauses: [Option<Pin<Box<Sleep>>>; 2],
}

impl Metered {
    pub(super) fn new(stream: Box<dyn Stream>, exchange: Arc<Exchange>) -> Self {
        Self {
            stream,
            exchange,
            pauses: [None, None],
        }
    }

    fn poll_pause(&mut self, direction: Direction, cx: &mut Context) -> Poll<()> {
        if let Some(pause) = &mut self.pauses[direction as usize] {
            ready!(pause.as_mut().poll(cx));
        }
        self.pauses[direction as usize] = None;
        Poll::Ready(())
    }

    fn count(&mut self, direction: Direction, bytes: usize) {
        self.pauses[direction as usize] = self.exchange.moved(direction, bytes).map(Box::pin);
    }
}

impl AsyncRead for Metered {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_pause(Direction::Received, cx));
        let before = into.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, into))?;
        self.count(Direction::Received, into.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_pause(Direction::Sent, cx));
        let written = ready!(Pin::new(&mut self.stream).poll_write(cx, bytes))?;
        self.count(Direction::Sent, written);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
