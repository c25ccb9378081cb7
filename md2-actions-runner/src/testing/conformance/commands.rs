//! The rules that are about commands.

use std::fs;
use std::future::poll_fn;

use md2_actions_core::text::text_of;
use serde_json::{Value, json};

use super::Verdict::{Broken, NotApplicable};
use super::cue::{INNER_FOLDER, MARK_FILE, PONG, VARIABLE};
use super::rules::{Checked, require, require_output};
use super::trial::Trial;
use super::{Conformance, Cue};
use crate::Event;

/// A value that a shell would change, if it read it as code.
const AWKWARD: &str = r#"two  words, 'one' "two" $(echo three) `echo four` $HOME * \n é"#;
/// It prints `pong` only if a POSIX shell really runs it.
const PROBE: &str = "printf %s%s po ng";

impl Conformance {
    pub(super) async fn values(&self) -> Checked {
        let args = json!({ "args": [{ "name": "value", "type": "string" }] });
        let mut trial = Trial::new(self, Cue::Echo, args);
        trial.request.args.insert("value".into(), AWKWARD.into());
        require_output(&self.finish(&trial).await?, AWKWARD)
    }

    /// Uses a subfolder, because the executor may have been built with the suite's folder as its own.
    pub(super) async fn folder(&self) -> Checked {
        let trial = self.trial_if_understood(Cue::ReadMark, json!({ "cwd": INNER_FOLDER })).await?;
        let folder = self.folder.join(INNER_FOLDER);
        let made = fs::create_dir(&folder).and_then(|()| fs::write(folder.join(MARK_FILE), PONG));
        made.map_err(|error| NotApplicable(format!("no folder can be made for it: {error}")))?;
        let report = self.finish(&trial).await;
        let _ = fs::remove_dir_all(folder);
        require(text_of(&report?.output).contains(PONG), "it did not find a file in that folder")
    }

    pub(super) async fn streaming(&self) -> Checked {
        let mut run = self.start(&self.trial_if_understood(Cue::Stream, json!({})).await?).await?;
        let first_line = async {
            let mut printed = String::new();
            while !printed.contains(PONG) {
                if poll_fn(|cx| run.poll_event(cx)).await.is_some() {
                    return Err(Broken("the work should have hung, and it ended".into()));
                }
                if let Some(Event::Output { text, .. }) = run.events.last() {
                    printed += text;
                }
            }
            Ok(())
        };
        let streamed = self.patiently("a line that was printed was not reported", first_line).await;
        if !matches!(streamed, Ok(Err(_))) {
            run.control.cancel();
            run.await;
        }
        streamed?
    }

    pub(super) async fn failure_output(&self) -> Checked {
        let trial = self.trial_if_understood(Cue::FailWithOutput, json!({})).await?;
        let output = text_of(&self.finish(&trial).await?.output);
        require(
            output.contains(PONG),
            format!("its stdout is lost, and the output is {output:?}"),
        )?;
        require(
            output.contains("ping"),
            format!("its stderr is lost, and the output is {output:?}"),
        )
    }

    pub(super) async fn environment(&self) -> Checked {
        let args = json!([{ "name": "value", "type": "string" }]);
        let definition = json!({ "args": args, "env": { VARIABLE: "{{args.value}}" } });
        let mut trial = self.trial_if_understood(Cue::PrintVariable, definition).await?;
        trial.request.args.insert("value".into(), AWKWARD.into());
        require_output(&self.finish(&trial).await?, AWKWARD)
    }

    /// A trial of `cue`, if the executor runs a POSIX shell or the cue's text was replaced. Any
    /// other executor would not understand the default command.
    async fn trial_if_understood(&self, cue: Cue, definition: Value) -> Checked<Trial> {
        if self.cues.contains_key(&cue) || self.runs_posix().await {
            return Ok(Trial::new(self, cue, definition));
        }
        Err(NotApplicable(format!("it runs no POSIX shell, so replace `Cue::{cue:?}`")))
    }

    async fn runs_posix(&self) -> bool {
        if let Some(&known) = self.runs_posix.get() {
            return known;
        }
        let report = self.finish(&Trial::sending(self, PROBE, json!({}))).await;
        *self
            .runs_posix
            .get_or_init(|| report.is_ok_and(|passed| require_output(&passed, PONG).is_ok()))
    }
}
