//! The process groups of a tree.
//!
//! One group is not enough: agents give each command a group of its own, and so does `timeout`.

use std::collections::HashSet;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

#[derive(Debug)]
pub(super) struct Groups(HashSet<i32>);

/// A living process.
struct Entry {
    id: i32,
    parent: i32,
    group: i32,
}

impl Groups {
    pub(super) fn led_by(root: Option<u32>) -> Self {
        Self(root.into_iter().map(u32::cast_signed).collect())
    }

    /// Asks every process to end, and waits until all have.
    pub(super) async fn terminate(&mut self) {
        self.refresh();
        self.signal(Signal::TERM);
        while self.refresh() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub(super) fn kill(&mut self) {
        self.refresh();
        self.signal(Signal::KILL);
    }

    fn signal(&self, signal: Signal) {
        for group in self.0.iter().copied().filter_map(Pid::from_raw) {
            let _ = kill_process_group(group, signal);
        }
    }

    /// Adds the groups that members have started. Returns whether any member is alive.
    fn refresh(&mut self) -> bool {
        let (mut outside, mut members) = (process_table(), HashSet::new());
        let own_id = std::process::id().cast_signed();
        let own_group = outside.iter().find(|entry| entry.id == own_id).map(|entry| entry.group);
        // A signal to group 0 or 1 would go to this process's own group, or to every process.
        outside.retain(|entry| Some(entry.group) != own_group && entry.group > 1);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            outside.retain(|entry| {
                let belongs = self.0.contains(&entry.group) || members.contains(&entry.parent);
                if belongs {
                    members.insert(entry.id);
                    self.0.insert(entry.group);
                    has_grown = true;
                }
                !belongs
            });
        }
        !members.is_empty()
    }
}

impl Entry {
    /// Reads `STATE PARENT GROUP …`. A zombie has ended, however long it waits to be reaped.
    fn parse(id: &str, rest: &str) -> Option<Self> {
        let mut fields = rest.split_whitespace();
        fields.next().filter(|state| !state.starts_with('Z'))?;
        let mut number = || fields.next()?.parse().ok();
        Some(Self { id: id.parse().ok()?, parent: number()?, group: number()? })
    }
}

#[cfg(target_os = "linux")]
fn process_table() -> Vec<Entry> {
    let read = |folder: std::fs::DirEntry| {
        let id = folder.file_name().into_string().ok().filter(|id| id.parse::<u32>().is_ok())?;
        let stat = std::fs::read(folder.path().join("stat")).ok()?;
        // The program's name comes before, in parentheses, and may hold anything.
        Entry::parse(&id, String::from_utf8_lossy(&stat).rsplit_once(')')?.1)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(not(target_os = "linux"))]
fn process_table() -> Vec<Entry> {
    let mut ps = std::process::Command::new("/bin/ps");
    ps.args(["-A", "-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid="]);
    let table = ps.output().map(|output| output.stdout).unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let rows = table.lines().filter_map(|line| line.trim_start().split_once(' '));
    rows.filter_map(|(id, rest)| Entry::parse(id, rest)).collect()
}
