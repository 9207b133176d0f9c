//! A writer that fails when its reader has stopped reading.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use silica_core::Core;
use tokio::{
    io::AsyncWrite,
    time::{Instant, Sleep, sleep},
};

const CHECK_EVERY: Duration = Duration::from_secs(1);

/// Fails with [`io::ErrorKind::TimedOut`] once no byte has been taken for too long.
pub struct WriteTimeout<W, F> {
    writer: W,
    /// Says each second whether this long a wait is too long.
    is_too_long: F,
    /// Since when a write has been blocked, and the next check.
    blocked: Option<(Instant, Pin<Box<Sleep>>)>,
}

impl<W, F> WriteTimeout<W, F> {
    pub fn new(writer: W, is_too_long: F) -> Self {
        Self { writer, is_too_long, blocked: None }
    }
}

/// Whether a client that has taken nothing for this long is to be disconnected.
pub fn is_stalled(core: &Core, blocked_for: Duration) -> bool {
    core.settings().is_ok_and(|settings| blocked_for >= settings.limits.stalled_client_seconds.seconds())
}

impl<W: AsyncWrite + Unpin, F: Fn(Duration) -> bool + Unpin> AsyncWrite for WriteTimeout<W, F> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Self { writer, is_too_long, blocked } = self.get_mut();
        if let Poll::Ready(written) = Pin::new(writer).poll_write(context, bytes) {
            *blocked = None;
            return Poll::Ready(written);
        }
        let (since, check) = blocked.get_or_insert_with(|| (Instant::now(), Box::pin(sleep(CHECK_EVERY))));
        loop {
            ready!(check.as_mut().poll(context));
            if is_too_long(since.elapsed()) {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            check.as_mut().reset(Instant::now() + CHECK_EVERY);
        }
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().writer).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().writer).poll_shutdown(context)
    }
}
