//! Values and refusals cross to JavaScript as JSON.

use js_sys::{Error, JSON, Reflect};
use md2_actions_core::{Code, Diagnostic, Refusal};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

pub(crate) type Outcome<T> = Result<T, Thrown>;

/// A refusal on its way to becoming a `RefusedError`.
#[derive(Debug)]
#[allow(unreachable_pub, reason = "exported functions return it")]
pub struct Thrown(Refusal);

impl From<Refusal> for Thrown {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<Thrown> for JsValue {
    fn from(Thrown(refusal): Thrown) -> Self {
        let error = Error::new(&refusal.to_string());
        error.set_name("RefusedError");
        let diagnostics = to_js(&refusal.diagnostics).unwrap_or_default();
        Reflect::set(&error, &"diagnostics".into(), &diagnostics).err().unwrap_or(error.into())
    }
}

/// `undefined` counts as `null`.
pub(crate) fn from_js<T: DeserializeOwned>(name: &str, value: &JsValue) -> Outcome<T> {
    let text =
        JSON::stringify(value).map_err(|_| invalid(name, "this cannot be written as JSON"))?;
    let text = text.as_string().unwrap_or("null".into());
    serde_json::from_str(&text).map_err(|error| invalid(name, error))
}

pub(crate) fn to_js(value: &impl Serialize) -> Outcome<JsValue> {
    let text = serde_json::to_string(value).map_err(|error| invalid("result", error))?;
    JSON::parse(&text).map_err(|_| invalid("result", "this is not JSON"))
}

pub(crate) fn invalid(name: &str, why: impl ToString) -> Thrown {
    Thrown(Diagnostic::error(Code::InvalidValue, why.to_string()).at(name).into())
}
