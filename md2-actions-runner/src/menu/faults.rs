//! What only the executor, the tools and the workspace can tell about a menu.

use std::sync::Arc;

use crate::prepare::{NO_RUN_ID, ask_executor, planned_worktree};
use crate::services::Services;
use crate::tools::ToolResolver;
use crate::{Call, Prompt, Work, WorktreeRequest};
use foldhash::HashSet;
use md2_actions_core::{Action, AgentBody, AgentChoice, Body, Catalog, Context};
use md2_actions_plan::{Faults, choose_agent, works_of};

/// Finds the prompts and tool calls that cannot run. It starts no tool server. Once the
/// executor has accepted an agent, a model and a kind of tool limit, it is not asked about those
/// again.
pub(super) async fn faults(services: &Services, catalog: &Catalog, context: &Context) -> Faults {
    let (mut faults, mut able) = (Faults::default(), HashSet::default());
    let mut resolver = ToolResolver::new(&services.tools, catalog);
    (resolver.needs_backends, resolver.asks_servers) = (true, false);
    let works: Vec<_> = catalog
        .actions()
        .flat_map(|action| works_of(action).map(move |work| (action, work)))
        .collect();
    for (owner, work) in works {
        let fault = match &work.body {
            // The menu may be for another program, which supplies the tools that the host
            // declares.
            Body::Tool(body) if catalog.host().custom_tools().any(|known| known == body.tool) => {
                None
            }
            Body::Tool(body) => resolver.for_tool_action(&body.tool).await.err(),
            Body::Agent(body) => {
                let Ok(choice) = choose_agent(
                    &work.agent.over(&owner.agent),
                    &AgentChoice::default(),
                    catalog.host(),
                ) else {
                    continue;
                };
                let limit = std::mem::discriminant(&body.tools);
                let terms = (choice.agent.clone(), choice.model.clone(), limit);
                if able.contains(&terms) {
                    continue;
                }
                let problem =
                    ask_executor(services, &probe(services, work, body, choice, context), catalog)
                        .await;
                able.extend(problem.is_none().then_some(terms));
                problem.map(|problem| problem.message)
            }
            _ => None,
        };
        faults.by_work.extend(fault.map(|fault| (work.id.clone(), fault)));
    }
    if catalog.actions().any(|action| action.creates_worktree) {
        faults.new_worktree =
            planned_worktree(services, &WorktreeRequest::new(context.clone(), NO_RUN_ID))
                .await
                .err();
    }
    faults
}

/// A call for the executor to check, with the action's agent settings and its unfilled prompt.
fn probe(
    services: &Services,
    action: &Action,
    body: &AgentBody,
    choice: AgentChoice,
    context: &Context,
) -> Call {
    let mut prompt = Prompt::new(body.prompt.as_str());
    prompt.choice = choice;
    prompt.tools = body.tools.clone();
    prompt.denied_tools = body.denied_tools.clone();
    let mut call = Call::new(Arc::new(action.clone()), Work::Prompt(prompt.into()));
    call.context = Arc::new(context.clone());
    call.folder = services.workspace.folders().repository.clone();
    call
}
