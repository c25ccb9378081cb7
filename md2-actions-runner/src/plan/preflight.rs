//! Checks a request for every step that could run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use md2_actions_core::{
    Absence, Action, AgentChoice, Body, Catalog, Code, Context, Diagnostic, Kind, Refusal, Template,
};

use super::inputs::{bind_args, bind_params, check_declared, choose_agent};
use super::reach::{Reach, reachable};
use super::tool_input::InputBuilder;
use super::{Bound, Outputs, Plan};
use crate::tools::Resolver;
use crate::{Ability, Call, Executor, Request, Runner, Work, card};

/// What a plan is for, which decides whom it may ask.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Run,
    /// A run that passed the action's filters when it was first started.
    Resume,
    /// A `generate` helper, which has no filters and gets every param that is forwarded to it.
    Helper,
    /// Asks no executor, and starts no server.
    DryRun,
    /// Whether an action could run, whatever its filters say. Starts no server.
    Popup,
}

impl Runner {
    pub(crate) async fn plan(
        &self,
        catalog: &Catalog,
        mut request: Request,
        purpose: Purpose,
    ) -> Result<Plan, Refusal> {
        let root = started_action(catalog, &request)?;
        request.action.clone_from(&root.id);
        let mut own_keys = Vec::new();
        if let Some(card) = self.card_now(&request.context).await {
            own_keys = card::own_keys(&request.context, &card);
            request.context = card::follow(&request.context, &card, &own_keys);
        }
        hand_over(&mut request, catalog);
        if matches!(purpose, Purpose::Run | Purpose::DryRun)
            && !request.follow_up
            && let Some(Absence::DoesNotApply(reason)) =
                catalog.absence(catalog.entry(&root.id)?, &request.context)
        {
            return Err(Refusal::new(
                Code::DoesNotApply,
                format!("`{}` does not apply here: {reason}", root.id),
            ));
        }
        let actions = actions_of(catalog, &root, &request)?;
        let mut problems = Vec::new();
        let folder = self.folder_for(&request.context, &actions, &mut problems).await;
        if request.context.get("diagram-file").is_none()
            && actions.iter().any(|it| it.makes_diagram)
        {
            let file = self.fresh_diagram_file(&folder);
            request.context = request.context.with("diagram-file", file);
        }
        if !request.follow_up && !matches!(purpose, Purpose::Resume | Purpose::Helper) {
            check_declared(&request, &actions, &mut problems);
        }
        let mut plan = Plan {
            catalog: catalog.clone(),
            context: Arc::new(request.context.clone()),
            request,
            purpose,
            own_keys,
            root,
            folders: self.0.workspace.folders().clone(),
            folder,
            actions: HashMap::with_capacity(actions.len()),
            warnings: Vec::new(),
        };
        let mut resolver = Resolver::new(&self.0.tools, catalog);
        resolver.needs_backends = purpose != Purpose::DryRun;
        resolver.asks_servers = !matches!(purpose, Purpose::DryRun | Purpose::Popup);
        let mut claimed = HashSet::new();
        for action in actions {
            let first = problems.len();
            let bound = self.bind(&plan, action, &mut resolver, &mut claimed, &mut problems).await;
            let is_sound = !problems[first..]
                .iter()
                .any(|it| matches!(it.code, Code::UnknownAgent | Code::UnknownModel));
            if purpose != Purpose::DryRun
                && is_sound
                && let Some(call) = plan.call(&bound, &Outputs::default())
            {
                problems.extend(self.ask_executor(&call, catalog).await);
            }
            let is_input =
                |it: &Diagnostic| matches!(it.code, Code::InvalidArgument | Code::InvalidParam);
            for problem in problems[first..].iter_mut().filter(|it| !is_input(it)) {
                problem.message = format!("`{}`: {}", bound.action.id, problem.message);
                problem.file.clone_from(&bound.action.origin.file);
            }
            plan.actions.insert(bound.action.id.clone(), Arc::new(bound));
        }
        // Several actions may declare one arg, and it is one mistake.
        let mut seen = HashSet::new();
        problems.retain(|it| seen.insert((it.field.clone(), it.message.clone())));
        if problems.iter().any(Diagnostic::is_error) {
            return Err(problems.into());
        }
        Ok(Plan { warnings: problems, ..plan })
    }

    /// The card that a context stands for, as it is now.
    pub(crate) async fn card_now(&self, context: &Context) -> Option<Context> {
        if context.kind() != "card" {
            return None;
        }
        self.0.workspace.card(context, &self.0.workspace.folders().repository).await
    }

    pub(crate) async fn follow_card(&self, context: &Context, plan: &Plan) -> Context {
        if context.kind() == "card"
            && let Some(card) = self.0.workspace.card(context, &plan.folder).await
        {
            return card::follow(context, &card, &plan.own_keys);
        }
        context.clone()
    }

    async fn folder_for(
        &self,
        context: &Context,
        actions: &[Arc<Action>],
        problems: &mut Vec<Diagnostic>,
    ) -> PathBuf {
        let workspace = &self.0.workspace;
        let given = |key| context.get(key).filter(|value| !value.is_empty());
        let needy = actions.iter().find(|action| action.needs_worktree);
        let fault = match (given("worktreeError"), given("worktreeBranch"), needy) {
            (Some(error), ..) => Some(error.to_owned()),
            (_, Some(branch), _) => match workspace.worktree(branch).await {
                Ok(folder) => return folder,
                Err(error) => Some(error.to_string()),
            },
            (.., needy) => {
                needy.map(|it| format!("`{}` needs a worktree, and none is assigned", it.id))
            }
        };
        problems.extend(fault.map(|fault| Diagnostic::error(Code::Worktree, fault)));
        workspace.folders().repository.clone()
    }

    /// A path in the diagrams folder of the checkout at `folder`.
    fn fresh_diagram_file(&self, folder: &std::path::Path) -> String {
        let folders = self.0.workspace.folders();
        let diagrams = folder
            .join(folders.diagrams.strip_prefix(&folders.repository).unwrap_or(&folders.diagrams));
        diagrams.join(format!("diagram-{}.json", self.new_id())).to_string_lossy().into_owned()
    }

    async fn bind(
        &self,
        plan: &Plan,
        action: Arc<Action>,
        resolver: &mut Resolver<'_>,
        claimed: &mut HashSet<PathBuf>,
        problems: &mut Vec<Diagnostic>,
    ) -> Bound {
        let (request, first) = (&plan.request, problems.len());
        let files = if action.params.is_empty() { 0 } else { plan.paths().len() };
        let mut bound = Bound {
            args: bind_args(&action, request, problems),
            params: bind_params(&action, request, files, problems),
            choice: AgentChoice::default(),
            tools: Vec::new(),
            inputs: Vec::new(),
            lists_results: false,
            action: action.clone(),
        };
        if plan.purpose == Purpose::Helper && plan.is_root(&action) {
            bound.params = request.params.clone().into_iter().chain(bound.params).collect();
        }
        match &action.body {
            Body::Agent(agent) => {
                let overrides = if plan.is_root(&action) {
                    &request.overrides
                } else {
                    &AgentChoice::default()
                };
                match choose_agent(&action.agent, overrides, plan.catalog.host()) {
                    Ok(choice) => bound.choice = choice,
                    Err(refusal) => problems.extend(refusal.diagnostics),
                }
                bound.tools = resolver.for_agent(&action, &agent.tools, problems).await;
            }
            Body::Tool(body) => match resolver.for_tool_action(&body.tool).await {
                Ok(tool) if problems.len() == first => {
                    let workspace = &*self.0.workspace;
                    bound.inputs =
                        InputBuilder { plan, bound: &bound, tool: &tool, workspace, claimed }
                            .build(body.batch, problems);
                    bound.lists_results =
                        !body.batch && !plan.paths().is_empty() && action.output.is_none();
                    bound.lists_results |= bound.inputs.len() > 1;
                    bound.tools = vec![tool];
                }
                Ok(_) => {}
                Err(why) => problems.push(Diagnostic::error(Code::UnknownTool, why).at("toolId")),
            },
            _ => {}
        }
        if !request.follow_up {
            check_template(plan, &bound, problems);
        }
        if plan.is_root(&action)
            && let Some(typed) = plan.spoken_template(&bound, &request.prompt)
        {
            check_values(plan, &bound, &typed, false, "prompt", problems);
        }
        bound
    }

    async fn ask_executor(&self, call: &Call, catalog: &Catalog) -> Option<Diagnostic> {
        let unsupported = |message: String| Diagnostic::error(Code::Unsupported, message);
        let Some(executor) = &self.0.executor else {
            return Some(unsupported("it cannot run, because this host has no executor".into()));
        };
        let support = match executor.check(call).await {
            Ok(support) => support,
            Err(refusal) => {
                return Some(unsupported(refusal.reason).with_optional_help(refusal.help));
            }
        };
        let missing = call.needs().into_iter().find(|&need| !support.has(need))?;
        let agent = call.prompt().and_then(|prompt| prompt.choice.agent.as_ref());
        let who =
            agent.map_or_else(|| "the executor".into(), |agent| format!("the agent `{agent}`"));
        let help = match &agents_that_can(&**executor, call, missing, catalog).await[..] {
            [] => "no agent here can; the `claude` and `api` protocols do".into(),
            agents => format!("these agents can: `{}`", agents.join("`, `")),
        };
        Some(unsupported(format!("{who} cannot {missing}")).with_help(help))
    }
}

fn actions_of(
    catalog: &Catalog,
    root: &Arc<Action>,
    request: &Request,
) -> Result<Vec<Arc<Action>>, Refusal> {
    if (request.follow_up || request.conversation.is_some()) && root.kind() != Kind::Agent {
        return Err(Refusal::new(
            Code::CannotResume,
            format!("`{}` is no agent action, so it has no conversation", root.id),
        ));
    }
    if request.follow_up && request.prompt.trim().is_empty() {
        return Err(Refusal::new(
            Code::MissingValue,
            "a conversation is continued with typed text, and there is none",
        ));
    }
    if request.follow_up {
        return Ok(vec![root.clone()]);
    }
    let (Reach { actions, most_steps }, limit) =
        (reachable(catalog, root), catalog.host().limits().steps);
    if most_steps > limit {
        return Err(Refusal::new(
            Code::Limit,
            format!("`{}` could take more than the limit of {limit} steps", root.id),
        ));
    }
    Ok(actions)
}

fn check_template(plan: &Plan, bound: &Bound, problems: &mut Vec<Diagnostic>) {
    let Some(template) = bound.action.template() else { return };
    let field = if bound.action.kind() == Kind::Command { "command" } else { "prompt" };
    if template.as_str().trim().is_empty() {
        problems.push(Diagnostic::error(Code::EmptyCommand, "the command is empty").at(field));
    }
    let only_typed_text = template.as_str().trim() == "{{card-prompt}}" && bound.args.is_empty();
    if only_typed_text
        && field == "prompt"
        && (plan.request.prompt.trim().is_empty() || !plan.is_root(&bound.action))
    {
        problems.push(
            Diagnostic::error(
                Code::MissingValue,
                "it sends only the typed prompt, and none was typed",
            )
            .at(field),
        );
    }
    check_values(plan, bound, template, true, field, problems);
}

/// Reports each placeholder that has no value. It refuses the run if it `is_needed`.
fn check_values(
    plan: &Plan,
    bound: &Bound,
    template: &Template,
    is_needed: bool,
    field: &str,
    problems: &mut Vec<Diagnostic>,
) {
    for (placeholder, written) in template.written() {
        if plan.values(bound, placeholder, &Outputs::default()).is_some() {
            continue;
        }
        let message = format!("`{written}` has no value in this {} context", plan.context.kind());
        let problem = if is_needed && !placeholder.is_optional() {
            Diagnostic::error(Code::MissingValue, message)
        } else {
            Diagnostic::warning(Code::MissingValue, message + ", and stays as written")
        };
        problems.push(problem.at(field));
    }
}

/// The action that a request starts, with the prompt that it gives in place of the action's own.
fn started_action(catalog: &Catalog, request: &Request) -> Result<Arc<Action>, Refusal> {
    let mut root = catalog.find(&request.action)?.clone();
    let Some(text) = request.whole_prompt.as_ref().filter(|_| root.kind() == Kind::Agent) else {
        return Ok(root);
    };
    let footer = if root.makes_diagram { catalog.host().diagram_footer() } else { "" };
    let template = Template::typed(format!("{text}\n\n{footer}").trim_end(), &root, catalog.host());
    if let Body::Agent(agent) = &mut Arc::make_mut(&mut root).body {
        agent.prompt = template;
    }
    Ok(root)
}

/// Leaves behind the model of a conversation's agent, if another agent is to go on with it.
fn hand_over(request: &mut Request, catalog: &Catalog) {
    let earlier =
        request.conversation.as_ref().and_then(|conversation| conversation.agent.as_ref());
    let (Some(earlier), Some(chosen)) = (earlier, &request.overrides.agent) else { return };
    let has_model =
        |agent| catalog.host().profile(agent, request.overrides.model.as_deref()).is_ok();
    if has_model(earlier) && !has_model(chosen) {
        request.overrides.model = None;
    }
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
