//! Params, and the helper that fills one in.

use std::collections::HashSet;

use super::node::Node;
use super::{Reader, Role};
use crate::{Code, Diagnostic, Generate, Param, ParamKind, ParamOption};

impl Reader<'_> {
    pub(super) fn params(&mut self, owner: &Node) -> Vec<Param> {
        let (input, list) = (owner.get("userInput"), owner.get("params"));
        let mut params = Vec::from_iter(input.exists().then(|| version_param(&input)));
        let mut ids: HashSet<_> = params.iter().map(|param| param.id.clone()).collect();
        for item in list.items() {
            let Some(param) = self.param(&item) else { continue };
            if !ids.insert(param.id.clone()) {
                self.report.error(
                    Code::DuplicateId,
                    &item.get("id"),
                    format!("`{}` is declared twice", param.id),
                );
            }
            params.push(param);
        }
        params
    }

    fn param(&mut self, node: &Node) -> Option<Param> {
        let (id, options, default) =
            (node.get("id").string()?, node.get("options"), node.get("default"));
        let option = |item: Node| {
            let value = item.get("value").string()?;
            Some(ParamOption {
                label: item.get("label").string().unwrap_or_else(|| value.clone()),
                value,
            })
        };
        let param = Param {
            label: node.get("label").string().unwrap_or_else(|| id.clone()),
            id,
            kind: node.get("type").parse().unwrap_or(ParamKind::Text),
            options: options.items().filter_map(option).collect(),
            placeholder: node.get("placeholder").string(),
            default: default.string(),
            required: node.get("required").is_true(),
        };
        if param.kind == ParamKind::Select && !self.report.has_error_under(&options) {
            let values = || param.options.iter().map(|option| option.value.as_str());
            if param.options.is_empty() {
                self.report.error(Code::MissingField, &options, "a select needs `options`");
            } else if let Some(text) = default
                .text()
                .filter(|&text| !text.is_empty() && !values().any(|known| known == text))
            {
                let problem = Diagnostic::error(
                    Code::InvalidValue,
                    format!("`{text}` is none of the options"),
                );
                self.report.add(problem.at(default).offering(text, values()));
            }
        }
        Some(param)
    }

    pub(super) fn generate(&mut self, owner: &Node, params: &[Param]) -> Option<Generate> {
        let node = owner.get("generate");
        let (populates, forwards) = (node.get("populateParamId"), node.get("forwardParamIds"));
        if node.exists() && !self.report.has_error_under(&owner.get("params")) {
            let find = |id| params.iter().find(|param| param.id == id);
            if populates
                .text()
                .is_some_and(|id| find(id).is_none_or(|param| param.kind != ParamKind::PerFileText))
            {
                self.report.error(
                    Code::InvalidValue,
                    &populates,
                    "must name a `per-file-text` param of this action",
                );
            }
            for item in
                forwards.items().filter(|item| item.text().is_some_and(|id| find(id).is_none()))
            {
                self.report.error(Code::InvalidValue, &item, "must name a param of this action");
            }
        }
        Some(Generate {
            action: self.refer(&node.get("actionId"), Role::Helper)?,
            label: node.get("label").string().unwrap_or_else(|| "Generate".into()),
            populates: populates.string()?,
            forwards: forwards.strings(),
        })
    }
}

fn version_param(input: &Node) -> Param {
    Param {
        id: "version".into(),
        label: input.get("prompt").string().unwrap_or_else(|| "Version".into()),
        kind: ParamKind::Text,
        options: Vec::new(),
        placeholder: None,
        default: None,
        required: true,
    }
}
