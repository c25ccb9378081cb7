//! The system's process table. Reading it is costly, so callers at about the same time share one
//! reading.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

static LAST: Mutex<Option<Arc<Table>>> = Mutex::new(None);

/// One reading of the process table, without the groups that must never get a signal.
pub(super) struct Table {
    began: Instant,
    ended: Instant,
    /// The ids of the processes in each group.
    members: HashMap<i32, Vec<i32>>,
    /// For each process, the groups that its children are in.
    groups_of_children: HashMap<i32, Vec<i32>>,
}

/// A living process.
struct Entry {
    id: i32,
    parent: i32,
    group: i32,
}

impl Table {
    /// A reading that began after this call, made on another thread.
    pub(super) async fn current() -> Arc<Self> {
        static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        let asked = Instant::now();
        let _turn = TURN.lock().await;
        match last().filter(|table| table.began >= asked) {
            Some(table) => table,
            None => tokio::task::spawn_blocking(Self::read).await.unwrap_or_else(|_| Self::read()),
        }
    }

    /// For callers that cannot await, such as `Drop`. Reuses the last reading if its age is less
    /// than the time it took, and else reads on this thread.
    pub(super) fn recent() -> Arc<Self> {
        last()
            .filter(|table| table.ended.elapsed() < table.ended - table.began)
            .unwrap_or_else(Self::read)
    }

    fn read() -> Arc<Self> {
        let (began, entries) = (Instant::now(), entries());
        // In a container, the group can be 0, on which rustix's `getpgrp` panics.
        let own = entries.iter().find(|entry| entry.id == std::process::id().cast_signed());
        let own_group = own.map(|entry| entry.group);
        let (mut members, mut groups_of_children) =
            <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        // A signal to group 0 or 1 would go to this process's own group, or to every process.
        for entry in
            entries.iter().filter(|entry| Some(entry.group) != own_group && entry.group > 1)
        {
            members.entry(entry.group).or_default().push(entry.id);
            groups_of_children.entry(entry.parent).or_default().push(entry.group);
        }
        let table = Arc::new(Self { began, ended: Instant::now(), members, groups_of_children });
        if let Ok(mut last) = LAST.lock() {
            *last = Some(table.clone());
        }
        table
    }

    pub(super) fn members(&self, group: i32) -> &[i32] {
        self.members.get(&group).map_or(&[], Vec::as_slice)
    }

    pub(super) fn groups_of_children(&self, parent: i32) -> &[i32] {
        self.groups_of_children.get(&parent).map_or(&[], Vec::as_slice)
    }

    #[cfg(target_os = "linux")]
    pub(super) fn groups_of(
        &self,
        processes: &std::collections::HashSet<i32>,
    ) -> impl Iterator<Item = i32> {
        let groups = self
            .members
            .iter()
            .filter(|(_, members)| members.iter().any(|member| processes.contains(member)));
        groups.map(|(&group, _)| group)
    }
}

fn last() -> Option<Arc<Table>> {
    LAST.lock().ok()?.clone()
}

impl Entry {
    /// Reads `STATE PARENT GROUP …`. A zombie counts as ended, and gives `None`.
    fn parse(id: &str, rest: &str) -> Option<Self> {
        let mut fields = rest.split_whitespace();
        fields.next().filter(|state| !state.starts_with('Z'))?;
        let mut number = || fields.next()?.parse().ok();
        Some(Self { id: id.parse().ok()?, parent: number()?, group: number()? })
    }
}

#[cfg(target_os = "linux")]
fn entries() -> Vec<Entry> {
    let read = |folder: std::fs::DirEntry| {
        let id = folder.file_name().into_string().ok().filter(|id| id.parse::<u32>().is_ok())?;
        let stat = std::fs::read(folder.path().join("stat")).ok()?;
        // The program's name comes before, in parentheses, and may hold anything.
        Entry::parse(&id, String::from_utf8_lossy(&stat).rsplit_once(')')?.1)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(not(target_os = "linux"))]
fn entries() -> Vec<Entry> {
    let mut ps = std::process::Command::new("/bin/ps");
    ps.args(["-A", "-o", "pid=", "-o", "state=", "-o", "ppid=", "-o", "pgid="]);
    let table = ps.output().map(|output| output.stdout).unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let rows = table.lines().filter_map(|line| line.trim_start().split_once(' '));
    rows.filter_map(|(id, rest)| Entry::parse(id, rest)).collect()
}
