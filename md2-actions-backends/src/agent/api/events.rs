//! A response's body, as server-sent events.
//!
//! Unlike a general parser, this keeps text that is not part of any event. That may be the whole
//! reply from a server that ignores `stream`, or a gateway's error page.

use md2_actions_core::text::SurrogateJoiner;
use reqwest::Response;
use serde_json::Value;

use super::api_error::{ApiError, message_in};
use super::model::SILENCE;

pub(super) enum Event {
    Data(Value),
    /// The line with which a Chat Completions stream may end.
    Done,
}

pub(super) struct Events {
    response: Response,
    /// The most bytes that one event, or the text outside events, may have.
    limit: usize,
    chunk: std::vec::IntoIter<u8>,
    follows_return: bool,
    is_over: bool,
    stray: String,
    surrogates: SurrogateJoiner,
}

impl Events {
    pub(super) fn new(response: Response, limit: usize) -> Self {
        let (chunk, stray, surrogates) = Default::default();
        Self { response, limit, chunk, follows_return: false, is_over: false, stray, surrogates }
    }

    /// The lines so far that belong to no event.
    pub(super) fn stray(&self) -> &str {
        self.stray.trim()
    }

    pub(super) async fn next(&mut self) -> Result<Option<Event>, ApiError> {
        let (mut data, mut is_error) = (String::new(), false);
        while let Some(line) = self.line().await? {
            let line = line.trim_start_matches('\u{feff}');
            match line.split_once(':').unwrap_or((line, "")) {
                _ if line.is_empty() && !data.trim().is_empty() => break,
                ("data", value) => data.extend([value, "\n"]),
                ("event", name) => is_error = name.trim() == "error",
                // Older versions of llama.cpp report an error this way.
                ("error", value) => return Err(ApiError::Reported(message_in(value))),
                ("" | "id" | "retry", _) => {}
                _ => self.stray.extend([line, "\n"]),
            }
            if data.len() + self.stray.len() > self.limit {
                return Err(ApiError::TooLarge);
            }
        }
        match data.trim() {
            "" => Ok(None),
            "[DONE]" => Ok(Some(Event::Done)),
            data if is_error => Err(ApiError::Reported(message_in(data))),
            data => match serde_json::from_str(&self.surrogates.mend(data)) {
                Ok(event) => Ok(Some(Event::Data(event))),
                Err(_) => Err(ApiError::Connection("the answer was cut short or garbled".into())),
            },
        }
    }

    /// Reads a line. It may end in a line feed, a carriage return, both, or the end of the body.
    async fn line(&mut self) -> Result<Option<String>, ApiError> {
        let mut line = Vec::new();
        while !self.is_over {
            for byte in self.chunk.by_ref() {
                let follows_return = std::mem::replace(&mut self.follows_return, byte == b'\r');
                match byte {
                    b'\n' if follows_return => {}
                    b'\n' | b'\r' => return Ok(Some(String::from_utf8_lossy(&line).into())),
                    _ => line.push(byte),
                }
            }
            if line.len() > self.limit {
                return Err(ApiError::TooLarge);
            }
            match tokio::time::timeout(SILENCE, self.response.chunk()).await?? {
                Some(chunk) => self.chunk = Vec::from(chunk).into_iter(),
                None => self.is_over = true,
            }
        }
        Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).into()))
    }
}
