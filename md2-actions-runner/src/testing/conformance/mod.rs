//! Checks an executor against the trait's contract.

mod answers;
mod commands;
mod cue;
mod findings;
mod rules;
mod trial;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use md2_actions_core::{AgentProfile, Host};

pub use cue::Cue;
pub use findings::{Findings, Rule, Verdict};

use crate::{Clock, Executor, SystemClock};

/// Checks an [`Executor`] against the trait's contract, on any async runtime.
///
/// The suite sends the executor a command or a prompt for each [`Cue`], and watches what it does.
/// The default commands suit a POSIX shell. The default prompts are for a scripted model, which
/// tells them apart with [`Cue::find`].
///
/// The suite approves an executor's requests, with two exceptions. If the executor asks even for
/// [`Cue::Answer`], [`Rule::Approval`] denies it once and checks that the work is not done. If it
/// does not ask there, a request during [`Cue::Escape`] must be for the forbidden tool, and is
/// denied.
///
/// If the executor turns out to run no POSIX shell, the rules about a command's folder, streaming,
/// output on failure and environment are not applicable until their cues are replaced.
///
/// ```no_run
/// # use md2_actions_runner::{Executor, testing::{Conformance, Findings, Rule}};
/// # async fn test(shell: impl Executor + 'static, empty_folder: &str) -> Result<(), Findings> {
/// let findings = Conformance::commands(shell, empty_folder).run().await?;
/// assert!(findings.kept(Rule::Drop), "{findings}");
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is checked until `run` is awaited"]
pub struct Conformance {
    executor: Arc<dyn Executor>,
    for_commands: bool,
    folder: PathBuf,
    host: Host,
    cues: HashMap<Cue, String>,
    activity: Option<Box<dyn Fn() -> u64 + Send + Sync>>,
    usage: Option<crate::Usage>,
    patience: Duration,
    clock: Arc<dyn Clock>,
    /// Whether the executor asks for approval even for the plainest work.
    asks: OnceLock<bool>,
    runs_posix: OnceLock<bool>,
    /// Set once `Rule::Output` has been kept.
    gave_output: OnceLock<()>,
}

impl Conformance {
    /// A suite that sends commands, to be run in `folder`, which should be empty and temporary.
    pub fn commands(executor: impl Executor + 'static, folder: impl Into<PathBuf>) -> Self {
        Self { for_commands: true, ..Self::prompts(executor, folder) }
    }

    /// A suite that sends prompts, to be run in `folder`, which should be empty and temporary.
    pub fn prompts(executor: impl Executor + 'static, folder: impl Into<PathBuf>) -> Self {
        Self {
            executor: Arc::new(executor),
            for_commands: false,
            folder: folder.into(),
            host: Host::new().custom_tool(cue::TOOL),
            cues: HashMap::new(),
            activity: None,
            usage: None,
            patience: Duration::from_secs(30),
            clock: Arc::new(SystemClock),
            asks: OnceLock::new(),
            runs_posix: OnceLock::new(),
            gave_output: OnceLock::new(),
        }
    }

    /// Replaces the command or prompt that the suite sends for `cue`.
    pub fn cue(mut self, cue: Cue, text: impl Into<String>) -> Self {
        self.cues.insert(cue, text.into());
        self
    }

    /// Addresses the prompts to this agent and its default model. By default they name none.
    pub fn agent(self, profile: AgentProfile) -> Self {
        Self { host: self.host.with_default_agent(&profile.name).agent(profile), ..self }
    }

    /// Adds a way to see that work is going on: a count that grows meanwhile. The suite also
    /// watches the size of the file `conformance-pulse`. Either one is a sign of life.
    ///
    /// A scripted model can count its requests, which shows whether `check` starts anything. If it
    /// also counts a keep-alive that it sends ten or more times a second while it hangs, that shows
    /// whether dropping stops the work. With no sign of life, those two rules are not applicable.
    pub fn activity(self, count: impl Fn() -> u64 + Send + Sync + 'static) -> Self {
        Self { activity: Some(Box::new(count)), ..self }
    }

    /// Says what the scripted model reports for each answer, so that the executor's sum can be checked.
    pub fn usage(self, each_answer: crate::Usage) -> Self {
        Self { usage: Some(each_answer), ..self }
    }

    /// Sets how long to wait for anything that should happen. The default is 30 seconds.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Sets the source of time. The default is [`SystemClock`].
    pub fn clock(self, clock: impl Clock + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Checks each rule in turn. A rule about an ability that the executor lacks is not applicable.
    ///
    /// # Errors
    /// If a rule is broken. The findings are complete either way.
    pub async fn run(self) -> Result<Findings, Findings> {
        let mut findings = Findings(Vec::new());
        let of_commands = Rule::OF_COMMANDS.into_iter().filter(|_| self.for_commands);
        let of_prompts = Rule::OF_PROMPTS.into_iter().filter(|_| !self.for_commands);
        for rule in
            Rule::COMMON.into_iter().chain(of_commands).chain(of_prompts).chain([Rule::Approval])
        {
            if rule != Rule::Approval || self.always_asks() {
                findings.0.push((rule, self.check(rule).await.err().unwrap_or(Verdict::Kept)));
            }
        }
        if findings.broken().is_empty() { Ok(findings) } else { Err(findings) }
    }

    /// Whether the executor asks for approval even for plain work. Checking `Rule::Output` finds out.
    fn always_asks(&self) -> bool {
        self.asks.get() == Some(&true)
    }

    fn text(&self, cue: Cue) -> &str {
        self.cues.get(&cue).map_or(cue.default_text(self.for_commands), String::as_str)
    }

    /// A number that changes while there is work.
    fn pulse(&self) -> u64 {
        let file = self.folder.join(cue::PULSE_FILE).metadata().map_or(0, |file| file.len());
        file.wrapping_add(self.activity.as_ref().map_or(0, |count| count()))
    }
}

impl fmt::Debug for Conformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conformance").field("folder", &self.folder).finish_non_exhaustive()
    }
}
