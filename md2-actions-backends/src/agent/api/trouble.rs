//! Why a request to a model failed, and whether to try again.

use std::time::{Duration, SystemTime};

use md2_actions_runner::{ErrorKind, StepError};
use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::agent::failure;
use crate::http::root_cause;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const MAX_DELAY: Duration = Duration::from_secs(60);
const MAX_WORDS: usize = 100;

pub(super) enum Trouble {
    Status {
        status: StatusCode,
        message: String,
        retry_after: Option<Duration>,
    },
    Connection(String),
    /// An error in place of the rest of the stream, as from a server that is overloaded.
    Reported(String),
    /// The answer has passed this many bytes.
    TooLarge(usize),
    Other(String),
}

impl From<genai::Error> for Trouble {
    fn from(error: genai::Error) -> Self {
        match error {
            genai::Error::WebStream { error, .. } => match error.downcast::<genai::Error>() {
                Ok(inner) => (*inner).into(),
                Err(error) => Self::Connection(root_cause(&*error)),
            },
            genai::Error::HttpError { status, body, headers, .. } => Self::Status {
                status,
                message: message_of(&serde_json::from_str(&body).unwrap_or(Value::String(body))),
                retry_after: headers.get(RETRY_AFTER).and_then(|it| time_until(it.to_str().ok()?)),
            },
            genai::Error::ChatResponse { body, .. } => Self::Reported(message_of(&body)),
            genai::Error::StreamParse { .. } => {
                Self::Connection("the answer was cut short or garbled".into())
            }
            other => Self::Other(other.to_string()),
        }
    }
}

impl Trouble {
    pub(super) fn is_bad_request(&self) -> bool {
        matches!(self, Self::Status { status, .. } if matches!(status.as_u16(), 400 | 422))
    }

    /// How long to wait after this attempt, if another one could go better.
    pub(super) fn delay(&self, attempt: u32) -> Option<Duration> {
        let backoff = FIRST_DELAY * 2_u32.pow(attempt - 1);
        match self {
            Self::Status { status, retry_after, .. }
                if matches!(status.as_u16(), 408 | 429 | 500..) =>
            {
                Some(retry_after.unwrap_or(backoff)).filter(|&delay| delay <= MAX_DELAY)
            }
            Self::Connection(_) | Self::Reported(_) => Some(backoff),
            _ => None,
        }
    }

    /// `key` is the variable that the key came from.
    pub(super) fn to_error(&self, url: &Url, key: Option<&str>) -> StepError {
        let server = url.origin().ascii_serialization();
        match self {
            Self::Status { status, message, retry_after } => {
                let advice = match (status.as_u16(), key, retry_after) {
                    (401 | 403, Some(key), _) => format!("; check the key in `{key}`"),
                    (401 | 403, None, _) => "; name the key's variable in `apiKeyEnv`".into(),
                    (300..=399 | 404, ..) => "; check the agent's `baseUrl` and `models`".into(),
                    (.., Some(wait)) if *wait > MAX_DELAY => {
                        format!("; try again in {} s", wait.as_secs())
                    }
                    _ => String::new(),
                };
                let colon = if message.is_empty() { "" } else { ": " };
                failure(format!("{server} answered {status}{colon}{message}{advice}"))
            }
            Self::Connection(why) => failure(format!("the connection to {server} failed: {why}")),
            Self::Reported(why) | Self::Other(why) => failure(format!("{server} failed: {why}")),
            Self::TooLarge(limit) => StepError::new(
                ErrorKind::Limit,
                format!("the answer is larger than the output limit of {limit} bytes"),
            ),
        }
    }
}

/// The message in an error's body, on one line. A proxy may send a whole page.
fn message_of(body: &Value) -> String {
    let places = [&body["error"]["message"], &body["message"], &body["error"], body];
    let message =
        places.into_iter().find_map(Value::as_str).map_or_else(|| body.to_string(), String::from);
    message.split_whitespace().take(MAX_WORDS).collect::<Vec<_>>().join(" ")
}

/// Reads `Retry-After`, which holds seconds or a date.
fn time_until(header: &str) -> Option<Duration> {
    match header.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let date = httpdate::parse_http_date(header).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        }
    }
}
