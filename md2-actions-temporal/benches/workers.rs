//! What more workers gain, and what a step and a run cost. Run it with `scripts/real-temporal bench`.

#[path = "../tests/server/cluster.rs"]
mod cluster;

use std::time::Instant;

use cluster::{Cluster, write};

const RECORDS: usize = 40;
const STEPS: usize = 300;

fn main() {
    let cluster = Cluster::start();
    let long = format!("steps: [{}]", "command: 'true', ".repeat(STEPS + 1));
    let actions =
        [("sleep", "command: sleep 1"), ("short", "steps: [command: 'true']"), ("long", &long)];
    let roots = ["a", "b", "c", "d"].map(|name| cluster.checkout(name, &actions));
    write(&roots[0].join("list.jsonl"), &"1\n".repeat(RECORDS));
    let seconds = |args: &[&str]| {
        let start = Instant::now();
        cluster.json(&roots[0], args, 0);
        start.elapsed().as_secs_f64()
    };
    let median = |args: &[&str]| {
        let mut times = [(); 5].map(|()| seconds(args));
        times.sort_by(f64::total_cmp);
        times[2]
    };

    let _first = cluster.worker(&roots[0], 1);
    let (short, long) = (median(&["run", "short"]), median(&["run", "long"]));
    println!("a run of one step: {:.0} ms", short * 1e3);
    println!("each further step: {:.1} ms", (long - short) * 1e3 / STEPS as f64);

    let for_each = ["run", "sleep", "--for-each", "list.jsonl"];
    let one = seconds(&for_each);
    let _others: Vec<_> = roots[1..].iter().map(|root| cluster.worker(root, 1)).collect();
    let four = seconds(&for_each);
    println!(
        "{RECORDS} records of 1 s: {one:.1} s on one worker, {four:.1} s on four, {:.2} times as fast",
        one / four
    );
}
