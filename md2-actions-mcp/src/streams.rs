//! From blocking streams to the async ones that rmcp takes.

use std::io::{ErrorKind, Read, Write};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::oneshot;

const BUFFER_BYTES: usize = 64 << 10;
/// How long the last messages may wait for a client that does not read.
const FLUSH_TIME: Duration = Duration::from_secs(2);

/// Tells when the reading and the writing thread end: each then drops its sender.
pub(super) struct Streams {
    reader: oneshot::Receiver<()>,
    writer: oneshot::Receiver<()>,
}

pub(super) fn connect(
    mut input: impl Read + Send + 'static,
    mut output: impl Write + Send + 'static,
) -> ((DuplexStream, DuplexStream), Streams) {
    use futures::executor::block_on;

    let (incoming, mut feed) = tokio::io::duplex(BUFFER_BYTES);
    let (outgoing, mut drain) = tokio::io::duplex(BUFFER_BYTES);
    let ((is_reading, reader), (is_writing, writer)) = (oneshot::channel(), oneshot::channel());
    std::thread::spawn(move || {
        let (_is_reading, mut bytes): (oneshot::Sender<()>, _) =
            (is_reading, vec![0; BUFFER_BYTES]);
        loop {
            match input.read(&mut bytes) {
                Ok(length @ 1..) if block_on(feed.write_all(&bytes[..length])).is_ok() => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => break,
            }
        }
    });
    std::thread::spawn(move || {
        let (_is_writing, mut bytes): (oneshot::Sender<()>, _) =
            (is_writing, vec![0; BUFFER_BYTES]);
        while let Ok(length @ 1..) = block_on(drain.read(&mut bytes))
            && output.write_all(&bytes[..length]).and_then(|()| output.flush()).is_ok()
        {}
    });
    ((incoming, outgoing), Streams { reader, writer })
}

impl Streams {
    pub(super) async fn input_ended(&mut self) {
        let _ = (&mut self.reader).await;
    }

    pub(super) async fn flush(self) {
        let _ = tokio::time::timeout(FLUSH_TIME, self.writer).await;
    }
}
