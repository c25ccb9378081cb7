//! One run for each record of a list.

use futures::StreamExt;
use md2_actions_runner::testing::{Kit, Reply};
use md2_actions_runner::{Batch, Event, ForEach};
use serde_json::json;

use crate::support::*;

fn greeter() -> Kit {
    kit([agent("a", json!({ "prompt": "Greet {{data name}}" }))])
}

fn people() -> ForEach {
    ForEach::new(["Ada", "Bob", "Cy", "Di"].map(|name| json!({ "name": name })))
}

/// How each record ended, in the order of their ends.
fn endings(kit: &Kit, batch: Batch) -> Vec<String> {
    let events: Vec<_> = kit.block_on(batch.collect());
    let endings = events.into_iter().filter_map(|it| match it.event {
        Ok(Event::RunEnded { report, .. }) => Some(format!("{} {}", it.index, report.status)),
        Ok(_) => None,
        Err(_) => Some(format!("{} refused", it.index)),
    });
    endings.collect()
}

fn run(kit: &Kit, each: ForEach) -> Vec<String> {
    endings(kit, kit.runner().for_each(kit.catalog(), "a", each))
}

#[test]
fn records_run_in_order_from_the_start_index_and_past_failures() {
    let kit = greeter();
    kit.script("a", [Reply::fail("")]);
    assert_eq!(run(&kit, people().start(2)), ["2 failed", "3 completed"]);
    assert_eq!(kit.calls()[1].text(), "Greet Di");
    assert_eq!((people().start(2).records().len(), people().start(9).records().len()), (2, 0));
}

#[test]
fn a_refused_record_counts_as_failed() {
    let data = json!({ "api": { "users": [{ "name": "Ada" }, {}, { "name": "Cy" }] } });
    let each = ForEach::at_path(&data, "api.users").unwrap();
    assert_eq!(run(&greeter(), each.clone()), ["0 completed", "1 refused", "2 completed"]);
    assert_eq!(run(&greeter(), each.stop_on_failure(true)), ["0 completed", "1 refused"]);
    assert_mentions(ForEach::at_path(&data, "apo").unwrap_err(), "`apo` is not a list");
}

#[test]
fn several_jobs_run_at_once_and_no_more() {
    let kit = greeter();
    kit.always("a", Reply::ok("").after(SECOND));
    assert_eq!(run(&kit, people().jobs(3)).len(), 4);
    assert_eq!(kit.clock().elapsed(), 2 * SECOND);
}

#[test]
fn a_failure_lets_running_jobs_end_and_starts_no_others() {
    let kit = greeter();
    kit.script("a", [Reply::fail("").after(SECOND), Reply::ok("").after(2 * SECOND)]);
    assert_eq!(run(&kit, people().jobs(2).stop_on_failure(true)), ["0 failed", "1 completed"]);
}

#[test]
fn records_share_a_conversation_only_if_asked_to() {
    for (shared, earlier_turns) in [(false, [0, 0, 0, 0]), (true, [0, 1, 2, 3])] {
        let kit = greeter();
        run(&kit, people().jobs(4).one_conversation(shared));
        let earlier = kit.calls().into_iter().map(|call| {
            call.prompt().unwrap().conversation.as_ref().map_or(0, |it| it.turns.len())
        });
        assert_eq!(earlier.collect::<Vec<_>>(), earlier_turns);
    }
}

#[test]
fn a_cancel_stops_the_current_record_and_skips_the_rest() {
    let kit = greeter();
    let mut batch = kit.always("a", Reply::hang()).runner().for_each(kit.catalog(), "a", people());
    kit.block_on(batch.next());
    batch.control().cancel();
    assert_eq!(endings(&kit, batch), ["0 cancelled"]);
}
