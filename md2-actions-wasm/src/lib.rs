//! A catalog for JavaScript. Its values have the shapes of the protocol's messages.

mod boundary;
mod elsewhere;
mod options;
mod places;
mod plugins;
mod texts;

use std::sync::Arc;

use futures::FutureExt;
use md2_actions_core::analysis::Analysis;
use md2_actions_core::{Catalog, Code, Context, Draft, Refusal};
use md2_actions_runner::{Form, Request, Runner};
use md2_actions_schema as schema;
use serde_json::Value;
use wasm_bindgen::prelude::*;

use boundary::{Outcome, from_js, to_js};
use options::Options;
use texts::Texts;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = concat!(
    include_str!("../../md2-actions-schema/src/bindings/runtime/wire.ts"),
    include_str!("types.ts")
);

/// A project's actions, read from texts. It never changes.
#[wasm_bindgen(js_name = Catalog)]
#[derive(Debug)]
pub struct JsCatalog {
    analysis: Analysis,
    texts: Texts,
}

#[wasm_bindgen(js_class = Catalog)]
impl JsCatalog {
    /// Reads files that are given by their paths from the project's root.
    #[wasm_bindgen(constructor)]
    pub fn new(
        #[wasm_bindgen(unchecked_param_type = "Record<string, string>")] files: &JsValue,
        #[wasm_bindgen(unchecked_optional_param_type = "Options")] options: &JsValue,
    ) -> Outcome<Self> {
        let options = from_js::<Option<Options>>("options", options)?.unwrap_or_default();
        let texts = Texts {
            files: Arc::new(from_js("files", files)?),
            folders: options.folders(),
            secrets: Default::default(),
            variables: Default::default(),
        };
        let host = plugins::declare_in(options.host()?, &texts)?;
        let catalog = Catalog::from_project_texts(host, options.actions_folder(), texts.all());
        Ok(Self::of(catalog, texts))
    }

    /// The catalog as it is once this file has this text or, with `null`, is deleted.
    #[wasm_bindgen(js_name = withFile)]
    pub fn with_file(&self, path: &str, text: Option<String>) -> Self {
        let text = text.as_deref();
        Self::of(self.catalog().with_file(path, text), self.texts.with_file(path, text))
    }

    /// What `check` finds in the definitions and the tests.
    #[wasm_bindgen(unchecked_return_type = "Wire.RangedDiagnostic[]")]
    pub fn diagnostics(&self) -> Outcome<JsValue> {
        to_js(&places::diagnostics(&self.analysis))
    }

    /// What could be typed at this place of a definition or a test.
    #[wasm_bindgen(unchecked_return_type = "Completions | null")]
    pub fn complete(
        &self,
        path: &str,
        #[wasm_bindgen(unchecked_param_type = "Wire.Position")] position: &JsValue,
    ) -> Outcome<JsValue> {
        to_js(&places::completions(&self.analysis, path, from_js("position", position)?))
    }

    /// The actions for a context, by default the project. `all` adds those that are left out, with the reason.
    #[wasm_bindgen(unchecked_return_type = "Wire.MenuEntry[]")]
    pub fn menu(
        &self,
        #[wasm_bindgen(unchecked_optional_param_type = "Wire.Context")] context: &JsValue,
        #[wasm_bindgen(unchecked_optional_param_type = "boolean")] all: Option<bool>,
    ) -> Outcome<JsValue> {
        let context = completed(from_js::<Option<_>>("context", context)?.unwrap_or_default());
        let menu = match all {
            Some(true) => self.runner().full_menu(self.catalog(), &context).now_or_never(),
            _ => self.runner().menu(self.catalog(), &context).now_or_never(),
        };
        to_js(&menu.expect("nothing here waits"))
    }

    /// The inputs of an action's whole chain.
    #[wasm_bindgen(unchecked_return_type = "Wire.Form")]
    pub fn form(&self, action: &str) -> Outcome<JsValue> {
        to_js(&Form::new(self.catalog(), action)?)
    }

    /// The steps that a run could take, with their commands and prompts.
    #[wasm_bindgen(js_name = dryRun, unchecked_return_type = "Wire.PlannedStep[]")]
    pub fn dry_run(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Wire.Request")] request: &JsValue,
    ) -> Outcome<JsValue> {
        let mut request: Request = from_js("request", request)?;
        request.context = completed(request.context);
        let steps = self.runner().dry_run(self.catalog(), request).now_or_never();
        to_js(&steps.expect("nothing that it asks has to wait")?)
    }

    /// The JSON Schema of a kind of file.
    #[wasm_bindgen(unchecked_return_type = "object")]
    pub fn schema(
        &self,
        #[wasm_bindgen(unchecked_param_type = "SchemaName")] name: &str,
    ) -> Outcome<JsValue> {
        let host = self.catalog().host();
        to_js(&match name {
            "action" => schema::action_schema(host),
            "yaml" => schema::yaml_schema(host),
            "markdown" => schema::markdown_schema(host),
            "manifest" => schema::manifest_schema(host),
            "test" => schema::test_schema(),
            _ => Err(Refusal::new(Code::InvalidValue, format!("there is no schema `{name}`")))?,
        })
    }

    /// The JSON Schema of an action's args.
    #[wasm_bindgen(js_name = argsSchema, unchecked_return_type = "object")]
    pub fn args_schema(&self, action: &str) -> Outcome<JsValue> {
        to_js(&schema::args_schema(self.catalog().find(action)?))
    }

    /// The JSON Schema of an action's output.
    #[wasm_bindgen(js_name = outputSchema, unchecked_return_type = "object")]
    pub fn output_schema(&self, action: &str) -> Outcome<JsValue> {
        let catalog = self.catalog();
        to_js(&schema::run_output_schema(catalog, catalog.find(action)?))
    }

    /// A draft of an action's file, as it is.
    #[wasm_bindgen(unchecked_return_type = "Wire.Draft")]
    pub fn draft(&self, action: &str) -> Outcome<JsValue> {
        to_js(&self.catalog().edit(action)?)
    }

    /// A draft of a new action that sends this prompt.
    #[wasm_bindgen(js_name = draftPrompt, unchecked_return_type = "Wire.Draft")]
    pub fn draft_prompt(&self, label: &str, prompt: &str) -> Outcome<JsValue> {
        to_js(&self.catalog().draft_prompt(label, prompt))
    }

    /// The catalog as it is once the draft is saved. It is refused if that would break anything.
    #[wasm_bindgen(js_name = withDraft)]
    pub fn with_draft(
        &self,
        #[wasm_bindgen(unchecked_param_type = "Wire.Draft")] draft: &JsValue,
    ) -> Outcome<Self> {
        let draft: Draft = from_js("draft", draft)?;
        let catalog = self.catalog().apply(&draft)?;
        Ok(Self::of(catalog, self.texts.with_file(draft.path(), draft.text())))
    }
}

impl JsCatalog {
    fn of(catalog: Catalog, texts: Texts) -> Self {
        let analysis = Analysis::new(catalog);
        let tests = texts.all().filter(|(path, _)| analysis.is_test(path));
        Self { analysis: analysis.with_texts(tests), texts }
    }

    fn catalog(&self) -> &Catalog {
        self.analysis.catalog()
    }

    fn runner(&self) -> Runner {
        elsewhere::runner(self.catalog(), &self.texts)
    }
}

/// The draft with one field set or, without a value, removed. The rest of its text stays as it is.
#[wasm_bindgen(js_name = setField, unchecked_return_type = "Wire.Draft")]
pub fn set_field(
    #[wasm_bindgen(unchecked_param_type = "Wire.Draft")] draft: &JsValue,
    field: &str,
    #[wasm_bindgen(unchecked_optional_param_type = "unknown")] value: &JsValue,
) -> Outcome<JsValue> {
    let mut draft: Draft = from_js("draft", draft)?;
    match from_js::<Option<Value>>("value", value)? {
        Some(value) => draft.set(field, value)?,
        None => draft.remove(field)?,
    }
    to_js(&draft)
}

/// Fills in a context's `file` or `folder` and its `paths` from each other.
fn completed(context: Context) -> Context {
    let key = if context.kind() == "folder" { "folder" } else { "file" };
    match (context.get(key).map(String::from), context.paths().first().cloned()) {
        _ if !matches!(context.kind(), "card" | "file" | "folder" | "selection") => context,
        (Some(path), None) => context.select([path]),
        (None, Some(path)) => context.with(key, path),
        _ => context,
    }
}
