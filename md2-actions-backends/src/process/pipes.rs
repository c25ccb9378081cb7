//! What a process prints, as text.

use std::convert::Infallible;
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use encoding_rs::UTF_8;
use md2_actions_plugin::{Channel, Progress, Step};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::{Instant, timeout_at};

use super::Process;

/// How long a process left in the background may hold its parent's output open.
const LINGER: Duration = Duration::from_millis(1500);
/// How many reads it takes to empty full pipes. After the exit, that many are made even if the
/// deadline has passed.
const BUFFERED_PIECES: usize = 6;

pub(crate) enum Piece {
    Stdout(String),
    Stderr(String),
    /// The process has ended, and its output is read.
    Exit(ExitStatus),
}

/// The stdout and stderr of a process. Dropping one of its futures loses nothing.
pub(crate) struct Pipes {
    pub(crate) stdout: TextPipe<ChildStdout>,
    pub(crate) stderr: TextPipe<ChildStderr>,
    /// The exit status, and the deadline for reading the remaining output.
    exit: Option<(ExitStatus, Instant)>,
    /// The step whose timeouts are paused once the process exits. `pause` is the guard for that.
    step: Option<Step>,
    pause: Option<Box<dyn Send + Sync>>,
    late_pieces: usize,
}

impl Pipes {
    pub(crate) fn of(process: &mut Process) -> Self {
        let (stdout, stderr) = process.output();
        let (stdout, stderr) = (TextPipe::new(stdout), TextPipe::new(stderr));
        Self { stdout, stderr, exit: None, step: None, pause: None, late_pieces: 0 }
    }

    /// Keeps a program that exits in time from timing out while its output is awaited.
    pub(crate) fn of_step(process: &mut Process, step: &Step) -> Self {
        Self { step: Some(step.clone()), ..Self::of(process) }
    }

    /// The next piece of output, until both pipes are closed.
    pub(crate) async fn read(&mut self) -> Option<Piece> {
        tokio::select! {
            Some(text) = self.stdout.next() => Some(Piece::Stdout(text)),
            Some(text) = self.stderr.next() => Some(Piece::Stderr(text)),
            else => None,
        }
    }

    /// Tells the step of each stream that has had bytes that are not UTF-8.
    pub(crate) async fn report_invalid_bytes(&self, step: &Step) {
        if self.stdout.is_not_utf8 {
            step.report(Progress::NotUtf8(Channel::Stdout)).await;
        }
        if self.stderr.is_not_utf8 {
            step.report(Progress::NotUtf8(Channel::Stderr)).await;
        }
    }

    fn note_exit(&mut self, status: ExitStatus) -> (ExitStatus, Instant) {
        self.pause = self.step.as_ref().map(Step::pause_timeouts);
        *self.exit.insert((status, Instant::now() + LINGER))
    }

    /// Notes the process's exit while the caller is too busy to read output. It never returns.
    pub(crate) async fn idle(&mut self, process: &mut Process) -> Infallible {
        if self.exit.is_none()
            && let Ok(status) = process.wait().await
        {
            self.note_exit(status);
        }
        std::future::pending().await
    }

    /// The next piece of output, and in the end the exit.
    pub(crate) async fn next(&mut self, process: &mut Process) -> io::Result<Piece> {
        let (status, deadline) = match self.exit {
            Some(exit) => exit,
            None => tokio::select! {
                biased;
                status = process.wait() => self.note_exit(status?),
                Some(piece) = self.read() => return Ok(piece),
            },
        };
        if self.late_pieces >= BUFFERED_PIECES && Instant::now() >= deadline {
            return Ok(Piece::Exit(status));
        }
        let piece = timeout_at(deadline, self.read()).await.ok().flatten();
        self.late_pieces += 1;
        Ok(piece.unwrap_or(Piece::Exit(status)))
    }
}

/// Reads a pipe as text. No character is split, and invalid bytes become U+FFFD.
pub(crate) struct TextPipe<R> {
    pipe: R,
    /// `None` once the pipe's end has been read.
    decoder: Option<encoding_rs::Decoder>,
    bytes: Vec<u8>,
    /// Whether there has been an invalid byte.
    pub(crate) is_not_utf8: bool,
}

impl<R: AsyncRead + Unpin> TextPipe<R> {
    pub(crate) fn new(pipe: R) -> Self {
        let decoder = Some(UTF_8.new_decoder_without_bom_handling());
        Self { pipe, decoder, bytes: Vec::with_capacity(1 << 10), is_not_utf8: false }
    }

    /// The pipe, unless its end was read.
    pub(crate) fn into_open(self) -> Option<R> {
        self.decoder.map(|_| self.pipe)
    }

    /// The next piece, which is never empty. Dropping the future loses nothing.
    pub(crate) async fn next(&mut self) -> Option<String> {
        loop {
            let decoder = self.decoder.as_mut()?;
            // Most programs print little, and a large buffer for each would cost more than reading.
            let was_full = self.bytes.len() == self.bytes.capacity();
            self.bytes.clear();
            self.bytes.reserve(if was_full { 64 << 10 } else { 0 });
            let is_last = !matches!(self.pipe.read_buf(&mut self.bytes).await, Ok(1..));
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(self.bytes.len())?);
            let (.., has_replaced) = decoder.decode_to_string(&self.bytes, &mut text, is_last);
            self.is_not_utf8 |= has_replaced;
            if is_last {
                self.decoder = None;
            }
            if !text.is_empty() {
                return Some(text);
            }
        }
    }
}

/// The end of what a program wrote to stderr, which usually says why it failed.
#[derive(Debug, Default)]
pub(crate) struct LastWords(String);

impl LastWords {
    const MAX_BYTES: usize = 4096;

    pub(crate) fn push(&mut self, text: &str) {
        self.0 += text;
        if let Some(excess @ 1..) = self.0.len().checked_sub(Self::MAX_BYTES) {
            // Half an API key could not be recognized and hidden, so the cut is between words.
            let cut = self.0.ceil_char_boundary(excess);
            self.0.drain(..cut + self.0[cut..].find(char::is_whitespace).unwrap_or(0));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.trim().is_empty()
    }

    /// `failure`, followed by these words if there are any.
    pub(crate) fn explain(&self, failure: impl std::fmt::Display) -> String {
        if self.is_empty() { failure.to_string() } else { format!("{failure}: {}", self.0.trim()) }
    }
}
