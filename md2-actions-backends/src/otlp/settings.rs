//! The variables that configure the export.

use std::fmt;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName};

#[derive(Debug)]
pub(super) struct Settings {
    pub(super) url: Url,
    pub(super) is_json: bool,
    pub(super) headers: HeaderMap,
    /// The attributes of the resource, `service.name` among them.
    pub(super) resource: Vec<(String, String)>,
    /// The span that this process was started under.
    pub(super) parent: Option<TraceParent>,
}

/// A span as W3C's Trace Context names it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct TraceParent {
    pub(super) trace: u128,
    pub(super) span: u64,
    pub(super) is_sampled: bool,
}

impl Settings {
    pub(super) fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, String> {
        let is = |name, wanted| {
            variable(name).is_some_and(|value| value.trim().eq_ignore_ascii_case(wanted))
        };
        let option = |name| {
            variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
                .or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let of_base = |base: String| format!("{}/v1/traces", base.trim().trim_end_matches('/'));
        let url = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
            .or(variable("OTEL_EXPORTER_OTLP_ENDPOINT").map(of_base));
        let Some(url) =
            url.filter(|_| !is("OTEL_SDK_DISABLED", "true") && !is("OTEL_TRACES_EXPORTER", "none"))
        else {
            return Ok(None);
        };
        // The address and the headers may hold keys, so no message repeats them.
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("the endpoint must start with `http://` or `https://`")?;
        let is_json = match option("PROTOCOL").map(|name| name.trim().to_lowercase()).as_deref() {
            None | Some("http/protobuf") => false,
            Some("http/json") => true,
            Some(other) => {
                return Err(format!(
                    "the protocol is `{other}`, and must be `http/protobuf` or `http/json`"
                ));
            }
        };
        let header = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, value.try_into().ok()?))
        };
        let headers = pairs(option("HEADERS")).into_iter().map(header).collect::<Option<_>>();

        let mut resource = pairs(variable("OTEL_RESOURCE_ATTRIBUTES"));
        let listed =
            resource.extract_if(.., |(key, _)| key == "service.name").last().map(|(_, name)| name);
        resource.push((
            "service.name".into(),
            variable("OTEL_SERVICE_NAME").or(listed).unwrap_or("md2-actions".into()),
        ));
        Ok(Some(Self {
            url,
            is_json,
            headers: headers.ok_or("a header is not valid")?,
            resource,
            parent: variable("TRACEPARENT").and_then(|text| TraceParent::parse(&text)),
        }))
    }
}

/// Reads `key=value,key=value`, whose values are percent-encoded.
fn pairs(list: Option<String>) -> Vec<(String, String)> {
    let decoded = |text: &str| {
        percent_encoding::percent_decode_str(text.trim()).decode_utf8_lossy().into_owned()
    };
    let items =
        list.iter().flat_map(|list| list.split(',')).filter_map(|item| item.split_once('='));
    items.map(|(key, value)| (decoded(key), decoded(value))).collect()
}

impl TraceParent {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim().split('-');
        let mut number = |digits| {
            let part = parts.next().filter(|part| {
                part.len() == digits && part.bytes().all(|byte| byte.is_ascii_hexdigit())
            });
            u128::from_str_radix(part?, 16).ok()
        };
        let (version, trace, span, flags) =
            (number(2)?, number(32)?, number(16)? as u64, number(2)?);
        (version != 0xff && trace != 0 && span != 0).then_some(Self {
            trace,
            span,
            is_sampled: flags & 1 == 1,
        })
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace, self.span, u8::from(self.is_sampled))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Option<Settings>, String> {
        Settings::read(|name| {
            variables.iter().find(|(own, _)| *own == name).map(|(_, value)| (*value).into())
        })
    }

    #[test]
    fn the_variables_are_read_as_opentelemetry_says() {
        let base = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://localhost:4318/mine/");
        let headers = ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20abc=, a=b");
        let settings = read(&[base, headers]).unwrap().unwrap();
        assert_eq!(settings.url.path(), "/mine/v1/traces");
        assert_eq!(settings.headers["authorization"], "Basic abc=");

        let own = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://localhost/spans");
        assert_eq!(read(&[base, own]).unwrap().unwrap().url.path(), "/spans");
        assert!(read(&[]).unwrap().is_none());
        assert!(read(&[base, ("OTEL_SDK_DISABLED", "TRUE")]).unwrap().is_none());
        assert!(read(&[base, ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]).is_err());
    }

    #[test]
    fn only_a_valid_parent_is_joined() {
        let valid = format!("00-{}-{}-01", "a".repeat(32), "b".repeat(16));
        assert_eq!(TraceParent::parse(&valid).unwrap().to_string(), valid);
        for invalid in ["", "00-1-2-01", &valid.replace('a', "0"), &valid.replace("00-", "ff-")] {
            assert_eq!(TraceParent::parse(invalid), None);
        }
    }
}
