//! Asks the world what a plan cannot know: the card, its worktree, the tools and the executors.

mod executors;
mod site;

use std::collections::HashSet;

use md2_actions_core::{Body, Catalog, Code, Diagnostic, Refusal};

use crate::machine::Outputs;
use crate::plan::{
    Origin, Plan, Problems, Scene, Site, ToolInputs, check_applies, program_of, started_action,
};
use crate::tools::Resolver;
use crate::{OfferedTool, PlannedStep, Request, Runner};

/// A plan that has passed every check.
pub(crate) struct Prepared {
    pub(crate) plan: Plan,
    /// Where the run would take place now.
    pub(crate) site: Site,
    /// The values of the context that are the host's own, and so do not follow the card.
    pub(crate) own_keys: Vec<String>,
    /// For each unit of the program.
    pub(crate) equipment: Vec<Equipment>,
    pub(crate) warnings: Vec<Diagnostic>,
}

#[derive(Default)]
pub(crate) struct Equipment {
    /// What an agent may use, or the one tool that a tool action calls.
    pub(crate) tools: Vec<OfferedTool>,
    pub(crate) calls: ToolInputs,
}

/// What a request is checked for, and who may be asked.
#[derive(Clone, Copy)]
pub(crate) struct Checks {
    origin: Origin,
    /// Whether the started action must apply to the context.
    filters: bool,
    /// Whether each step needs an executor, and each tool a backend.
    backends: bool,
    /// Whether servers may be started to list their tools.
    servers: bool,
}

impl Checks {
    pub(crate) const RUN: Self =
        Self { origin: Origin::Caller, filters: true, backends: true, servers: true };
    /// The run passed its filters when it was first started.
    pub(crate) const RESUME: Self = Self { origin: Origin::Journal, filters: false, ..Self::RUN };
    pub(crate) const HELPER: Self = Self { origin: Origin::Helper, filters: false, ..Self::RUN };
    pub(crate) const DRY_RUN: Self = Self { backends: false, servers: false, ..Self::RUN };
    pub(crate) const POPUP: Self = Self { filters: false, servers: false, ..Self::RUN };
}

impl Runner {
    /// Checks a request for every step that could run.
    pub(crate) async fn prepare(
        &self,
        catalog: &Catalog,
        mut request: Request,
        checks: Checks,
    ) -> Result<Prepared, Refusal> {
        let root = started_action(catalog, &request)?;
        let own_keys = self.complete_card(&mut request.context).await;
        if checks.filters && !request.follow_up {
            check_applies(catalog, &root.id, &request.context)?;
        }
        let (program, mut problems) = (program_of(catalog, &root, &request)?, Problems::default());
        let site = self.first_site(&mut request.context, &program, &mut problems.general).await;
        let folders = self.0.workspace.folders().clone();
        let plan = Plan::new(catalog, request, program, folders, checks.origin, &mut problems);
        let equipment = self.equip(&plan, &site, checks, &mut problems).await;
        let warnings = problems.conclude(&plan.program)?;
        Ok(Prepared { plan, site, own_keys, equipment, warnings })
    }

    /// Finds each action's tools, and asks its executor.
    async fn equip(
        &self,
        plan: &Plan,
        site: &Site,
        checks: Checks,
        problems: &mut Problems,
    ) -> Vec<Equipment> {
        let mut resolver = Resolver::new(&self.0.tools, &plan.catalog);
        (resolver.needs_backends, resolver.asks_servers) = (checks.backends, checks.servers);
        let (mut all, mut claimed, outputs) = (Vec::new(), HashSet::new(), Outputs::default());
        for (unit, action) in plan.program.actions().enumerate() {
            let scene = Scene { plan, site, unit, outputs: Some(&outputs) };
            let (problems, mut equipment) = (problems.of(unit), Equipment::default());
            match &action.body {
                Body::Agent(agent) => {
                    equipment.tools = resolver.for_agent(action, &agent.tools, problems).await;
                }
                Body::Tool(body) => match resolver.for_tool_action(&body.tool).await {
                    Ok(tool) if problems.is_empty() => {
                        let claim = |path: &std::path::Path| {
                            !self.0.workspace.exists(path) && claimed.insert(path.to_owned())
                        };
                        equipment.calls = scene.tool_inputs(&tool, body.batch, claim, problems);
                        equipment.tools = vec![tool];
                    }
                    Ok(_) => {}
                    Err(why) => {
                        problems.push(Diagnostic::error(Code::UnknownTool, why).at("toolId"))
                    }
                },
                _ => {}
            }
            scene.check(problems);
            let lacks_agent = |problem: &Diagnostic| {
                matches!(problem.code, Code::UnknownAgent | Code::UnknownModel)
            };
            if checks.backends
                && !problems.iter().any(lacks_agent)
                && let Some(call) = scene.call()
            {
                problems.extend(self.ask_executor(&call, &plan.catalog).await);
            }
            all.push(equipment);
        }
        all
    }
}

impl Prepared {
    pub(crate) fn preview(&self) -> Vec<PlannedStep> {
        self.plan.preview(&self.site, |unit| &self.equipment[unit].calls.inputs)
    }
}
