//! All that follows from a request and the definitions alone. Nothing here does any I/O.

mod answers;
mod checks;
mod decide;
mod env_file;
mod eval;
mod inputs;
mod preview;
mod reading;
mod render;
mod tool_input;
mod variables;
mod words;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use md2_actions_core::{
    Action, AgentChoice, Body, Catalog, Code, Context, Kind, Refusal, Template,
};
use md2_actions_plugin::{Folders, ParamValue, Request, WorktreeRequest};
use serde_json::{Map, Value};

pub use checks::{Problems, check_applies};
pub use decide::DecisionFailure;
pub use env_file::EnvFile;
pub use eval::{EvalContext, EvalMode};
pub(crate) use eval::{comes_from_context, of_context};
pub use inputs::choose_agent;
pub use preview::PlannedStep;
pub use reading::{OutputLoader, StepValues, value_of};
pub use tool_input::ToolInputs;
pub use variables::Variables;

use crate::program::{Program, ROOT, Unit};

/// How deeply a value that a flow builds may nest. A journal's reader stops at 128 levels.
const MAX_DEPTH: usize = 50;

/// How deeply any value that is recorded may nest.
pub const MAX_RECORDED_DEPTH: usize = 100;

/// A request, its compiled program, and the inputs that each action gets from it.
#[derive(Debug)]
pub struct Plan {
    /// The definitions.
    pub catalog: Catalog,
    /// The request, with the action's exact id and the values that were chosen for it.
    pub request: Request,
    /// The started action, with all that it leads to.
    pub program: Program,
    /// The project's folders.
    pub folders: Folders,
    /// The inputs of each unit of the program, by the unit's index.
    pub inputs: Vec<ActionInputs>,
    /// The variables that its templates and steps can get. There are none at first.
    pub variables: Variables,
}

/// The inputs that one action gets from a request. An inline step reads its flow's args and params.
#[derive(Debug)]
pub struct ActionInputs {
    pub(crate) args: Map<String, Value>,
    pub(crate) params: BTreeMap<String, ParamValue>,
    pub(crate) choice: AgentChoice,
}

/// A run's context, and the folder where it takes place.
#[derive(Debug, Clone)]
pub struct Location {
    /// The context, with its card as it was last read.
    pub context: Arc<Context>,
    /// The repository's root, or the card's worktree.
    pub folder: PathBuf,
    /// The branch, if `folder` is its worktree. A run leaves that only by `removeWorkTree`.
    pub worktree: Option<String>,
    /// The branch of the worktree that the run has removed.
    pub left_branch: Option<String>,
    /// What either branch was made from, if the program reads that.
    pub base_branch: Option<String>,
    /// In a worktree, the card's file in the opened repository.
    pub saved_card: Option<PathBuf>,
    /// What follows the card's header, if the program reads that.
    pub card_body: Option<Arc<str>>,
}

/// Where a request comes from, which decides how strictly its inputs are read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// A person or a program. An input that no action declares is reported as an error.
    Caller,
    /// A journal. The definitions may have dropped an input since.
    Journal,
    /// An action's `generate`, whose helper gets every param that is forwarded to it.
    Helper,
}

impl Plan {
    /// Gives each action its inputs, and adds to `problems` what is wrong with them.
    pub fn new(
        catalog: &Catalog,
        mut request: Request,
        program: Program,
        folders: Folders,
        origin: Origin,
        problems: &mut Problems,
    ) -> Self {
        if request.step.is_none() {
            request.action.clone_from(&program.root().action.id);
        }
        inputs::drop_foreign_model(&mut request, catalog.host());
        if origin == Origin::Caller && !request.follow_up {
            inputs::check_declared(&request, &program, &mut problems.general);
            answers::check_answers(&request, &program, &mut problems.general);
            inputs::check_used(&request, &program, &mut problems.general);
        }
        inputs::check_depth(&request, &mut problems.general);
        let files = selection(&request.context, &folders).len();
        let inputs = |(id, unit): (usize, &Unit)| {
            let (action, problems) = (&unit.action, problems.of(id));
            let mut inputs = ActionInputs {
                args: if unit.is_linked {
                    inputs::bind_args(action, &request.args, problems)
                } else {
                    inputs::given_args(action, &Map::new())
                },
                params: inputs::bind_params(action, &request, files, problems),
                choice: AgentChoice::default(),
            };
            if origin == Origin::Helper && id == ROOT {
                inputs.params = request.params.clone().into_iter().chain(inputs.params).collect();
            }
            if action.kind() == Kind::Agent {
                let declared = action.agent.over(&program.units[unit.owner].action.agent);
                let overrides =
                    if unit.owner == ROOT { &request.overrides } else { &AgentChoice::default() };
                match choose_agent(&declared, overrides, catalog.host()) {
                    Ok(choice) => inputs.choice = choice,
                    Err(refusal) => problems.extend(refusal.diagnostics),
                }
            }
            inputs
        };
        let inputs = program.units.iter().enumerate().map(inputs).collect();
        Self {
            catalog: catalog.clone(),
            request,
            program,
            folders,
            inputs,
            variables: Variables::default(),
        }
    }

    /// The worktree that the first action with `createWorkTree` asks for, from a run at `location`.
    pub fn worktree_request(&self, location: &Location, run_id: &str) -> WorktreeRequest {
        let mut wanted = WorktreeRequest::new(Context::clone(&location.context), run_id);
        if let Some(unit) = self.program.units.iter().find(|unit| unit.action.creates_worktree) {
            let visible = &crate::machine::Visible { has_text: true, ..Default::default() };
            let values = &StepValues::default();
            let eval = EvalContext::new(
                self,
                location,
                unit.node,
                EvalMode::Run { visible, run_id, values },
            );
            let text = |template: &Option<Template>| {
                Some(eval.text(template.as_ref()?).trim().to_owned()).filter(|it| !it.is_empty())
            };
            let options = &unit.action.worktree;
            (wanted.from, wanted.copy) = (text(&options.from), options.copy.clone());
            wanted.branch = text(&options.branch).or(wanted.branch);
        }
        wanted
    }

    /// The request for the journal, which gets an editor's text only if a resume could need it.
    pub fn recorded_request(&self) -> Request {
        let mut request = self.request.clone();
        if !matches!(request.context.kind(), "selection" | "file" | "card") {
            return request;
        }
        let values = self.catalog.host().selection_values();
        for key in values.filter(|key| matches!(*key, "selection" | "document")) {
            // The typed text of a custom prompt, or a phrase, is a template too.
            let is_typed = request.prompt.contains("{{") && request.prompt.contains(key);
            if request.context.get(key).is_some() && !is_typed && !self.program.reads_context(key) {
                request.context.remove(key);
            }
        }
        request
    }
}

/// The action that a request starts, with the prompt that it gives in place of the action's own.
pub fn started_action(catalog: &Catalog, request: &Request) -> Result<Arc<Action>, Refusal> {
    let mut root = catalog.find(&request.action)?.clone();
    if let Some(step) = &request.step {
        let prompt =
            Program::compile(catalog, &root).prompt_alone(step).filter(|_| request.follow_up);
        return prompt.ok_or_else(|| {
            Refusal::new(
                Code::CannotResume,
                format!("`{}` has no prompt `{step}` to go on with", root.id),
            )
        });
    }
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

/// The program that a request runs.
pub fn program_of(
    catalog: &Catalog,
    root: &Arc<Action>,
    request: &Request,
) -> Result<Program, Refusal> {
    if (request.follow_up || request.conversation.is_some()) && root.kind() != Kind::Agent {
        let message = format!("`{}` is no agent action, so it has no conversation", root.id);
        return Err(Refusal::new(Code::CannotResume, message));
    }
    if request.follow_up && request.prompt.trim().is_empty() {
        let message = "a conversation is continued with typed text, and there is none";
        return Err(Refusal::new(Code::MissingValue, message));
    }
    if request.follow_up {
        return Ok(Program::alone(root));
    }
    let (program, limit) = (Program::compile(catalog, root), catalog.host().limits().steps);
    let whole = &program.info[program.root().node];
    if whole.max_steps > limit {
        let message = format!("`{}` could take more than the limit of {limit} steps", root.id);
        return Err(Refusal::new(Code::Limit, message));
    }
    if whole.list_depth > MAX_DEPTH {
        let message = format!(
            "`{}` nests `parallel` and `each` past the limit of {MAX_DEPTH} levels",
            root.id
        );
        return Err(Refusal::new(Code::Limit, message));
    }
    Ok(program)
}

/// A context's selection, as absolute paths.
pub fn selection(context: &Context, folders: &Folders) -> Vec<PathBuf> {
    let implied = ["file", "folder"]
        .into_iter()
        .find_map(|key| context.get(key))
        .filter(|_| context.paths().is_empty());
    let paths = context.paths().iter().map(String::as_str).chain(implied);
    paths.map(|path| folders.repository.join(path).components().collect()).collect()
}
