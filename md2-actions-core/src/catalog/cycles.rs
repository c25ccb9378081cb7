//! A directed graph and its cycles. Nothing here recurses, so a chain may be of any depth.

use std::ops::Range;

use foldhash::HashSet;

/// Nodes are numbered in the order that they are added.
#[derive(Debug, Default)]
pub(super) struct Graph {
    /// Where each node's edges start in `targets`.
    starts: Vec<usize>,
    targets: Vec<usize>,
}

impl Graph {
    pub(super) fn add_node(&mut self) {
        self.starts.push(self.targets.len());
    }

    pub(super) fn add_node_with(&mut self, targets: &[usize]) {
        self.add_node();
        self.targets.extend_from_slice(targets);
    }

    /// Adds an edge from the node that was added last.
    pub(super) fn add_edge(&mut self, target: usize) {
        self.targets.push(target);
    }

    pub(super) fn edges(&self, node: usize) -> &[usize] {
        &self.targets
            [self.starts[node]..self.starts.get(node + 1).copied().unwrap_or(self.targets.len())]
    }

    pub(super) fn reversed(&self) -> Self {
        // A counting sort: `starts[node]` first counts the node's incoming edges, then holds the
        // end of their range, and moves down to its start as the range is filled.
        let mut starts = vec![0; self.starts.len()];
        self.targets.iter().for_each(|&to| starts[to] += 1);
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut targets = vec![0; self.targets.len()];
        for from in (0..starts.len()).rev() {
            for &to in self.edges(from) {
                starts[to] -= 1;
                targets[starts[to]] = from;
            }
        }
        Self { starts, targets }
    }

    /// The nodes in `queue`, and every node that has a path to one of them.
    pub(super) fn leading_to(&self, mut queue: Vec<usize>) -> HashSet<usize> {
        let (mut found, reversed) = (HashSet::from_iter(queue.clone()), self.reversed());
        while let Some(node) = queue.pop() {
            queue.extend(reversed.edges(node).iter().filter(|&&from| found.insert(from)));
        }
        found
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    /// On the current path, at this depth.
    Open(usize),
    Done,
}

/// Cycles that share no node, such that every node on any cycle leads to one of them.
pub(super) fn find_cycles(graph: &Graph) -> Vec<Vec<usize>> {
    let mut cycles = Vec::new();
    let mut visits = vec![Visit::New; graph.starts.len()];
    let mut path: Vec<(usize, std::slice::Iter<usize>)> = Vec::new();
    for root in 0..visits.len() {
        // The depths on the path whose nodes lie on a cycle that was found already.
        let mut reported: Vec<Range<usize>> = Vec::new();
        let mut next = Some(root).filter(|&root| visits[root] == Visit::New);
        while next.is_some() || !path.is_empty() {
            match next.map(|node| (node, visits[node])) {
                Some((node, Visit::New)) => {
                    visits[node] = Visit::Open(path.len());
                    path.push((node, graph.edges(node).iter()));
                }
                Some((_, Visit::Open(depth)))
                    if reported.last().is_none_or(|span| span.end <= depth) =>
                {
                    cycles.push(path[depth..].iter().map(|step| step.0).collect());
                    reported.push(depth..path.len());
                }
                Some(_) => {}
                None => {
                    if let Some((node, _)) = path.pop() {
                        visits[node] = Visit::Done;
                    }
                    if let Some(last) = reported.last_mut() {
                        last.end = last.end.min(path.len());
                    }
                    reported.pop_if(|last| last.start >= last.end);
                }
            }
            next = path.last_mut().and_then(|step| step.1.next().copied());
        }
    }
    cycles
}
