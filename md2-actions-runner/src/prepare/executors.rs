//! Whether an executor can run a call.

use md2_actions_core::{Catalog, Code, Diagnostic};

use crate::layered::Layered;
use crate::services::Services;
use crate::{Ability, Call, Executor, Work};

pub(crate) async fn ask_executor(
    services: &Services,
    call: &Call,
    catalog: &Catalog,
) -> Option<Diagnostic> {
    let unsupported = |message: String| Diagnostic::error(Code::Unsupported, message);
    let Some(inner) = services.executor.as_deref() else {
        return Some(unsupported("it cannot run, because this host has no executor".into()));
    };
    let executor = Layered { layers: &services.layers, inner };
    let support = match executor.check(call).await {
        Ok(support) => support,
        Err(refusal) => {
            return Some(unsupported(refusal.reason).with_optional_help(refusal.help));
        }
    };
    let missing = call.needs().into_iter().find(|&need| !support.has(need))?;
    let agent = call.prompt().and_then(|prompt| prompt.choice.agent.as_ref());
    let who = agent.map_or_else(|| "the executor".into(), |agent| format!("the agent `{agent}`"));
    let help = match &agents_that_can(&executor, call, missing, catalog).await[..] {
        _ if call.command().is_some() => "the stock shell can".into(),
        [] => "no agent here can; the `claude` and `api` protocols do".into(),
        agents => format!("these agents can: `{}`", agents.join("`, `")),
    };
    Some(unsupported(format!("{who} cannot {missing}")).with_help(help))
}

async fn agents_that_can(
    executor: &dyn Executor,
    call: &Call,
    ability: Ability,
    catalog: &Catalog,
) -> Vec<String> {
    let mut able = Vec::new();
    for profile in catalog.host().agents() {
        let mut call = call.clone();
        if let Work::Prompt(prompt) = &mut call.work {
            (prompt.choice.agent, prompt.choice.model) =
                (Some(profile.name.clone()), profile.default_model.clone());
        }
        if executor.check(&call).await.is_ok_and(|support| support.has(ability)) {
            able.push(profile.name.clone());
        }
    }
    able
}
