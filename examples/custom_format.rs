//! A format of a host's own: actions in TOML, with the usual checks and their positions.

use md2_actions::format::{Definition, Reader, Source};
use md2_actions::{Catalog, Code, Diagnostic, Host, Refusal};

struct Toml;

impl Reader for Toml {
    fn claims(&self, name: &str) -> bool {
        name.ends_with(".toml")
    }

    fn read(&self, source: &Source) -> Result<Vec<Definition>, Refusal> {
        let invalid = |error: toml::de::Error| {
            Diagnostic::error(Code::Syntax, error.message())
                .with_span(error.span().unwrap_or_default())
        };
        let mut action = Definition::new(toml::from_str(source.text).map_err(invalid)?);
        for (key, value) in toml::de::DeTable::parse(source.text).map_err(invalid)?.into_inner() {
            action = action.place(key.get_ref().as_ref(), key.span(), value.span());
        }
        Ok(vec![action])
    }
}

fn main() {
    let catalog = Catalog::from_texts(
        Host::new().format(Toml),
        [
            ("build.toml", "command = 'make'"),
            ("ship.toml", "command = 'make install'\nonBefore = ['biuld']"),
        ],
    );
    assert!(catalog.get("build").is_some());
    let problem = &catalog.diagnostics()[0];
    assert_eq!((problem.line, problem.help.as_deref()), (Some(2), Some("did you mean `build`?")));
}
