//! A tool backend of your own: a glossary that a tool action looks words up in.

use std::collections::HashMap;

use md2_actions::{
    Catalog, Host, Request, Runner, ToolBackend, ToolCall, ToolError, ToolInfo, Tools, async_trait,
};
use serde_json::Value;

const DEFINE: &str = r#"{
    "id": "define", "label": "Define", "description": "Looks a word up.",
    "type": "tool", "toolId": "glossary",
    "params": [{ "id": "word", "type": "text", "required": true }]
}"#;

struct Glossary(HashMap<&'static str, &'static str>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Lookup {
    word: String,
}

#[async_trait]
impl ToolBackend for Glossary {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(vec![ToolInfo::new("glossary", "Defines a word.").with_input::<Lookup>()])
    }

    async fn call(&self, call: ToolCall) -> Result<Value, ToolError> {
        let Lookup { word } = serde_json::from_value(call.input)?;
        self.0
            .get(&*word)
            .map(|&meaning| meaning.into())
            .ok_or_else(|| ToolError::new(format!("`{word}` is not in the glossary")))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let glossary = Glossary(HashMap::from([("chain", "an action with all that it links to")]));
    let runner = Runner::builder().tools(Tools::new().backend(glossary)).build();
    let catalog = Catalog::from_texts(Host::new(), [("define.json", DEFINE)]);

    let report = futures::executor::block_on(
        runner.run(&catalog, Request::new("define").param("word", "chain")),
    )?;
    println!("{}", report.output);
    assert_eq!(report.output, "an action with all that it links to");
    Ok(())
}
