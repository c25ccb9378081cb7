//! What a key, a name or a placeholder means, as plain text.

use std::ops::Range;

use super::Analysis;
use super::cursor::is_in_name;
use super::expected::{Expected, tool_around};
use super::mentions::Symbol;
use crate::template::braces;
use crate::{Action, Field, ToolSpec, Type};

impl Analysis {
    /// The span of the key, name or placeholder at `offset`, and the hover text for it.
    pub fn hover(&self, path: &str, offset: usize) -> Option<(Range<usize>, String)> {
        if let Some(mention) = self.mention_at(path, offset) {
            return Some((mention.span, self.describe(&mention.symbol)?));
        }
        let open_file = self.open_file(path)?;
        let node = open_file.document.at(offset)?;
        let keys = open_file.document.keys_to(node)?;
        if let Some(name) = node.name().filter(|_| node.key.contains(&offset)) {
            let tool = tool_around(&open_file.document, node);
            let outer = Expected::at(&open_file, keys.split_last()?.1, self.catalog.host(), tool);
            let doc = outer.property(name)?.doc;
            return (!doc.is_empty()).then(|| (node.key.clone(), doc.into()));
        }
        if keys.last() == Some(&"toolId") {
            return Some((
                node.value.clone(),
                of_tool(self.catalog.host().tool_spec(node.text()?)?),
            ));
        }
        let written = open_file
            .text
            .get(node.value.clone())
            .filter(|_| open_file.is_template(&keys, self.catalog.host()))?;
        let (start, inner) = (node.value.start, offset.checked_sub(node.value.start)?);
        let (mut range, mut name) = braces(written).find(|(range, _)| range.contains(&inner))?;
        // In an expression, it is the name under the cursor.
        if name.contains(' ') && !name.starts_with("data ") {
            let (before, after) = written.split_at_checked(inner)?;
            range = before.trim_end_matches(is_in_name).len()
                ..written.len() - after.trim_start_matches(is_in_name).len();
            name = &written[range.clone()];
        }
        let meaning = self.describe_placeholder(&open_file.document, node, name)?;
        Some((start + range.start..start + range.end, meaning))
    }

    fn describe(&self, symbol: &Symbol) -> Option<String> {
        let action = self.action(symbol.owner())?;
        match symbol {
            Symbol::Action(id) => {
                let disabled = self.catalog.by_id(id)?.disabled.iter();
                let lines = of_action(action).into_iter();
                Some(
                    lines
                        .chain(disabled.map(|why| format!("It is disabled: {why}")))
                        .collect::<Vec<_>>()
                        .join("\n"),
                )
            }
            Symbol::Step { id, .. } => {
                let steps = action.flow()?.all_steps();
                let step = steps.iter().find(|step| step.id.as_ref() == Some(id))?;
                Some(format!("{} (step {} of {})", step.label, step.number, action.id))
            }
            Symbol::Arg { name, .. } => {
                action.args.iter().find(|arg| arg.name == *name).map(of_arg)
            }
        }
    }
}

fn of_action(action: &Action) -> Vec<String> {
    let mut lines = vec![format!("{} ({})", action.label, action.kind())];
    if !action.description.is_empty() {
        lines.push(action.description.clone());
    }
    lines.extend(action.args.iter().map(|arg| format!("Arg {}: {}", arg.name, of_arg(arg))));
    lines.extend(action.output.iter().map(|output| format!("Output: {output}")));
    lines
}

fn of_tool(tool: &ToolSpec) -> String {
    let output = tool.output.iter().map(|output| format!("\nOutput: {output}")).collect::<String>();
    let text =
        format!("{}\nInput: {}{output}", tool.description, Type::of_schema(&tool.input_schema));
    text.trim_start().into()
}

pub(super) fn of_arg(Field { ty, required, default, description, .. }: &Field) -> String {
    let need = match default {
        Some(default) => format!("{default} by default"),
        None => if *required { "required" } else { "optional" }.into(),
    };
    format!("{ty}, {need}. {}", description.as_deref().unwrap_or_default()).trim_end().into()
}
