//! The output that is kept for a step.

use md2_actions_runner::testing::Reply;
use md2_actions_runner::{Output, Progress, Status};
use proptest::prelude::*;
use serde_json::json;

use crate::properties::seeded;
use crate::support::*;

const LIMIT: usize = 400;

fn small() -> md2_actions_core::Host {
    limited(|it| it.output_bytes = LIMIT)
}

#[test]
fn output_is_stdout_and_then_stderr_and_past_the_limit_only_its_ends() {
    let pieces = prop::collection::vec(
        (
            any::<bool>(),
            prop::collection::vec(prop::sample::select(&['a', 'é', '€', '🦀']), 0..120),
        ),
        0..8,
    );
    let check = |pieces: Vec<(bool, Vec<char>)>| {
        let of = |wanted| pieces.iter().filter(move |it| it.0 == wanted).flat_map(|it| &it.1);
        let whole: String = of(true).chain(of(false)).collect();
        let kit = executing(kit_on(small(), [leaf("a")]), move |step| {
            let pieces = pieces.clone();
            async move {
                for (is_stdout, text) in pieces {
                    let progress = if is_stdout { Progress::Stdout } else { Progress::Stderr };
                    step.report(progress(String::from_iter(text))).await;
                }
                Ok(Output::Streamed)
            }
        });
        let step = kit.run("a").report().steps[0].clone();
        let kept = step.output.as_str().unwrap();
        prop_assert_eq!(step.truncated, whole.len() > LIMIT);
        let Some((head, rest)) = kept.split_once("\n[… ") else {
            prop_assert_eq!(kept, whole);
            return Ok(());
        };
        let (cut, tail) = rest.split_once(" bytes cut …]\n").unwrap();
        prop_assert!(whole.starts_with(head) && whole.ends_with(tail));
        prop_assert!(kept.len() <= LIMIT && head.len().min(tail.len()) > LIMIT / 4);
        prop_assert_eq!(head.len() + cut.parse::<usize>().unwrap() + tail.len(), whole.len());
        Ok(())
    };
    seeded().run(&pieces, check).unwrap();
}

#[test]
fn answers_and_tool_results_are_cut_too() {
    let kit = kit_on(small(), [agent("a", json!({})), tool("t", json!({}))]);
    kit.always("a", Reply::ok("x".repeat(1000))).always("t", Reply::ok(vec![1; 1000]));
    for id in ["a", "t"] {
        let step = kit.run(id).assert_status(Status::Completed).report().steps[0].clone();
        assert!(step.truncated && step.output.as_str().unwrap().len() <= LIMIT);
    }
}

#[test]
fn typed_output_past_the_limit_fails_the_step() {
    for length in [250, 1000] {
        let list = json!({ "output": { "type": "array", "items": "number" } });
        let run =
            kit_on(small(), [command("a", list)]).always("a", Reply::ok(vec![1; length])).run("a");
        assert_mentions(run.assert_status(Status::Failed), "larger than the output limit");
    }
}
