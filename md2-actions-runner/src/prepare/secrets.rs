//! The values of a run's `secrets`.

use md2_actions_core::{Code, Diagnostic};

use crate::plan::Problems;
use crate::program::Program;
use crate::secrets::Secrets;
use crate::{ParamValue, Request, Runner};

/// The context keys by which a resume finds its card and folder. Secrets are not hidden in these.
const LOCATING_KEYS: [&str; 5] = ["file", "folder", "cardInternalId", "worktree", "worktreeBranch"];

impl Runner {
    /// Reads each secret that any step names. It is hidden in the whole run, the request included.
    pub(super) fn read_secrets(
        &self,
        program: &Program,
        request: &mut Request,
        are_needed: bool,
        problems: &mut Problems,
    ) -> Secrets {
        let mut secrets = Secrets::default();
        for (unit, action) in program.actions().enumerate() {
            let steps = action.flow().map(|flow| flow.all_steps()).unwrap_or_default();
            for name in action.secrets.iter().chain(steps.iter().flat_map(|step| &step.secrets)) {
                match self.0.workspace.secret(name).filter(|value| !value.trim().is_empty()) {
                    Some(value) => secrets.add(name, &value),
                    None if are_needed => {
                        let message = format!("the environment variable {name} is unset or empty");
                        problems
                            .of(unit)
                            .push(Diagnostic::error(Code::MissingValue, message).at("secrets"));
                    }
                    None => {}
                }
            }
        }
        if hide_in_request(&secrets, request) {
            let message =
                "an input holds the value of a secret, and steps get `[hidden]` in its place";
            let help = "read the secret from the environment instead";
            problems.general.push(Diagnostic::warning(Code::InvalidValue, message).with_help(help));
        }
        secrets
    }
}

/// Hides the secrets in a request, and returns whether to warn of that. The journal stores the
/// hidden form, so the first run must use it too, or a resume would give the steps other inputs.
fn hide_in_request(secrets: &Secrets, request: &mut Request) -> bool {
    let mut found = secrets.hide(&mut request.prompt);
    for value in request.args.values_mut().chain(&mut request.data) {
        found |= secrets.hide_in(value);
    }
    for value in request.params.values_mut() {
        let texts = match value {
            ParamValue::Text(text) => std::slice::from_mut(text),
            ParamValue::PerFile(texts) => texts,
        };
        texts.iter_mut().for_each(|text| found |= secrets.hide(text));
    }
    let turns = request.conversation.iter_mut().flat_map(|conversation| &mut conversation.turns);
    let said = turns.flat_map(|turn| turn.answer.iter_mut().chain([&mut turn.user]));
    for text in said.chain(&mut request.whole_prompt) {
        found |= secrets.hide(text);
    }
    let mut context = request.context.clone();
    for (key, value) in request.context.values().filter(|(key, _)| !LOCATING_KEYS.contains(key)) {
        let mut value = value.to_owned();
        if secrets.hide(&mut value) {
            // A card's values need no warning, because they are read from its file again.
            found |= context.kind() != "card";
            context = context.with(key, value);
        }
    }
    request.context = context;
    found
}
