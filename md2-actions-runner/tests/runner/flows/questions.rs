use md2_actions_core::Code;
use md2_actions_runner::flow::Answer;
use md2_actions_runner::{ErrorKind, Event, Status};
use serde_json::json;

use super::*;

fn answer(kit: &Kit, question: Option<&str>, approved: bool) -> Result<Transcript, Refusal> {
    let id = &kit.journal().runs()[0].start.run_id;
    let run = kit.runner().answer(kit.catalog(), id, question, Answer::new(approved), false);
    Ok(kit.drive(kit.block_on(run)?, unattended))
}

const ASKS: &str = "steps: [{ id: q, ask: Go? }, { id: b, command: '{{steps.q.output.text}}' }]
finally: [{ id: tidy, command: x }]";

#[test]
fn a_person_who_is_present_is_asked() {
    let run = flow(ASKS).run_with("f", |event, control| {
        if let Event::QuestionAsked { id, .. } = event {
            assert!(control.reply(id, Answer::new(true).with_text("gladly")));
            assert!(!control.reply(id, Answer::new(false)), "a second answer counts");
        }
    });
    assert_eq!(trail(run.assert_output("gladly")), "q b tidy");
}

#[test]
fn a_no_keeps_its_output_and_a_resume_asks_anew() {
    let kit = flow(ASKS);
    let first = kit.run("f").assert_status(Status::Waiting).report().questions[0].id.clone();
    assert_eq!(resume_as(&kit, ASKS).unwrap().report().questions[0].id, first);
    let run = answer(&kit, None, false).unwrap();
    assert_eq!(trail(run.assert_output(json!({ "approved": false, "text": "" }))), "q:failed tidy");
    assert_eq!(run.report().steps[0].error_kind, Some(ErrorKind::Declined));

    let second = resume_as(&kit, ASKS).unwrap().report().questions[0].id.clone();
    assert!(answer(&kit, None, true).unwrap_err().has(Code::MissingValue));
    assert!(answer(&kit, Some(&first), true).unwrap_err().has(Code::Conflict));
    assert_eq!(trail(&answer(&kit, Some(&second), true).unwrap()), "q:failed tidy q b tidy");
}

#[test]
fn a_waiting_item_frees_its_place_and_a_failure_waits_for_the_answers() {
    let kit = flow(
        "steps: [{ parallel: [{ id: a, command: fail }, { each: [x, y], ask: '{{item}}?' }] }]",
    );
    let questions = kit.run("f").assert_status(Status::Waiting).report().questions.clone();
    assert_eq!(questions.iter().map(|it| &*it.text).collect::<Vec<_>>(), ["x?", "y?"]);
    answer(&kit, Some(&questions[1].id), true).unwrap().assert_status(Status::Waiting);
    let run = answer(&kit, Some(&questions[0].id), true).unwrap();
    assert_eq!(trail(run.assert_status(Status::Failed)), "a:failed 3 3");
}

#[test]
fn a_timeout_keeps_its_remaining_time_while_the_run_waits() {
    let kit =
        flow("{ timeout: 10s, steps: [{ command: sleep=6 }, { ask: Go? }, { command: hang }] }");
    kit.run("f").assert_status(Status::Waiting);
    kit.block_on(kit.clock().sleep(SECOND * 1000));
    let run = answer(&kit, None, true).unwrap();
    assert_eq!(run.assert_status(Status::Failed).report().steps[2].duration_ms, 4000);
}

#[test]
fn a_waiting_run_is_cancelled_with_its_finally() {
    let kit = flow(ASKS);
    let id = kit.run("f").report().run_id.clone();
    let cancel = || kit.block_on(kit.runner().cancel(kit.catalog(), &id));
    let run = kit.drive(cancel().unwrap(), unattended);
    assert_eq!(trail(run.assert_status(Status::Cancelled)), "q:cancelled tidy");
    assert!(cancel().is_err() && answer(&kit, None, true).is_err());
}

#[test]
fn a_waiting_run_whose_file_is_broken_is_cancelled_on_the_definitions_that_it_had() {
    let kit = flow(ASKS);
    let (id, broken) = (kit.run("f").report().run_id.clone(), catalog_on(Host::new(), "steps: []"));
    let report = kit.block_on(async { kit.runner().cancel(&broken, &id).await.unwrap().await });
    assert_eq!(
        (report.status, kit.journal().runs()[0].status),
        (Status::Cancelled, Status::Cancelled)
    );
    crate::support::assert_mentions(&report.warnings[0], "with those that it had");
}
