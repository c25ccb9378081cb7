//! The ready workflows that `init` offers.

pub(crate) struct Workflow {
    pub(crate) name: &'static str,
    pub(crate) action: &'static str,
    pub(crate) tests: &'static str,
}

macro_rules! workflow {
    ($name:literal) => {
        Workflow {
            name: $name,
            action: include_str!(concat!("../workflows/", $name, ".action.yaml")),
            tests: include_str!(concat!("../workflows/", $name, ".test.yaml")),
        }
    };
}

pub(crate) const WORKFLOWS: [Workflow; 4] = [
    workflow!("issue-to-pr"),
    workflow!("panel-review"),
    workflow!("work-through"),
    workflow!("nightly-fix"),
];

impl Workflow {
    pub(crate) fn description(&self) -> &str {
        self.action.lines().find_map(|line| line.strip_prefix("description: ")).unwrap_or_default()
    }
}
