//! Finds a run's card, and the folder where the run takes place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use md2_actions_core::{Card, Code, Context, Diagnostic};
use md2_actions_plan::{Location, Plan, Program, card, selection};

use super::Prepared;
use crate::services::Services;
use crate::{Worktree, WorktreeRequest};

/// The card that a context stands for, as it is now.
async fn card_now(services: &Services, context: &Context) -> Option<Context> {
    if !context.is_card() {
        return None;
    }
    services.workspace.card(context, &services.workspace.folders().repository).await
}

/// Adds the values in a card's file to its context. Returns the keys that the host has
/// overridden.
pub(crate) async fn complete_card(services: &Services, context: &mut Context) -> Vec<String> {
    let Some(card) = card_now(services, context).await else { return Vec::new() };
    let own_keys = card::own_keys(context, &card);
    *context = card::follow(context, &card, &own_keys);
    own_keys
}

/// A context with its card as it is by now, but for the values at `own_keys`.
pub(crate) async fn follow_card(
    services: &Services,
    context: &Context,
    own_keys: &[String],
) -> Context {
    match card_now(services, context).await {
        Some(card) => card::follow(context, &card, own_keys),
        None => context.clone(),
    }
}

/// Where a run would take place now. If it makes a diagram, the context gets a file for that.
pub(super) async fn first_location(
    services: &Services,
    plan: &mut Plan,
    run_id: &str,
    ensures_worktree: bool,
    left_branch: Option<String>,
    problems: &mut Vec<Diagnostic>,
) -> Location {
    let wanted = ensures_worktree
        .then(|| worktree_request(services, plan, plan.request.context.clone(), run_id));
    let (context, program, mut planned) = (&mut plan.request.context, &plan.program, None);
    let needy = program.actions().find(|action| action.needs_worktree);
    let folder = match needy.filter(|_| context.lacks_worktree()) {
        _ if let Some(wanted) = &wanted => {
            let worktree = planned_worktree(services, wanted).await;
            worktree.map(|worktree| planned.insert(worktree).folder.clone())
        }
        Some(needy) if left_branch.is_none() => {
            Err(format!("`{}` needs a worktree, and none is assigned", needy.id))
        }
        _ => folder_of(services, context).await,
    };
    let folder = folder.unwrap_or_else(|fault| {
        // An empty branch avoids a second error, about `{{card-branch}}` having no value.
        *context = context.clone().with("worktreeBranch", "");
        problems.push(Diagnostic::error(Code::Worktree, fault));
        services.workspace.folders().repository.clone()
    });
    if context.get("diagram-file").is_none() && program.actions().any(|action| action.makes_diagram)
    {
        *context = context.clone().with("diagram-file", fresh_diagram_file(services, &folder));
    }
    let context = match planned {
        Some(worktree) => card::in_worktree(context.clone(), &worktree.branch, context),
        None => context.clone(),
    };
    let mut location = Location { left_branch, ..location_of(services, context, folder, program) };
    let is_faulty = location.context.get("worktreeBranch") == Some("");
    let from = wanted.and_then(|wanted| wanted.from);
    location.base_branch =
        base_branch(services, &location, program, from).await.or(is_faulty.then(String::new));
    location
}

pub(crate) fn worktree_request(
    services: &Services,
    plan: &Plan,
    context: Context,
    run_id: &str,
) -> WorktreeRequest {
    plan.worktree_request(
        &location_of(services, context, plan.folders.repository.clone(), &plan.program),
        run_id,
    )
}

/// What the run's branch was made from or, if that is not recorded, what it would be made from now.
pub(crate) async fn base_branch(
    services: &Services,
    location: &Location,
    program: &Program,
    from: Option<String>,
) -> Option<String> {
    let workspace = &services.workspace;
    let branch = location
        .worktree
        .as_ref()
        .or(location.left_branch.as_ref())
        .filter(|_| program.reads_base_branch)?;
    let opened = || {
        workspace
            .branch(&workspace.folders().repository)
            .unwrap_or_else(|| "{{base-branch}}".into())
    };
    Some(workspace.base_of(branch).await.or(from).unwrap_or_else(opened))
}

pub(crate) fn location_of(
    services: &Services,
    context: Context,
    folder: PathBuf,
    program: &Program,
) -> Location {
    let (workspace, worktree) = (&services.workspace, context.worktree_branch());
    let file = context.get("file").filter(|_| context.is_card());
    let saved_card = file
        .filter(|_| folder != workspace.folders().repository)
        .map(|file| workspace.folders().repository.join(file))
        .filter(|path| workspace.exists(path));
    Location {
        card_body: card_body(services, &context, program),
        worktree: worktree.map(String::from),
        left_branch: None,
        base_branch: None,
        saved_card,
        context: Arc::new(context),
        folder,
    }
}

pub(crate) async fn planned_worktree(
    services: &Services,
    wanted: &WorktreeRequest,
) -> Result<Worktree, String> {
    let planned = services.workspace.planned_worktree(wanted).await;
    planned.map_err(|error| format!("no worktree can be made: {error}"))
}

/// Where the steps of a context run.
pub(crate) async fn folder_of(services: &Services, context: &Context) -> Result<PathBuf, String> {
    match (context.worktree_error(), context.worktree_branch()) {
        (Some(error), _) => Err(error.into()),
        (_, Some(branch)) => {
            services.workspace.worktree(branch).await.map_err(|error| error.to_string())
        }
        _ => Ok(services.workspace.folders().repository.clone()),
    }
}

/// A location with its card looked up again: a step may have renamed it, or assigned its worktree.
/// It fails if the worktree is gone, or off its branch.
pub(crate) async fn refresh_location(
    services: &Services,
    location: &Location,
    prepared: &Prepared,
) -> Result<Location, String> {
    if !location.context.is_card() && location.worktree.is_none() {
        return Ok(location.clone());
    }
    let mut context = follow_card(services, &location.context, &prepared.own_keys).await;
    if let Some(branch) = &location.worktree {
        context = card::in_worktree(context, branch, &location.context);
    }
    let folder = folder_of(services, &context).await?;
    let (left_branch, base_branch) = (location.left_branch.clone(), location.base_branch.clone());
    Ok(Location {
        left_branch,
        base_branch,
        ..location_of(services, context, folder, &prepared.plan.program)
    })
}

fn card_body(services: &Services, context: &Context, program: &Program) -> Option<Arc<str>> {
    if !program.reads_card_body || !context.is_card() {
        return None;
    }
    let file = selection(context, services.workspace.folders()).into_iter().next()?;
    Some(Card::body_of(&services.workspace.read(&file)?).into())
}

/// A path in the diagrams folder of the checkout at `folder`.
fn fresh_diagram_file(services: &Services, folder: &Path) -> String {
    let folders = services.workspace.folders();
    let diagrams = folder
        .join(folders.diagrams.strip_prefix(&folders.repository).unwrap_or(&folders.diagrams));
    diagrams.join(format!("diagram-{}.json", services.new_id())).to_string_lossy().into_owned()
}
