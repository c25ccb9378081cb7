//! Checks what passes from step to step in a flow.

mod flow_scope;
mod guards;
mod known;
mod layout;
mod sessions;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::flow::{Detail, Input, Step, Task};
use crate::{Action, Body, Code, Diagnostic, Field, Host, Placeholder, Template, ToolSpec, Type};
pub(crate) use flow_scope::FlowScope;
use known::Known;
use layout::{Layout, Viewpoint};

/// The most problems reported for one flow. Each may search all step ids for a suggestion.
const MAX_PROBLEMS: usize = 100;

/// The action with an id, unless it is unknown or broken.
type Find<'a> = &'a dyn Fn(&str) -> Option<&'a Action>;

pub(super) struct FlowChecker<'a> {
    host: &'a Host,
    find: Find<'a>,
    /// Whether running the action with this id can reach an `ask` step.
    asks: &'a dyn Fn(&str) -> bool,
    /// Whether any prompt names a session.
    has_sessions: bool,
    /// By action id, the args that a step which uses that action can set in `with`.
    offered: HashMap<&'a str, Option<Rc<[&'a Field]>>>,
}

/// The check of one flow.
struct Check<'a> {
    find: Find<'a>,
    action: &'a Action,
    layout: Layout<'a>,
    problems: Vec<Diagnostic>,
}

impl<'a> FlowChecker<'a> {
    pub(super) fn new(
        host: &'a Host,
        find: Find<'a>,
        asks: &'a dyn Fn(&str) -> bool,
        has_sessions: bool,
    ) -> Self {
        Self { host, find, asks, has_sessions, offered: HashMap::new() }
    }

    pub(super) fn check(&mut self, action: &'a Action) -> Vec<Diagnostic> {
        let Some(flow) = action.flow() else { return Vec::new() };
        let mut check =
            Check { find: self.find, action, layout: Layout::of(flow), problems: Vec::new() };
        for step in flow.all_steps() {
            let (outside, inside) = (Viewpoint::Items(step.number), Viewpoint::Step(step.number));
            if let Some(each) = &step.each {
                check.templates(each.items.templates("each"), &step.field, outside);
                check.items(step, &each.items);
            }
            check.templates(step.templates(), &step.field, inside);
            for guard in &step.guards {
                check.guard(step, guard, inside);
            }
            if let Some(repeat) = &step.repeat {
                check.templates(
                    repeat.until.templates(),
                    &step.field,
                    Viewpoint::Until(step.number),
                );
                check.guard(step, &repeat.until, Viewpoint::Until(step.number));
            }
            if self.has_sessions {
                check.sessions(step.inner(), matches!(step.task, Task::Parallel(_)));
            }
            if let Task::InPlace(work) = &step.task
                && let Body::Tool(call) = &work.body
                && let Some(tool) = self.host.tool_spec(&call.tool)
            {
                check.tool_input(step, &call.input, tool);
            }
            if let Task::Use { action: used, with, .. } = &step.task
                && let Some(args) = self.offered_args(used)
            {
                check.with(step, used, with, &args);
            }
            if let Task::Use { action: used, .. } = &step.task
                && let Some(ending) = check.layout.ending_of(step)
                && (self.asks)(used)
            {
                let message =
                    format!("`{ending}` cannot wait for a person, and `{used}` has an `ask`");
                check.report(Diagnostic::error(Code::Conflict, message).at(&step.field));
            }
        }
        if self.has_sessions {
            check.sessions(
                [&flow.setup, &flow.steps, &flow.on_failure, &flow.finally].into_iter().flatten(),
                false,
            );
        }
        check.templates(action.environment.templates().collect(), "", Viewpoint::Start);
        if let Some(returns) = &flow.returns {
            check.templates(returns.templates("returns"), "", Viewpoint::End);
            if let Some(output) = &action.output {
                check.fits(returns, Viewpoint::End, output, "returns".into());
            }
        }
        check.problems
    }

    fn offered_args(&mut self, id: &'a str) -> Option<Rc<[&'a Field]>> {
        let find = self.find;
        let collect = || Some(offered_args(id, find)?.into_iter().map(|(_, arg)| arg).collect());
        self.offered.entry(id).or_insert_with(collect).clone()
    }
}

/// The args of an action and of all that it links to, unless one of those is unknown.
pub(crate) fn offered_args<'a>(
    id: &str,
    find: impl Fn(&str) -> Option<&'a Action>,
) -> Option<Vec<(&'a Action, &'a Field)>> {
    let first = find(id)?;
    let (mut args, mut seen, mut stack) = (Vec::new(), HashSet::from([&*first.id]), vec![first]);
    while let Some(action) = stack.pop() {
        args.extend(action.args.iter().map(|arg| (action, arg)));
        for (_, id) in action.links().filter(|(_, id)| seen.insert(id)) {
            stack.push(find(id)?);
        }
    }
    Some(args)
}

impl<'a> Check<'a> {
    fn report(&mut self, problem: Diagnostic) {
        if self.problems.len() < MAX_PROBLEMS && !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    fn templates(&mut self, templates: Vec<(&str, &Template)>, owner: &str, at: Viewpoint) {
        for (key, template) in templates {
            let before = self.problems.len();
            for (placeholder, written) in template.written() {
                if self.problems.len() < MAX_PROBLEMS
                    && let Err(mut problem) = self.placeholder(placeholder, at)
                {
                    problem.message = format!("`{written}` {}", problem.message);
                    self.report(
                        problem.about(written).at(format!("{owner}.{key}").trim_start_matches('.')),
                    );
                }
            }
            let is_sound = self.problems.len() == before;
            for expression in template.expressions().filter(|_| is_sound) {
                if let Err(problem) = expression.check(&|placeholder| self.type_of(placeholder, at))
                {
                    self.report(problem.at(format!("{owner}.{key}").trim_start_matches('.')));
                }
            }
        }
    }

    /// A placeholder's type in an expression.
    fn type_of(&self, placeholder: &Placeholder, at: Viewpoint) -> Type {
        match placeholder {
            Placeholder::StepDetail { detail: Detail::Status, .. } => {
                Type::Enum(guards::STATUSES.map(String::from).into())
            }
            Placeholder::StepDetail { detail: Detail::ExitCode, .. }
            | Placeholder::Index
            | Placeholder::Round => Type::Integer,
            Placeholder::Last(step)
                if matches!(**step, Placeholder::StepDetail { detail: Detail::Status, .. }) =>
            {
                self.type_of(step, at)
            }
            _ => self.placeholder(placeholder, at).map_or(Type::Any, Known::into_type),
        }
    }

    /// The viewpoint from which `{{last.ID…}}` sees its step.
    fn in_last_round(&self, id: &str, at: Viewpoint) -> Result<Viewpoint, Box<Diagnostic>> {
        let is_inside = |outer: &&Step| {
            self.layout
                .called(id, at)
                .any(|step| (outer.number..=outer.last_number).contains(&step.number))
        };
        let outside = || {
            Diagnostic::error(Code::UnknownPlaceholder, "reads no step of the nearest `repeat`")
                .into()
        };
        self.layout
            .nearest_repeat(at)
            .filter(is_inside)
            .map(|step| Viewpoint::Until(step.number))
            .ok_or_else(outside)
    }

    /// What is known of a placeholder's value. The caller puts the placeholder's text in front of
    /// an error's message.
    fn placeholder(
        &self,
        placeholder: &Placeholder,
        at: Viewpoint,
    ) -> Result<Known, Box<Diagnostic>> {
        let no_field = |path: &str, owner: &str, help: &str| {
            let message = format!("reads the field `{path}`, which {owner} does not have");
            Diagnostic::error(Code::UnknownPlaceholder, message).with_help(help)
        };
        let texts = || Known::Declared(Type::Array(Type::String.into()));
        Ok(match placeholder {
            Placeholder::Step { action: id, path } => {
                self.output(id, at)?.at_path(path).ok_or_else(|| {
                    let (parent, key) = path.rsplit_once('.').unwrap_or(("", path));
                    let fields = match self
                        .output(id, at)
                        .ok()
                        .and_then(|output| output.at_path(parent))
                        .map(Known::into_type)
                    {
                        Some(Type::Object(fields)) => fields,
                        _ => Vec::new(),
                    };
                    let near =
                        crate::text::did_you_mean(key, fields.iter().map(|field| &*field.name));
                    no_field(
                        path,
                        &format!("the output of `{id}`"),
                        near.as_deref().unwrap_or("declare it in that step's `output`"),
                    )
                })?
            }
            Placeholder::StepDetail { step, detail } => {
                self.output(step, at)?;
                if *detail == Detail::ChangedFiles { texts() } else { Known::Text }
            }
            Placeholder::Item(path) => {
                let each = self.layout.nearest_each(at);
                let items =
                    each.map(|(number, each)| self.input(&each.items, Viewpoint::Items(number)));
                let item = items.and_then(Known::item).unwrap_or(Known::Anything);
                let help = match &item {
                    Known::Text => "lines of text have no fields".into(),
                    item => format!("an item is {item}"),
                };
                item.at_path(path).ok_or_else(|| no_field(path, "an item", &help))?
            }
            Placeholder::Arg(name) => {
                let arg = self.action.args.iter().find(|arg| arg.name == *name);
                arg.map_or(Known::Anything, |arg| Known::Declared(arg.ty.clone()))
            }
            Placeholder::Last(step) => {
                self.placeholder(step, self.in_last_round(step.step().unwrap_or_default(), at)?)?
            }
            Placeholder::Expression(expression) => {
                match expression.check(&|placeholder| self.type_of(placeholder, at)) {
                    Ok(Type::String) => Known::Text,
                    // A number or a flag becomes text where that is wanted.
                    Ok(Type::Any | Type::Number | Type::Integer | Type::Boolean) | Err(_) => {
                        Known::Anything
                    }
                    Ok(ty) => Known::Declared(ty),
                }
            }
            Placeholder::Paths => texts(),
            Placeholder::Data(_) | Placeholder::Param(_) => Known::Anything,
            _ => Known::Text,
        })
    }

    /// The output that `id` refers to from `at`: a step's, or that of an action in the flow's
    /// `onBefore` or `retry.between`.
    fn output(&self, id: &str, at: Viewpoint) -> Result<Known, Box<Diagnostic>> {
        let mut sights = self.layout.called(id, at).map(|step| (step, self.layout.sees(at, step)));
        if let Some((step, Ok(sight))) = sights.clone().find(|(_, sight)| sight.is_ok()) {
            return Ok(Known::of_step(step, sight == layout::Sight::Attempt, self.find));
        }
        let mut earlier_links = self.action.on_before.iter().chain(&self.action.retry.between);
        if earlier_links.any(|link| link == id) {
            return Ok(Known::of_action((self.find)(id)));
        }
        let error = |message: String| Diagnostic::error(Code::UnknownPlaceholder, message);
        Err(Box::new(match sights.next() {
            Some((_, Err(why))) => error(format!("cannot see the step `{id}`: {why}")),
            _ => error("reads a step that this flow does not have".into())
                .with_help("give that step an `id`")
                .suggesting(id, self.layout.ids()),
        }))
    }

    fn input(&self, input: &Input, at: Viewpoint) -> Known {
        match input {
            _ if let Some(placeholder) = input.sole_placeholder() => {
                self.placeholder(placeholder, at).unwrap_or(Known::Anything)
            }
            Input::Literal(value) => Known::Literal(value.clone()),
            Input::Text(text) if text.placeholders().next().is_none() => {
                Known::Literal(text.as_str().into())
            }
            Input::Text(_) => Known::Text,
            Input::List(items) => {
                Known::List(items.iter().map(|item| self.input(item, at)).collect())
            }
            Input::Object(entries) => Known::Object(
                entries.iter().map(|(key, entry)| (key.clone(), self.input(entry, at))).collect(),
            ),
        }
    }

    fn items(&mut self, step: &Step, items: &Input) {
        let known = self.input(items, Viewpoint::Items(step.number));
        let message = format!("must be a list or text, not {known}");
        if known.item().is_none() {
            self.report(
                Diagnostic::error(Code::InvalidValue, message).at(format!("{}.each", step.field)),
            );
        }
    }

    fn fits(&mut self, input: &Input, at: Viewpoint, wanted: &Type, field: String) {
        let known = self.input(input, at);
        if !known.fits(wanted) {
            let message = format!("must be of type {wanted}, not {known}");
            let needs_quotes = *wanted == Type::String && matches!(input, Input::Literal(_));
            let problem = Diagnostic::error(Code::InvalidValue, message).at(field);
            self.report(problem.with_optional_help(needs_quotes.then(|| "quote it".into())));
        }
    }

    /// Finds a list or an object where a tool takes a number or a flag. Other values are converted.
    fn tool_input(&mut self, step: &Step, input: &[(String, Input)], tool: &ToolSpec) {
        let whole = Type::of_schema(&tool.input_schema);
        for (name, value) in input.iter().filter(|(_, value)| value.sole_placeholder().is_some()) {
            let given = self.input(value, Viewpoint::Step(step.number)).into_type();
            if let Some(wanted @ (Type::Number | Type::Integer | Type::Boolean)) = whole.at(name)
                && matches!(given, Type::Array(_) | Type::Object(_) | Type::Map)
            {
                let message = format!("the input `{name}` must be of type {wanted}, not {given}");
                self.report(Diagnostic::error(Code::InvalidValue, message).at(&step.field));
            }
        }
    }

    fn with(&mut self, step: &Step, used: &str, with: &[(String, Input)], args: &[&Field]) {
        let mut meant = Vec::new();
        for (name, input) in with {
            let field = format!("{}.with.{name}", step.field);
            let declared: Vec<_> = args.iter().filter(|arg| arg.name == *name).collect();
            for arg in &declared {
                self.fits(input, Viewpoint::Step(step.number), &arg.ty, field.clone());
            }
            if declared.is_empty() {
                let names = || args.iter().map(|arg| &*arg.name);
                meant.extend(crate::text::nearest(name, names()));
                let problem =
                    Diagnostic::error(Code::UnknownField, format!("`{used}` has no arg `{name}`"));
                self.report(problem.at(field).suggesting(name, names()));
            }
        }
        let is_given = |arg: &Field| {
            with.iter().any(|(name, _)| *name == arg.name) || meant.contains(&&*arg.name)
        };
        for arg in args.iter().filter(|arg| arg.required && !is_given(arg)) {
            let name = &arg.name;
            let problem =
                Diagnostic::error(Code::MissingField, format!("`{used}` needs the arg `{name}`"));
            let help = format!("give it as `with: {{ {name}: … }}`");
            self.report(problem.at(format!("{}.with", step.field)).with_help(help));
        }
    }
}
