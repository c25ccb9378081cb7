//! The answers that a request gives beforehand.

use md2_actions_core::flow::{Step, Task};
use md2_actions_core::text::did_you_mean;
use md2_actions_core::{Code, Diagnostic, Refusal};
use md2_actions_plugin::{Answer, Question, Request};

use super::EvalContext;
use crate::program::Program;

fn is_called(step: &Step, name: &str) -> bool {
    step.id.as_deref() == Some(name) || step.name == name
}

/// An option goes before `yes` and `no`, which may be options too.
fn answer_to(step: &Step, typed: &str) -> Result<Answer, Refusal> {
    let question = Question::of_step(String::new(), String::new(), step.options.clone());
    question.accept(match &*typed.trim().to_lowercase() {
        word @ ("yes" | "no") if question.option(typed).is_none() => Answer::new(word == "yes"),
        _ => Answer::choose(typed),
    })
}

pub(super) fn check_answers(request: &Request, program: &Program, problems: &mut Vec<Diagnostic>) {
    let asks = || {
        program
            .info
            .iter()
            .filter_map(|info| info.step.as_deref())
            .filter(|step| matches!(step.task, Task::Ask(_)))
    };
    for (name, typed) in &request.answers {
        let mut named: Vec<_> = asks().filter(|step| is_called(step, name)).collect();
        named.dedup_by_key(|step| &step.name);
        let problem = |message: String| Diagnostic::error(Code::InvalidValue, message);
        let found = match named[..] {
            [] => {
                let near = did_you_mean(name, asks().filter_map(|step| step.id.as_deref()));
                vec![
                    problem("no `ask` step of this run has that id".into())
                        .with_optional_help(near),
                ]
            }
            [step] => {
                answer_to(step, typed).err().map(|refusal| refusal.diagnostics).unwrap_or_default()
            }
            [first, second, ..] => {
                vec![
                    problem("several questions have that id".into())
                        .with_help(format!("write `{}` or `{}`", first.name, second.name)),
                ]
            }
        };
        problems.extend(found.into_iter().map(|problem| problem.at(format!("answers.{name}"))));
    }
}

impl EvalContext<'_> {
    /// The options of the node's question.
    pub fn options(&self) -> Vec<String> {
        self.plan.program.step_of(self.node).map(|step| step.options.clone()).unwrap_or_default()
    }

    /// The request's answer to the node's question.
    pub fn given_answer(&self) -> Option<Answer> {
        let step = self.plan.program.step_of(self.node)?;
        let (_, typed) =
            self.plan.request.answers.iter().find(|(name, _)| is_called(step, name))?;
        answer_to(step, typed).ok()
    }
}
