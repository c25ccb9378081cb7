//! Checks a plan against what lies outside it: the card, its worktree, the tools and the executors.

mod executors;
mod location;
mod secrets;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use futures::future::BoxFuture;
use md2_actions_core::{Body, Catalog, Code, Diagnostic, Refusal};
use md2_actions_plan::{
    EvalContext, EvalMode, Location, Origin, Plan, Problems, Program, check_applies, program_of,
    started_action,
};

pub(crate) use executors::ask_executor;
pub(crate) use location::{
    base_branch, complete_card, follow_card, location_of, planned_worktree, refresh_location,
    worktree_request,
};
pub(crate) use secrets::{RunSecrets, read_secrets};

use crate::journal::Definitions;
use crate::services::Services;
use crate::tools::ToolResolver;
use crate::{OfferedTool, PlannedStep, Request};
use location::first_location;

/// What stands for the id of a run that is only checked or previewed.
pub(crate) const NO_RUN_ID: &str = "RUN";

/// A plan that has passed every check.
pub(crate) struct Prepared {
    pub(crate) plan: Plan,
    /// Where the run would take place now, counting a worktree that it is yet to make.
    pub(crate) location: Location,
    /// The context keys that the host has overridden, which changes to the card do not overwrite.
    pub(crate) own_keys: Vec<String>,
    /// Whether the card's worktree must be made, or found whole, before the first step.
    pub(crate) ensures_worktree: bool,
    /// For each unit of the program, what its agent may use, or the one tool that it calls.
    pub(crate) tools: Vec<Vec<OfferedTool>>,
    pub(crate) secrets: RunSecrets,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Prepared {
    /// What a run must store of its definitions, if another process may come to answer or cancel it.
    pub(crate) fn definitions(&self) -> Option<Definitions> {
        let Plan { catalog, program, request, .. } = &self.plan;
        if !program.needs_stored_definitions() {
            return None;
        }
        let mut sources = serde_json::json!(catalog.sources_of(&request.action));
        let masked = self.secrets.hidden.masked(&mut sources);
        let (sources, masks) = masked.unwrap_or((sources, Default::default()));
        let secrets = catalog.secret_names().clone();
        Some(Definitions { sources, masks, secrets, has_finally: program.has_finally() })
    }
}

/// What has been found out about a request before its checks.
pub(crate) struct Known {
    pub(crate) own_keys: Vec<String>,
    pub(crate) secrets: RunSecrets,
    pub(crate) run_id: String,
    /// Whether it is resumed in the worktree that it was in.
    pub(crate) has_worktree: bool,
    /// The branch of the worktree that it has removed, if it is resumed after that.
    pub(crate) left_branch: Option<String>,
}

/// Which checks a request gets.
#[derive(Clone, Copy)]
pub(crate) struct Checks {
    origin: Origin,
    /// Whether the started action must apply to the context.
    filters: bool,
    /// Whether each step needs an executor, each tool a backend, and each secret a value.
    backends: bool,
    /// Whether servers may be started to list their tools.
    servers: bool,
}

impl Checks {
    pub(crate) const RUN: Self =
        Self { origin: Origin::Caller, filters: true, backends: true, servers: true };
    /// A resume skips `appliesTo`, which was checked when the run was first started.
    pub(crate) const RESUME: Self = Self { origin: Origin::Journal, filters: false, ..Self::RUN };
    pub(crate) const HELPER: Self = Self { origin: Origin::Helper, filters: false, ..Self::RUN };
    pub(crate) const DRY_RUN: Self = Self { backends: false, servers: false, ..Self::RUN };
    pub(crate) const POPUP: Self = Self { filters: false, servers: false, ..Self::RUN };
}

/// Checks a request for every step that could run.
pub(crate) async fn prepare(
    services: &Services,
    catalog: &Catalog,
    mut request: Request,
    checks: Checks,
) -> Result<Prepared, Refusal> {
    let known = complete(services, catalog, &mut request, NO_RUN_ID).await;
    prepare_completed(services, catalog, request, known, checks).await
}

/// Reads a new request's card, and the project's secrets.
pub(crate) async fn complete(
    services: &Services,
    catalog: &Catalog,
    request: &mut Request,
    run_id: &str,
) -> Known {
    Known {
        own_keys: complete_card(services, &mut request.context).await,
        secrets: read_secrets(services, catalog, catalog.secret_names(), &BTreeSet::new()),
        run_id: run_id.into(),
        left_branch: None,
        has_worktree: false,
    }
}

/// Like `prepare`, for a request whose card has been read already.
///
/// The future is boxed, or each crate that starts a run would compile all the checks again.
pub(crate) fn prepare_completed<'a>(
    services: &'a Services,
    catalog: &'a Catalog,
    request: Request,
    known: Known,
    checks: Checks,
) -> BoxFuture<'a, Result<Prepared, Refusal>> {
    Box::pin(check_request(services, catalog, request, known, checks))
}

async fn check_request(
    services: &Services,
    catalog: &Catalog,
    request: Request,
    Known { own_keys, secrets, run_id, has_worktree, left_branch }: Known,
    checks: Checks,
) -> Result<Prepared, Refusal> {
    services.registry.check()?;
    let root = started_action(catalog, &request)?;
    request.signature.check(catalog, &root)?;
    if checks.filters && !request.follow_up {
        check_applies(catalog, &root.id, &request.context)?;
    }
    let (program, mut problems) = (program_of(catalog, &root, &request)?, Problems::default());
    let ensures_worktree = !has_worktree
        && left_branch.is_none()
        && program.actions().any(|action| action.creates_worktree)
        && match request.context.worktree_branch().filter(|_| !request.context.is_card()) {
            // A run with no card may have removed the one that it goes on in.
            Some(branch) => services.workspace.worktree(branch).await.is_err(),
            None => request.context.is_card() || request.context.lacks_worktree(),
        };

    if checks.backends {
        secrets.check_set(&program, &mut problems);
    }
    let folders = services.workspace.folders().clone();
    let mut plan = Plan::new(catalog, request, program, folders, checks.origin, &mut problems);
    if plan.program.reads_variables || !catalog.env_files().is_empty() {
        plan.variables = secrets.variables.clone();
    }
    let location = first_location(
        services,
        &mut plan,
        &run_id,
        ensures_worktree,
        left_branch,
        &mut problems.general,
    )
    .await;
    let tools = check_nodes(services, &plan, &location, checks, &mut problems).await;
    let mut warnings = problems.conclude(&plan.program)?;
    warnings.extend(warnings_of_files(catalog, &plan.program));
    Ok(Prepared { plan, location, own_keys, ensures_worktree, tools, secrets, warnings })
}

/// Checks each node's templates. For work, it also finds the tools and asks the executor.
async fn check_nodes(
    services: &Services,
    plan: &Plan,
    location: &Location,
    checks: Checks,
    problems: &mut Problems,
) -> Vec<Vec<OfferedTool>> {
    let (program, mut resolver) =
        (&plan.program, ToolResolver::new(&services.tools, &plan.catalog));
    (resolver.needs_backends, resolver.asks_servers) = (checks.backends, checks.servers);
    let mut tools = vec![Vec::new(); program.units.len()];
    let ways = program.inheritances().into_iter().enumerate();
    let ways: Vec<_> = ways
        .flat_map(|(node, all)| all.into_iter().map(move |inheritance| (node, inheritance)))
        .collect();
    for (node, inheritance) in ways {
        let info = &program.info[node];
        let eval = EvalContext::new(plan, location, node, EvalMode::Check).inheriting(inheritance);
        let problems = problems.of(info.unit);
        let is_work = program.is_work(node);
        match &eval.action().body {
            Body::Agent(agent) if is_work => {
                tools[info.unit] = resolver.for_agent(eval.action(), &agent.tools, problems).await;
            }
            Body::Tool(body) if is_work => match resolver.for_tool_action(&body.tool).await {
                Ok(tool) if problems.is_empty() => {
                    eval.tool_inputs(&tool, body, |_| true, problems);
                    tools[info.unit] = vec![tool];
                }
                Ok(_) => {}
                Err(why) => problems.push(Diagnostic::error(Code::UnknownTool, why).at("toolId")),
            },
            _ => {}
        }
        eval.check(problems);
        if let Some(fault) = eval.env_file_fault().filter(|_| is_work && checks.backends) {
            problems.push(Diagnostic::error(Code::MissingValue, fault).at("envFile"));
        }
        let lacks_agent =
            |problem: &Diagnostic| matches!(problem.code, Code::UnknownAgent | Code::UnknownModel);
        if is_work
            && checks.backends
            && !problems.iter().any(lacks_agent)
            && let Some(call) = eval.call()
        {
            problems.extend(ask_executor(services, &call, &plan.catalog).await);
        }
    }
    tools
}

pub(crate) fn preview(
    services: &Services,
    Prepared { plan, location, tools, secrets, .. }: &Prepared,
) -> Vec<PlannedStep> {
    let mut claimed = HashSet::new();
    let mut steps = plan.preview(location, |eval, node| {
        let claim =
            |path: &Path| !services.workspace.exists(path) && claimed.insert(path.to_owned());
        match (&eval.action().body, tools[plan.program.info[node].unit].first()) {
            (Body::Tool(body), Some(tool)) => {
                eval.tool_inputs(tool, body, claim, &mut Vec::new()).inputs
            }
            _ => Vec::new(),
        }
    });
    for PlannedStep { command, prompt, text, cwd, env, input, .. } in &mut steps {
        for text in [command, prompt, text, cwd].into_iter().flatten().chain(env.values_mut()) {
            secrets.hidden.hide(text);
        }
        if let Some(input) = input {
            secrets.hidden.hide_in(input);
        }
    }
    steps
}

/// The warnings that `check` has for the actions of a program.
fn warnings_of_files(catalog: &Catalog, program: &Program) -> Vec<Diagnostic> {
    let mut warnings =
        catalog.diagnostics().iter().filter(|problem| !problem.is_error()).peekable();
    if warnings.peek().is_none() {
        return Vec::new();
    }
    let files: HashSet<_> = program.actions().filter_map(|it| it.origin.file.as_ref()).collect();
    let is_concerned = |warning: &&Diagnostic| match (&warning.file, &warning.action) {
        (_, Some(id)) => program.by_id.contains_key(id),
        (Some(file), None) => files.contains(file),
        (None, None) => false,
    };
    warnings.filter(is_concerned).cloned().collect()
}
