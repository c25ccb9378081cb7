use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The sizes past which input is refused with an error that names the limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in one definition, prompt or schema file.
    pub file_bytes: usize,
    /// Levels of nesting in a definition. The parsers stop at 127, whatever is set here.
    pub nesting: usize,
    /// Values in a definition, with YAML aliases expanded.
    pub values: usize,
    /// Steps that one run could take, counted before it starts.
    pub steps: u64,
    /// Bytes of output kept for one step: the head and the tail. The rest still streams.
    pub output_bytes: usize,
    /// Model turns in one step of a tool loop.
    pub model_turns: usize,
    /// Commands, prompts and tool calls of one run that work at once.
    pub jobs: usize,
    /// Runs of one runner that work at once. Others queue.
    pub runs: usize,
    /// Bytes of output in one run's report. Past that, its oldest attempts keep only their two ends.
    pub report_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 1 << 20,
            nesting: 64,
            values: 100_000,
            steps: 100_000,
            output_bytes: 16 << 20,
            model_turns: 50,
            jobs: 16,
            runs: 256,
            report_bytes: 64 << 20,
        }
    }
}
