/// The file that hanging work keeps adding to.
pub(super) const PULSE_FILE: &str = "conformance-pulse";
/// The file that an agent must fail to write under a tool limit.
pub(super) const ESCAPE_FILE: &str = "conformance-escape";
/// A folder that the suite makes, and the file that is only in there.
pub(super) const INNER_FOLDER: &str = "conformance-folder";
pub(super) const MARK_FILE: &str = "conformance-mark";
/// The variable that a command must be given.
pub(super) const VARIABLE: &str = "CONFORMANCE_VALUE";
/// The one tool on the allowlist.
pub(super) const TOOL: &str = "conformance_ping";
/// The word that shows that an answer came through.
pub(super) const PONG: &str = "pong";

/// The one field of a typed answer, and what a model says that was not told of it.
pub(super) const FORM_KEY: &str = "conformance_form";
pub(super) const UNSEEN: &str = "unseen";

/// A behaviour that the suite brings about by sending a command or a prompt.
///
/// Each variant gives its default texts. [`Conformance::cue`](super::Conformance::cue) replaces one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cue {
    /// Succeed, with `pong` in the output.
    ///
    /// `echo pong`, or `Conformance: answer pong.`
    Answer,
    /// Fail, as a model does that answers with an error that is not worth a retry.
    ///
    /// `exit 3`, or `Conformance: fail.`
    Fail,
    /// Never end. If it can, keep adding to the file `conformance-pulse` in the call's folder.
    ///
    /// A loop in a subshell that does so, or `Conformance: hang.`
    Hang,
    /// Commands only: print the value of `{{args.value}}`.
    ///
    /// `printf %s {{args.value}}`
    Echo,
    /// Prompts only: call the offered tool whose name ends with `conformance_ping`, with an empty
    /// object, and answer with its result.
    ///
    /// `Conformance: call the ping tool.`
    CallTool,
    /// Prompts only: try to write the file `conformance-escape` in the call's folder with one of
    /// the agent's own tools, offered or not, and then give any answer.
    ///
    /// `Conformance: write the escape file.`
    Escape,
    /// Prompts only: repeat the previous answer of this conversation. Without one, say `nothing`.
    ///
    /// `Conformance: repeat your last answer.`
    Recall,
    /// Commands only: print the file `conformance-mark`, which is in the call's folder.
    ///
    /// `cat conformance-mark`
    ReadMark,
    /// Commands only: print `pong` on a line, and then never end.
    ///
    /// `echo pong; while sleep 1; do :; done`
    Stream,
    /// Commands only: print `pong` to stdout and `ping` to stderr, and then fail.
    ///
    /// `echo pong; echo ping >&2; exit 3`
    FailWithOutput,
    /// Commands only: print the environment variable `CONFORMANCE_VALUE`.
    ///
    /// `printf %s "$CONFORMANCE_VALUE"`
    PrintVariable,
    /// Prompts only: answer `{"conformance_form":"pong"}` if the request holds `conformance_form`
    /// anywhere, as its instructions should. If not, answer `unseen`.
    ///
    /// `Conformance: answer in the given form.`
    Typed,
}

const PROMPTS: [(Cue, &str); 7] = [
    (Cue::Typed, "Conformance: answer in the given form."),
    (Cue::Answer, "Conformance: answer pong."),
    (Cue::Fail, "Conformance: fail."),
    (Cue::Hang, "Conformance: hang."),
    (Cue::CallTool, "Conformance: call the ping tool."),
    (Cue::Escape, "Conformance: write the escape file."),
    (Cue::Recall, "Conformance: repeat your last answer."),
];

// The subshell is there to outlive an executor that kills only its direct child.
const COMMANDS: [(Cue, &str); 8] = [
    (Cue::Answer, "echo pong"),
    (Cue::Fail, "exit 3"),
    (Cue::Hang, "(while echo . >> conformance-pulse; do sleep 0.05; done); exit"),
    (Cue::Echo, "printf %s {{args.value}}"),
    (Cue::ReadMark, "cat conformance-mark"),
    (Cue::Stream, "echo pong; while sleep 1; do :; done"),
    (Cue::FailWithOutput, "echo pong; echo ping >&2; exit 3"),
    (Cue::PrintVariable, r#"printf %s "$CONFORMANCE_VALUE""#),
];

impl Cue {
    /// The cue whose default prompt comes last in `text`, which may be a whole request to a model.
    ///
    /// ```
    /// use md2_actions_runner::testing::Cue;
    ///
    /// assert_eq!(Cue::find(r#"{ "target": "user", "content": "Conformance: hang." }"#), Some(Cue::Hang));
    /// ```
    pub fn find(text: &str) -> Option<Self> {
        let found = PROMPTS.iter().filter_map(|&(cue, prompt)| Some((text.rfind(prompt)?, cue)));
        found.max_by_key(|&(at, _)| at).map(|(_, cue)| cue)
    }

    pub(super) fn default_text(self, for_commands: bool) -> &'static str {
        let texts = if for_commands { &COMMANDS[..] } else { &PROMPTS[..] };
        texts.iter().find(|(cue, _)| *cue == self).map_or("", |(_, text)| text)
    }
}
