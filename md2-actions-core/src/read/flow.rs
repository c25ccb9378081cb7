//! Builds a flow's steps, and checks each by itself.

use std::collections::HashSet;
use std::sync::Arc;

use super::definition::attempts;
use super::environment::Numbers;
use super::node::Node;
use super::{Reader, Role};
use crate::flow::{Each, Flow, Input, Repeat, Step, Task};
use crate::shape::{TASKS, goes_with, tasks_with};
use crate::template::{Dialect, Vocabulary};
use crate::{Code, Diagnostic, Kind, Template};

/// A step with no label or id is labelled with at most this many characters of its task's text.
const LABEL_LENGTH: usize = 60;

struct FlowReader<'r, 'h> {
    reader: &'r mut Reader<'h>,
    flow_id: &'r str,
    count: usize,
    written_ids: HashSet<String>,
    /// The ids that steps have from the actions that they use.
    default_ids: HashSet<String>,
    /// `onFailure` or `finally`, while that is being read.
    ending: Option<&'static str>,
    /// Whether the step at hand is in a branch or an item.
    is_forked: bool,
}

impl Reader<'_> {
    pub(super) fn flow(&mut self, node: &Node, id: &str, names: &Vocabulary) -> Flow {
        let returns = self.input(&node.get("returns"), names, Numbers::MustBeExact);
        let (written_ids, default_ids) = Default::default();
        let mut flow = FlowReader {
            reader: self,
            flow_id: id,
            count: 0,
            written_ids,
            default_ids,
            ending: None,
            is_forked: false,
        };
        let setup = flow.steps(&node.get("setup"), names);
        let steps = flow.group(&node.get("steps"), names);
        let [on_failure, finally] = ["onFailure", "finally"].map(|key| {
            flow.ending = Some(key);
            flow.steps(&node.get(key), names)
        });
        Flow { setup, steps, on_failure, finally, returns }
    }
}

impl<'h> FlowReader<'_, 'h> {
    fn steps(&mut self, list: &Node, names: &Vocabulary) -> Vec<Step> {
        list.items().filter_map(|item| self.step(&item, names)).collect()
    }

    fn group(&mut self, list: &Node, names: &Vocabulary) -> Vec<Step> {
        if list.exists() && list.items().next().is_none() {
            self.reader.report.error(Code::InvalidValue, list, "needs at least one step");
        }
        self.steps(list, names)
    }

    fn step(&mut self, node: &Node, outer_names: &Vocabulary) -> Option<Step> {
        self.count += 1;
        let (number, task_key) = (self.count, self.task_key(node)?);
        let each = self.each(node, outer_names);
        let dialect = if node.get("each").exists() { Dialect::Item } else { outer_names.dialect };
        // A guard is tested once, before the first round.
        let guard_names = &Vocabulary { dialect, ..*outer_names };
        let names = &Vocabulary {
            has_rounds: outer_names.has_rounds || node.get("repeat").exists(),
            ..*guard_names
        };
        let was_forked = self.is_forked;
        self.is_forked |= each.is_some() || task_key == "parallel";
        // A bare string is the `use` of a step that has no other key.
        let field = if node.is_object() { node.get(task_key) } else { *node };
        let id = self.id(node, field.text().filter(|_| task_key == "use"));
        let name = format!("{}#{}", self.flow_id, id.clone().unwrap_or_else(|| number.to_string()));
        let label =
            node.get("label").string().or(id.clone()).unwrap_or_else(|| label_of(task_key, &field));
        let task = match task_key {
            "use" => Task::Use {
                action: self.reader.refer(&field, Role::Link)?,
                with: self.reader.inputs(&node.get("with"), names, Numbers::KeepText),
                text: self.reader.text_template(&node.get("text"), names),
            },
            "steps" => Task::Steps(self.inner(node, &field, names).into()),
            "parallel" => Task::Parallel(self.inner(node, &field, names).into()),
            "value" => Task::Value(self.reader.input(&field, names, Numbers::MustBeExact)?),
            "stop" => self.stop(&field, names)?,
            "fail" => Task::Fail(self.reader.text_template(&field, names)?),
            "removeWorkTree" => self.removal(&field),
            "ask" => self.ask(&field, names)?,
            "moveTo" => Task::MoveTo(self.reader.text_template(&field, names)?),
            key => {
                let kind = match key {
                    "command" => Kind::Command,
                    "prompt" => Kind::Agent,
                    _ => Kind::Tool,
                };
                let text = if TASKS.contains(&key) { field.text()? } else { "" };
                let action =
                    self.reader.work(node, Some(kind), name.clone(), label.clone(), text, names);
                Task::InPlace(Arc::new(action))
            }
        };
        let (timeout, environment) = match task {
            Task::InPlace(_) => Default::default(),
            _ => {
                self.reader.check_plain_keys(node, names);
                (self.reader.timeout(&node.get("timeout")), self.reader.environment(node, names))
            }
        };
        let retry = node.get("retry");
        let between = self.steps(&retry.get("between"), names).into();
        self.is_forked = was_forked;
        let (need, fail_fast) = self.quorum(node, &task, each.is_some());
        let is_use = matches!(task, Task::Use { .. });
        Some(Step {
            repeat: self.repeat(&node.get("repeat"), names),
            need,
            fail_fast,
            options: self.options(&node.get("options")),
            agent: if is_use { self.reader.agent_choice(node, names) } else { Default::default() },
            bounds: match &task {
                Task::InPlace(action) => action.bounds.clone(),
                _ => self.reader.bounds(node),
            },
            extra: self.reader.extra(node),
            number,
            last_number: self.count,
            id,
            name,
            label,
            field: node.to_string(),
            task,
            guards: ["if", "unless"]
                .into_iter()
                .filter_map(|key| self.reader.guard(node, key, guard_names))
                .collect(),
            each,
            attempts: attempts(&retry),
            between,
            continue_on_error: node.get("continueOnError").is_true(),
            timeout,
            environment,
            secrets: self.reader.secrets(node),
            budget: self.reader.budget(node),
        })
    }

    /// The steps of a group, with what they inherit from it.
    fn inner(&mut self, group: &Node, list: &Node, names: &Vocabulary) -> Vec<Step> {
        let mut own = self.reader.defaults_at(group, names);
        own.agent = self.reader.agent_choice(group, names).over(&own.agent);
        let outer = std::mem::replace(&mut self.reader.defaults, own);
        let steps = self.group(list, names);
        self.reader.defaults = outer;
        steps
    }

    fn stop(&mut self, field: &Node, names: &Vocabulary) -> Option<Task> {
        if let Some(place) = self
            .ending
            .map(|key| format!("`{key}`"))
            .or(self.is_forked.then(|| "a branch or an item".into()))
        {
            self.reader.report.error(
                Code::Conflict,
                field,
                format!("cannot end the flow from {place}"),
            );
        }
        self.reader.input(field, names, Numbers::KeepText).map(Task::Stop)
    }

    fn removal(&mut self, field: &Node) -> Task {
        if !field.is_true() {
            self.reader.report.error(Code::InvalidValue, field, "must be `true`");
        } else if self.is_forked {
            self.reader.report.error(
                Code::Conflict,
                field,
                "cannot stand in a branch or an item, while others may work there",
            );
        }
        Task::RemoveWorktree
    }

    fn repeat(&mut self, node: &Node, names: &Vocabulary) -> Option<Repeat> {
        let (until, max) =
            (self.reader.guard(node, "repeat.until", names)?, node.get("max").parse::<f64>()?);
        Some(Repeat {
            until,
            max: (max as u32).max(1),
            continues: node.get("atMax").text() == Some("continue"),
        })
    }

    /// A step's `need` and `failFast`.
    fn quorum(&mut self, node: &Node, task: &Task, has_items: bool) -> (Option<usize>, bool) {
        let (need, fail_fast, report) =
            (node.get("need"), node.get("failFast"), &mut self.reader.report);
        let count = need.parse::<f64>().map(|count| count as usize);
        match task {
            _ if need.exists() && fail_fast.is_true() => {
                report.error(Code::Conflict, &fail_fast, "cannot stand beside `need`")
            }
            _ if has_items => {}
            Task::Parallel(branches) if count > Some(branches.len()) => {
                report.error(
                    Code::InvalidValue,
                    &need,
                    format!("is more than its {} branches", branches.len()),
                );
            }
            Task::Parallel(_) => {}
            _ => {
                for field in [need, fail_fast].iter().filter(|field| field.exists()) {
                    report.error(Code::Conflict, field, "needs `parallel` or `each`");
                }
            }
        }
        (count, fail_fast.is_true())
    }

    fn options(&mut self, list: &Node) -> Vec<String> {
        let options = list.strings();
        if list.exists() && options.iter().collect::<HashSet<_>>().len() < options.len().max(2) {
            self.reader.report.error(
                Code::InvalidValue,
                list,
                "needs two or more, which all differ",
            );
        }
        options
    }

    /// The one key that says what a step does. Keys that do not go with it are reported.
    fn task_key(&mut self, node: &Node) -> Option<&'h str> {
        if !node.is_object() {
            return node.text().map(|_| "use");
        }
        let (report, host) = (&mut self.reader.report, self.reader.host);
        let all = || TASKS.into_iter().chain(host.step_kinds().map(|(key, _)| key));
        let mut present = all().filter(|key| node.get(key).exists());
        let Some(task) = present.next() else {
            if !report.has_error_under(node) {
                let problem = Diagnostic::error(Code::MissingField, "this step does nothing");
                report.add(
                    problem.at(node).with_help(format!(
                        "give it one of `{}`",
                        Vec::from_iter(all()).join("`, `")
                    )),
                );
            }
            return None;
        };
        for other in present {
            let problem =
                Diagnostic::error(Code::Conflict, format!("cannot stand beside `{task}`"));
            report.add(problem.at(node.get(other)).with_help("make it a step of its own"));
        }
        for (key, value) in node.entries().filter(|(key, _)| !goes_with(key, task)) {
            let tasks = tasks_with(key).join("` or `");
            report.error(Code::Conflict, &value, format!("is only for a step with `{tasks}`"));
        }
        Some(task)
    }

    fn id(&mut self, node: &Node, used: Option<&str>) -> Option<String> {
        let (field, report) = (node.get("id"), &mut self.reader.report);
        let taken =
            |id| Diagnostic::error(Code::DuplicateId, format!("another step has the id `{id}`"));
        let Some(id) = field.text() else {
            let id = used?;
            if self.written_ids.contains(id) && !self.default_ids.contains(id) {
                report.add(taken(id).at(node).with_help("give this step an `id`"));
            }
            self.default_ids.insert(id.into());
            return Some(id.into());
        };
        let is_word = id.starts_with(char::is_alphabetic)
            && !id.contains(|c: char| c.is_whitespace() || ".#{}".contains(c));
        if !is_word && used != Some(id) {
            report.error(
                Code::InvalidValue,
                &field,
                "must start with a letter, and hold no space, `.`, `#` or brace",
            );
        } else if !self.written_ids.insert(id.into())
            || (used != Some(id) && self.default_ids.contains(id))
        {
            report.add(taken(id).at(field));
        }
        if used == Some(id) {
            self.default_ids.insert(id.into());
        }
        Some(id.into())
    }

    fn ask(&mut self, field: &Node, names: &Vocabulary) -> Option<Task> {
        if let Some(ending) = self.ending {
            let message = format!("`{ending}` cannot wait for a person");
            self.reader.report.error(Code::Conflict, field, message);
        }
        Some(Task::Ask(self.reader.template(field, field.text()?, names, Template::with_sections)))
    }

    fn each(&mut self, node: &Node, names: &Vocabulary) -> Option<Each> {
        let (items, jobs) = (node.get("each"), node.get("jobs"));
        if jobs.exists() && !self.reader.report.is_meant(&items) {
            self.reader.report.error(Code::Conflict, &jobs, "needs `each`");
        }
        let jobs = jobs.parse::<f64>().map_or(1, |jobs| jobs as usize);
        let input = self.reader.input(&items, names, Numbers::KeepText)?;
        if let Input::Text(text) = &input
            && text.placeholders().next().is_none()
            && text.as_str().lines().count() == 1
        {
            let problem =
                Diagnostic::warning(Code::InvalidValue, "this is one line, and so one item");
            let help = "write a list, or a placeholder such as \"{{steps.ID.stdout}}\"";
            self.reader.report.add(problem.at(items).with_help(help));
        }
        Some(Each { items: input, jobs })
    }
}

fn label_of(task_key: &str, field: &Node) -> String {
    // The text of a `fail` follows its label anyway, with its placeholders filled in.
    let Some(text) = field.text().filter(|_| task_key != "fail") else { return task_key.into() };
    if task_key == "moveTo" {
        return format!("Move to {text}");
    }
    let line = text.trim().lines().next().unwrap_or_default();
    let label: String = line.chars().take(LABEL_LENGTH).collect();
    if label.len() < text.trim().len() { label + "…" } else { label }
}
