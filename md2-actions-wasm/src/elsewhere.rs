//! Stand-ins for what only the machine that runs the actions has, so that no menu misses it.

use md2_actions_core::Catalog;
use md2_actions_runner::{
    Call, Executor, Output, Runner, Step, StepError, Support, ToolBackend, ToolCall, ToolError,
    ToolInfo, Tools, Unsupported, async_trait,
};
use serde_json::Value;

use crate::texts::Texts;

/// An executor that accepts every call, and runs none.
struct AnyExecutor;

/// Tools that are known by name, and cannot be called.
pub(crate) struct NamedTools(pub(crate) Vec<ToolInfo>);

/// A runner for menus and dry runs.
pub(crate) fn runner(catalog: &Catalog, texts: &Texts) -> Runner {
    let of_plugins = catalog.plugin_tools().map(|tool| ToolInfo::new(tool.id(), ""));
    let declared = catalog.host().tool_specs().map(ToolInfo::from);
    let mut tools = Tools::new().backend(NamedTools(of_plugins.chain(declared).collect()));
    for server in catalog.host().tool_servers() {
        tools = tools.server(server, NamedTools(Vec::new()));
    }
    let texts = Texts {
        secrets: catalog.secret_names().clone(),
        variables: catalog.needed_variables(),
        ..texts.clone()
    };
    Runner::builder().executor(AnyExecutor).tools(tools).workspace(texts).build()
}

#[async_trait]
impl ToolBackend for NamedTools {
    async fn list(&self) -> Result<Vec<ToolInfo>, ToolError> {
        Ok(self.0.clone())
    }

    async fn call(&self, _call: ToolCall) -> Result<Value, ToolError> {
        Err(ToolError::new("no tool runs in a browser"))
    }
}

#[async_trait]
impl Executor for AnyExecutor {
    async fn check(&self, call: &Call) -> Result<Support, Unsupported> {
        Ok(call.needs().into_iter().collect())
    }

    async fn execute(&self, _call: Call, _step: Step) -> Result<Output, StepError> {
        Err(StepError::cancelled())
    }
}
