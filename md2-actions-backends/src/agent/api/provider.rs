//! Where requests go and what they carry, from a profile and the environment.

use std::path::Path;

use md2_actions_plugin::Unsupported;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue, USER_AGENT};

use super::wire::Wire;
use crate::agent::AgentSettings;
use crate::secrets::Secrets;
use crate::variables::Variables;

const OPENAI: (&str, &str) = ("https://api.openai.com/v1", "OPENAI_API_KEY");
const ANTHROPIC: (&str, &str) = ("https://api.anthropic.com", "ANTHROPIC_API_KEY");

pub(super) struct Provider {
    pub(super) settings: AgentSettings,
    pub(super) wire: Wire,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    /// The environment variable that the key came from.
    pub(super) key_variable: Option<String>,
    pub(super) secrets: Secrets,
}

impl Provider {
    pub(super) fn new(settings: &AgentSettings, root: &Path) -> Result<Self, Unsupported> {
        let (wire, (own_url, own_variable)) = match settings.provider.as_deref() {
            Some("anthropic") => (Wire::Messages, ANTHROPIC),
            Some("openai-responses") => (Wire::Responses, OPENAI),
            _ => (Wire::Chat, OPENAI),
        };
        let name = &settings.name;
        let url = Url::parse(settings.base_url.as_deref().unwrap_or(own_url)).map_err(|error| {
            Unsupported::new(format!("the `baseUrl` of `{name}` is not valid: {error}"))
        })?;

        let (mut headers, mut secrets) = (HeaderMap::new(), Secrets::from_environment());
        let client = concat!("md2-actions/", env!("CARGO_PKG_VERSION"));
        headers.insert(USER_AGENT, HeaderValue::from_static(client));
        if wire == Wire::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        // With a custom `baseUrl`, a key is sent only if `apiKeyEnv` names its variable.
        let implied = settings.base_url.is_none().then_some(own_variable);
        let key_variable = settings.api_key_env.as_deref().or(implied);
        if let Some(variable) = key_variable {
            let (header, scheme) = if wire == Wire::Messages {
                ("x-api-key", "")
            } else {
                ("authorization", "Bearer ")
            };
            headers.insert(header, read_key(variable, scheme, &mut secrets)?);
        }
        let added = Variables { root, secrets: &mut secrets }.expand_headers(&settings.headers);
        headers.extend(added.map_err(|why| {
            Unsupported::new(format!("the `headers` of `{name}` cannot be sent: {why}"))
        })?);

        let key_variable = key_variable.map(String::from);
        Ok(Self { settings: settings.clone(), wire, url, headers, key_variable, secrets })
    }

    pub(super) fn endpoint(&self) -> Url {
        let base = self.url.path().trim_end_matches('/');
        // Anthropic's own clients take an address without the version.
        let version =
            if self.wire == Wire::Messages && !base.ends_with("/v1") { "/v1" } else { "" };
        let mut url = self.url.clone();
        url.set_path(&format!("{base}{version}/{}", self.wire.path()));
        url
    }
}

/// The value of the header that carries the key.
fn read_key(
    variable: &str,
    scheme: &str,
    secrets: &mut Secrets,
) -> Result<HeaderValue, Unsupported> {
    let key = std::env::var(variable).unwrap_or_default();
    if key.trim().is_empty() {
        let reason = format!("there is no key in the environment variable `{variable}`");
        return Err(Unsupported::new(reason)
            .with_help("set it, or name another in the agent's `apiKeyEnv`"));
    }
    secrets.add(&key);
    let mut value = HeaderValue::try_from(format!("{scheme}{}", key.trim())).map_err(|_| {
        Unsupported::new(format!(
            "the key in `{variable}` has a character that HTTP does not allow"
        ))
    })?;
    value.set_sensitive(true);
    Ok(value)
}
