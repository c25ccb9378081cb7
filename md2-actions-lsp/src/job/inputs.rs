//! Asks for the values that a run cannot do without.

use md2_actions_core::{Param, ParamKind, Type};
use md2_actions_runner::{Form, FormArg, Request};

use crate::editor::{Editor, Unanswered};

/// Asks for the required args and params. Returns false if the person dismisses a question. If the
/// editor cannot ask, it returns true, and the run's refusal names what is missing.
pub(super) async fn ask(editor: &Editor, label: &str, form: &Form, request: &mut Request) -> bool {
    fill_in(editor, label, form, request).await != Err(Unanswered::Dismissed)
}

async fn fill_in(
    editor: &Editor,
    label: &str,
    form: &Form,
    request: &mut Request,
) -> Result<(), Unanswered> {
    for arg in form.args.iter().filter(|arg| arg.required) {
        form.enter_arg(request, &arg.name, &arg_value(editor, label, arg).await?);
    }
    for param in form.params.iter().filter(|param| param.required && param.default.is_none()) {
        form.enter_param(request, &param.id, &param_value(editor, label, param).await?);
    }
    Ok(())
}

async fn arg_value(editor: &Editor, label: &str, arg: &FormArg) -> Result<String, Unanswered> {
    let about = arg.description.as_deref().unwrap_or_default();
    let question = format!("{label} needs {} ({}). {about}", arg.name, arg.ty);
    let choices: Vec<&str> = match &arg.ty {
        Type::Enum(choices) => choices.iter().map(String::as_str).collect(),
        Type::Boolean => vec!["true", "false"],
        _ => return editor.ask(&arg.name, question.trim_end()).await,
    };
    Ok(choices[editor.choose(&arg.name, question.trim_end(), &choices).await?].into())
}

async fn param_value(editor: &Editor, label: &str, param: &Param) -> Result<String, Unanswered> {
    let hint = param.placeholder.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
    let question = format!("{label}: {}{hint}", param.label);
    if param.kind != ParamKind::Select {
        return editor.ask(&param.id, &question).await;
    }
    let labels: Vec<_> = param.options.iter().map(|option| option.label.as_str()).collect();
    Ok(param.options[editor.choose(&param.id, &question, &labels).await?].value.clone())
}
