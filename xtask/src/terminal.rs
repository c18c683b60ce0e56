//! The process's standard input and its terminal, for commands that pass them on to a sandbox.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use futures::stream::{self, BoxStream};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr};
use onehost_cli::{TerminalSize, Window};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

const PIECE_BYTES: usize = 64 << 10;
/// How many pieces are read ahead while earlier ones are being sent.
const PIECES_AHEAD: usize = 128;

/// It is read on a thread that is not the runtime's, since the exit must not wait for a key.
pub fn stdin_pieces() -> BoxStream<'static, io::Result<Vec<u8>>> {
    let (sender, mut receiver) = mpsc::channel(PIECES_AHEAD);
    std::thread::spawn(move || {
        let mut buffer = vec![0; PIECE_BYTES];
        loop {
            let piece = match io::stdin().read(&mut buffer) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            let has_failed = piece.is_err();
            if sender.blocking_send(piece).is_err() || has_failed {
                return;
            }
        }
    });
    Box::pin(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

/// What is left of a file, or 1 for a pipe that holds anything.
pub fn stdin_waiting() -> io::Result<u64> {
    let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let found = stdin.metadata()?;
    if found.is_file() {
        return Ok(found.len().saturating_sub(stdin.stream_position()?));
    }
    let mut polled = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    poll(&mut polled, PollTimeout::ZERO)?;
    let is_readable = polled[0]
        .revents()
        .is_some_and(|it| it.contains(PollFlags::POLLIN));
    Ok((found.file_type().is_fifo() && is_readable).into())
}

/// The terminal's settings from before it was made raw. Dropping this restores them.
pub struct RawKeyboard(Termios);

impl RawKeyboard {
    pub fn enter() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        cfmakeraw(&mut raw);
        tcsetattr(io::stdin(), SetArg::TCSADRAIN, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawKeyboard {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), SetArg::TCSADRAIN, &self.0);
    }
}

pub fn window() -> Option<Window> {
    let size = || {
        (console::Term::stdout().size_checked())
            .map(|(rows, columns)| TerminalSize { rows, columns })
    };
    let signals = signal(SignalKind::window_change()).ok()?;
    let changes = stream::unfold(signals, move |mut signals| async move {
        signals.recv().await?;
        Some((size()?, signals))
    });
    Some(Window {
        size: size()?,
        changes: Box::pin(changes),
    })
}
