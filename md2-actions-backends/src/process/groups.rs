//! The process groups of a child process and all its descendants.
//!
//! One group is not enough: agents give each command a group of its own, and so does `timeout`.

use std::collections::HashSet;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::time::timeout;

use super::PATIENCE;
use super::table::Table;

#[derive(Debug)]
pub(super) struct Groups(HashSet<i32>);

impl Groups {
    pub(super) fn led_by(root: Option<u32>) -> Self {
        Self(root.into_iter().map(u32::cast_signed).collect())
    }

    /// The groups that these processes are in.
    #[cfg(target_os = "linux")]
    pub(super) async fn around(processes: &HashSet<i32>) -> Self {
        Self(Table::current().await.groups_of(processes).collect())
    }

    /// Asks every process to end, and kills those that do not.
    pub(super) async fn stop(&mut self) {
        self.refresh(&*Table::current().await);
        self.signal(Signal::TERM);
        let all_ended = async {
            while self.refresh(&*Table::current().await) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        if timeout(PATIENCE, all_ended).await.is_err() {
            self.kill();
        }
    }

    pub(super) fn kill(&mut self) {
        self.refresh(&Table::recent());
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        for group in self.0.iter().copied().filter_map(Pid::from_raw) {
            let _ = kill_process_group(group, signal);
        }
    }

    /// Adds the groups that members have started. Returns whether any member is alive.
    fn refresh(&mut self, table: &Table) -> bool {
        let (mut unvisited, mut is_alive) = (Vec::from_iter(self.0.iter().copied()), false);
        while let Some(group) = unvisited.pop() {
            for &member in table.members(group) {
                is_alive = true;
                unvisited.extend(
                    table.groups_of_children(member).iter().filter(|&&group| self.0.insert(group)),
                );
            }
        }
        is_alive
    }
}
