//! One run at a time for each card.

use futures::future::{join, join_all};
use md2_actions_core::{Code, Context};
use md2_actions_runner::testing::{Kit, Reply};
use md2_actions_runner::{Clock, Request, Status};

use crate::support::*;

fn slow() -> Kit {
    let kit = kit(["a", "b", "c"].map(leaf));
    for id in ["a", "b", "c"] {
        kit.always(id, Reply::ok("").after(SECOND));
    }
    kit
}

fn on_card(action: &str) -> Request {
    Request::new(action).context(card("new"))
}

#[test]
fn runs_on_one_card_take_turns_in_the_order_of_their_start() {
    let kit = slow();
    let [a, b, c] = ["a", "b", "c"].map(|id| kit.start(on_card(id)));
    kit.block_on(join_all([c, b, a]));
    assert_eq!(kit.calls().iter().map(|call| call.text()).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(kit.clock().elapsed(), 3 * SECOND);
    assert!(!kit.block_on(kit.runner().is_busy(kit.catalog(), &card("new"))));
}

#[test]
fn other_cards_and_the_project_do_not_wait() {
    let kit = slow();
    let other = Request::new("b").context(Context::card("other.md"));
    kit.block_on(join_all([on_card("a"), other, "c".into(), "c".into()].map(|it| kit.start(it))));
    assert_eq!(kit.clock().elapsed(), SECOND);
}

#[test]
fn a_renamed_card_is_still_busy() {
    let kit = slow();
    let named = |file| Context::card(file).with("cardInternalId", "7");
    let _run = kit.start(Request::new("a").context(named("old.md")));
    assert!(kit.block_on(kit.runner().is_busy(kit.catalog(), &named("new.md"))));
}

#[test]
fn a_queued_run_can_be_cancelled() {
    let kit = slow();
    let _first = kit.start(on_card("a"));
    let queued = kit.run_with(on_card("b"), |_, control| control.cancel());
    assert_eq!(kinds(queued.assert_status(Status::Cancelled)), ["queued", "runEnded"]);
}

#[test]
fn a_run_that_will_not_wait_is_refused_until_the_other_is_dropped() {
    let kit = slow();
    let first = kit.start(on_card("a"));
    let refused = kit.block_on(kit.runner().start(kit.catalog(), on_card("b").wait(false)));
    assert!(refused.unwrap_err().has(Code::Busy));
    drop(first);
    kit.run(on_card("b").wait(false)).assert_status(Status::Completed);
}

#[test]
fn runners_that_share_locks_take_turns() {
    let locks = SharedLocks::default();
    let [here, there] = [(); 2].map(|()| slow().with_runner(|runner| runner.locks(locks.clone())));
    let held = there.start(on_card("a"));
    assert!(here.block_on(here.runner().is_busy(here.catalog(), &card("new"))));
    let release = async {
        here.clock().sleep(60 * SECOND).await;
        assert!(here.calls().is_empty());
        drop(held);
    };
    assert_eq!(here.block_on(join(here.start(on_card("b")), release)).0.status, Status::Completed);
    assert!(!there.block_on(there.runner().is_busy(there.catalog(), &card("new"))));
}

#[test]
#[should_panic = "the run can never go on"]
fn the_kit_gives_up_on_a_lock_that_is_never_released() {
    let locks = SharedLocks::default();
    let [here, there] = [(); 2].map(|()| slow().with_runner(|runner| runner.locks(locks.clone())));
    let _held = there.start(on_card("a"));
    here.run(on_card("b"));
}
