//! Whether Claude Code has more to do after a `result`.
//!
//! A result ends a turn, and not the work. A subagent or a command may go on in the background, and
//! when it ends, Claude Code takes another turn by itself.

use std::collections::HashSet;

use super::messages::{System, Task};

#[derive(Default)]
pub(super) struct Activity {
    /// The ids of the tasks that are running in the background.
    tasks: HashSet<String>,
    is_in_turn: bool,
    /// Whether Claude Code last reported itself busy. It reports idle while only commands run.
    says_it_is_busy: bool,
    had_tasks_at_result: bool,
}

pub(super) enum State {
    Busy,
    /// The last task has ended, and the turn that should follow has not begun.
    Waking,
    Idle,
}

impl Activity {
    pub(super) fn follow(&mut self, message: System) {
        match message {
            System::SessionStateChanged { state } => self.says_it_is_busy = state != "idle",
            System::TaskStarted(task) => self.add(task),
            System::TaskUpdated { task_id, patch } => {
                if let Some("completed" | "failed" | "killed" | "stopped") = patch.status.as_deref()
                {
                    self.tasks.remove(&task_id);
                } else if patch.is_backgrounded == Some(true) {
                    self.tasks.insert(task_id);
                }
            }
            System::TaskNotification { task_id } => {
                self.tasks.remove(&task_id);
            }
            System::BackgroundTasksChanged { tasks } => {
                self.tasks.clear();
                for task in tasks {
                    self.add(task);
                }
            }
            System::Init { .. } | System::ApiRetry { .. } => {}
        }
    }

    fn add(&mut self, task: Task) {
        if task.is_backgrounded != Some(false) && !task.ambient && !task.skip_transcript {
            self.tasks.insert(task.task_id);
        }
    }

    pub(super) fn begin_turn(&mut self) {
        self.is_in_turn = true;
    }

    pub(super) fn end_turn(&mut self) {
        self.is_in_turn = false;
        self.had_tasks_at_result = self.has_tasks();
    }

    pub(super) fn has_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    pub(super) fn state(&self) -> State {
        if self.is_in_turn || self.says_it_is_busy || self.has_tasks() {
            State::Busy
        } else if self.had_tasks_at_result {
            State::Waking
        } else {
            State::Idle
        }
    }
}
