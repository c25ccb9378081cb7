//! A step's `if` and `unless`. What needs the types of other steps is checked with the whole flow.

use super::Reader;
use super::environment::Numbers;
use super::node::Node;
use crate::flow::{Guard, Input, Test};
use crate::template::Vocabulary;
use crate::{Code, Diagnostic, Template};

const COMPARE: &str =
    "put the whole comparison in the braces, as in \"{{ steps.ID.output == 'ok' }}\"";
const ONE_PLACEHOLDER: &str = "write one placeholder, such as \"{{steps.ID.output}}\"";

impl Reader<'_> {
    /// `path` leads from the step to the guard, whose last key `owner` has.
    pub(super) fn guard(
        &mut self,
        owner: &Node,
        path: &'static str,
        names: &Vocabulary,
    ) -> Option<Guard> {
        let node = owner.get(path.rsplit('.').next()?);
        let wanted = path != "unless";
        if !node.is_object() {
            let value = self.text_template(&node, names)?;
            self.check_can_be_false(&node, &value);
            return Some(Guard { wanted, field: path, value, test: Test::IsTrue });
        }
        let equals = node.get("equals");
        let condition = node.get("condition");
        let test = match (equals.exists(), condition.exists()) {
            (true, false) => Test::Equals(self.input(&equals, names, Numbers::KeepText)?),
            (false, true) => Test::Matches(self.condition(&condition)?),
            _ if self.report.has_error_under(&node) => return None,
            _ => {
                self.report.error(Code::Conflict, &node, "needs either `equals` or `condition`");
                return None;
            }
        };
        let field = node.get("value");
        let guard = Guard { wanted, field: path, value: self.text_template(&field, names)?, test };
        if guard.templates().iter().all(|(_, template)| template.placeholders().next().is_none()) {
            let message = "this has no placeholder, so the guard always gives the same answer";
            self.report_fixed_guard(&field, message, ONE_PLACEHOLDER);
        } else if let Test::Equals(Input::Text(expected)) = &guard.test
            && *expected == guard.value
        {
            let message = "this is the same as `value`, so the guard always holds";
            self.report_fixed_guard(&equals, message, "write what the value is compared with");
        }
        Some(guard)
    }

    /// Any text beside its placeholders makes a guard true.
    fn check_can_be_false(&mut self, node: &Node, guard: &Template) {
        let text = guard.literal_parts().collect::<String>();
        let message = match (guard.placeholders().next(), Test::is_true(&text)) {
            (Some(_), false) => return,
            (Some(_), true) => "this has text beside its placeholders, so it always holds",
            (None, true) => "this has no placeholder, so it always holds",
            (None, false) => "this has no placeholder, so it never holds",
        };
        let help = match text.trim() {
            "!" | "not" | "NOT" => "use `unless` for the opposite of `if`",
            "$" => "leave out the `$`",
            text if text.contains("failure()") => "put the step in `onFailure`",
            text if text.contains("always()") || text.contains("cancelled()") => {
                "put the step in `finally`"
            }
            text if text.contains("success()") => "leave it out: a failure ends the flow anyway",
            text if text.contains(['=', '<', '>']) => COMPARE,
            _ => ONE_PLACEHOLDER,
        };
        self.report_fixed_guard(node, message, help);
    }

    fn report_fixed_guard(&mut self, node: &Node, message: &str, help: &str) {
        // A broken declaration makes its placeholders look like text.
        if self.trusts_names {
            let problem = Diagnostic::error(Code::InvalidValue, message);
            self.report.add(problem.at(node).with_help(help));
        }
    }
}
