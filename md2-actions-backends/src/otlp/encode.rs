//! OTLP's `ExportTraceServiceRequest`, as protobuf and as JSON.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Map, Value, json};

use super::subscriber::Span;

const KIND_INTERNAL: u64 = 1;
const KIND_CLIENT: u64 = 3;
const STATUS_ERROR: u64 = 2;

/// The fields of a message, each with its number in protobuf and its name in JSON.
type Message = Vec<(u64, &'static str, Field)>;

enum Field {
    Text(String),
    Id(Vec<u8>),
    Enum(u64),
    Integer(i64),
    Double(f64),
    Time(SystemTime),
    Message(Message),
    Repeated(Vec<Message>),
}

pub(super) fn json(resource: &[(String, String)], spans: &[Span]) -> Vec<u8> {
    to_json(request(resource, spans)).to_string().into_bytes()
}

pub(super) fn protobuf(resource: &[(String, String)], spans: &[Span]) -> Vec<u8> {
    to_protobuf(request(resource, spans))
}

fn request(resource: &[(String, String)], spans: &[Span]) -> Message {
    let attributes = resource.iter().map(|(key, value)| attribute(key, &value.as_str().into()));
    let scope = vec![
        (1, "name", Field::Text("md2-actions".into())),
        (2, "version", Field::Text(env!("CARGO_PKG_VERSION").into())),
    ];
    let of_scope = vec![
        (1, "scope", Field::Message(scope)),
        (2, "spans", Field::Repeated(spans.iter().map(span).collect())),
    ];
    let of_resource = vec![
        (
            1,
            "resource",
            Field::Message(vec![(1, "attributes", Field::Repeated(attributes.collect()))]),
        ),
        (2, "scopeSpans", Field::Repeated(vec![of_scope])),
    ];
    vec![(1, "resourceSpans", Field::Repeated(vec![of_resource]))]
}

fn span(span: &Span) -> Message {
    let attributes = span.fields.iter().filter(|(name, _)| !name.starts_with("otel."));
    let kind = if span.text("otel.kind") == Some("client") { KIND_CLIENT } else { KIND_INTERNAL };
    let mut message = vec![
        (1, "traceId", Field::Id(span.own.trace.to_be_bytes().into())),
        (2, "spanId", Field::Id(span.own.span.to_be_bytes().into())),
        (5, "name", Field::Text(span.text("otel.name").unwrap_or_default().into())),
        (6, "kind", Field::Enum(kind)),
        (7, "startTimeUnixNano", Field::Time(span.start)),
        (8, "endTimeUnixNano", Field::Time(span.end)),
        (
            9,
            "attributes",
            Field::Repeated(attributes.map(|(key, value)| attribute(key, value)).collect()),
        ),
    ];
    message.extend(span.parent.map(|id| (4, "parentSpanId", Field::Id(id.to_be_bytes().into()))));
    if span.text("error.type").is_some() {
        message.push((15, "status", Field::Message(vec![(3, "code", Field::Enum(STATUS_ERROR))])));
    }
    message
}

fn attribute(key: &str, value: &Value) -> Message {
    let value = match (value.as_i64(), value.as_f64()) {
        (Some(integer), _) => (3, "intValue", Field::Integer(integer)),
        (_, Some(double)) => (4, "doubleValue", Field::Double(double)),
        _ => (1, "stringValue", Field::Text(value.as_str().unwrap_or_default().into())),
    };
    vec![(1, "key", Field::Text(key.into())), (2, "value", Field::Message(vec![value]))]
}

fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

/// Unlike protobuf's own JSON, OTLP has ids in hexadecimal, and enums as numbers.
fn to_json(message: Message) -> Value {
    let value = |field| match field {
        Field::Text(text) => json!(text),
        Field::Id(bytes) => {
            json!(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
        }
        Field::Enum(number) => json!(number),
        Field::Integer(number) => json!(number.to_string()),
        Field::Double(number) => json!(number),
        Field::Time(time) => json!(nanoseconds(time).to_string()),
        Field::Message(inner) => to_json(inner),
        Field::Repeated(items) => items.into_iter().map(to_json).collect(),
    };
    message
        .into_iter()
        .map(|(_, name, field)| (name.into(), value(field)))
        .collect::<Map<_, _>>()
        .into()
}

fn to_protobuf(message: Message) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, _, field) in message {
        let whole = |value: u64| [varint(number << 3), varint(value)].concat();
        let fixed = |value: u64| [varint(number << 3 | 1), value.to_le_bytes().into()].concat();
        let sized =
            |value: Vec<u8>| [varint(number << 3 | 2), varint(value.len() as u64), value].concat();
        bytes.extend(match field {
            Field::Text(text) => sized(text.into()),
            Field::Id(id) => sized(id),
            Field::Enum(value) => whole(value),
            Field::Integer(value) => whole(value.cast_unsigned()),
            Field::Double(value) => fixed(value.to_bits()),
            Field::Time(time) => fixed(nanoseconds(time)),
            Field::Message(inner) => sized(to_protobuf(inner)),
            Field::Repeated(items) => {
                items.into_iter().flat_map(|item| sized(to_protobuf(item))).collect()
            }
        });
    }
    bytes
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
