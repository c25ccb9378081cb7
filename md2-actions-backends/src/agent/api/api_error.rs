//! Why a request to a model failed, and whether to try again.

use std::time::{Duration, SystemTime};

use md2_actions_plugin::{ErrorKind, StepError};
use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use serde_json::Value;
use tokio::time::error::Elapsed;

use super::provider::Provider;
use crate::agent::failure;
use crate::http::root_cause;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const MAX_DELAY: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(10);
const MAX_WORDS: usize = 100;

pub(super) enum ApiError {
    Status(Status),
    Connection(String),
    /// An error in place of the rest of the stream, as from a server that is overloaded.
    Reported(String),
    /// The HTTP status says success, but the body is not a reply.
    NoReply(String),
    /// The answer has passed the output limit.
    TooLarge,
    /// The model has used up its tokens.
    Truncated,
    /// The model would not answer, in these words.
    Refused(String),
    /// The reply ended early, for a reason with this name.
    Stopped(String),
    /// The reply says that it calls a tool, and holds no call.
    MissingCall,
}

pub(super) struct Status {
    code: StatusCode,
    message: String,
    retry_after: Option<Duration>,
    should_retry: bool,
}

impl From<reqwest::Error> for ApiError {
    fn from(error: reqwest::Error) -> Self {
        Self::Connection(root_cause(&error.without_url()))
    }
}

impl From<Elapsed> for ApiError {
    fn from(_: Elapsed) -> Self {
        Self::Connection("the server fell silent".into())
    }
}

impl ApiError {
    pub(super) async fn from_response(mut response: Response) -> Self {
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Ok(Ok(Some(chunk))) = tokio::time::timeout(BODY_PATIENCE, response.chunk()).await
        {
            body.extend(chunk);
        }
        let (code, headers) = (response.status(), response.headers());
        Self::Status(Status {
            code,
            message: message_in(&String::from_utf8_lossy(&body)),
            retry_after: retry_after(headers),
            should_retry: match header(headers, "x-should-retry") {
                Some("true") => true,
                Some("false") => false,
                _ => matches!(code.as_u16(), 408 | 409 | 429 | 500..),
            },
        })
    }

    /// The server's message, if it refused the request itself as invalid.
    pub(super) fn complaint(&self) -> Option<&str> {
        match self {
            Self::Status(status) if matches!(status.code.as_u16(), 400 | 404 | 422) => {
                Some(&status.message)
            }
            _ => None,
        }
    }

    /// How long to wait after this attempt, if another one could go better.
    pub(super) fn delay(&self, attempt: u32) -> Option<Duration> {
        let backoff = FIRST_DELAY * 2_u32.pow(attempt - 1);
        match self {
            Self::Status(status) if status.should_retry => {
                Some(status.retry_after.unwrap_or(backoff)).filter(|&delay| delay <= MAX_DELAY)
            }
            Self::Connection(_) | Self::Reported(_) => Some(backoff),
            _ => None,
        }
    }

    pub(super) fn to_error(&self, provider: &Provider, output_limit: usize) -> StepError {
        let server = provider.url.origin().ascii_serialization();
        failure(match self {
            Self::Status(status @ Status { code, message, .. }) => {
                let colon = if message.is_empty() { "" } else { ": " };
                format!("{server} answered {code}{colon}{message}{}", status.advice(provider))
            }
            Self::Connection(why) => format!("the connection to {server} failed: {why}"),
            Self::Reported(why) => format!("{server} failed: {why}"),
            Self::NoReply(body) => format!("{server} sent this in place of an answer: {body}"),
            Self::TooLarge => {
                let message =
                    format!("the answer is larger than the output limit of {output_limit} bytes");
                return StepError::new(ErrorKind::Limit, message);
            }
            Self::Truncated => "the answer was cut short at the model's limit of tokens; \
                                ask for less at once, or raise the agent's `maxOutputTokens`"
                .into(),
            Self::Refused(words) if words.is_empty() => "the model refused to answer".into(),
            Self::Refused(words) => format!("the model refused to answer: {words}"),
            Self::Stopped(reason) if reason == "content_filter" => {
                format!("the provider withheld the answer ({reason})")
            }
            Self::Stopped(reason) => format!("{server} broke off the answer ({reason})"),
            Self::MissingCall => format!("{server} announced a tool call, and sent none"),
        })
    }
}

impl Status {
    fn advice(&self, provider: &Provider) -> String {
        match (self.code.as_u16(), &provider.key_variable, self.retry_after) {
            (401 | 403, Some(variable), _) => format!("; check the key in `{variable}`"),
            (401 | 403, None, _) => "; name the key's variable in `apiKeyEnv`".into(),
            (.., Some(wait)) if wait > MAX_DELAY => format!("; try again in {} s", wait.as_secs()),
            _ if self.message.contains("image") => {
                "; if the model takes no images, set the agent's `textOnly`".into()
            }
            (300..=399 | 404, ..) => "; check the agent's `baseUrl` and `models`".into(),
            _ => String::new(),
        }
    }
}

/// The message of the error that an event or a body holds, if it holds one.
pub(super) fn error_in(body: &Value) -> Option<String> {
    let has_error = match &body["error"] {
        Value::String(text) => !text.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => false,
    };
    (has_error || body["type"] == "error" || body["object"] == "error").then(|| message_of(body))
}

/// The message in an error's body, which need not be JSON.
pub(super) fn message_in(body: &str) -> String {
    message_of(&serde_json::from_str(body).unwrap_or_else(|_| body.into()))
}

/// The message in an error's body, shortened. It is cut between words, so that an API key in it
/// stays whole and can be hidden.
fn message_of(body: &Value) -> String {
    // Google wraps its error in a list.
    let body = body.get(0).unwrap_or(body);
    let places = [&body["error"]["message"], &body["message"], &body["error"], body];
    let message =
        places.into_iter().find_map(Value::as_str).map_or_else(|| body.to_string(), String::from);
    // A proxy may send a whole page.
    let start = &message[..message.floor_char_boundary(MAX_BODY_BYTES)];
    start.split_whitespace().take(MAX_WORDS).collect::<Vec<_>>().join(" ")
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// The wait that the server asks for. `retry-after-ms` is preferred, being more exact.
/// `Retry-After` holds seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let milliseconds = number("retry-after-ms");
    if let Some(seconds) = milliseconds.map(|count| count / 1000.0).or(number("retry-after")) {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
