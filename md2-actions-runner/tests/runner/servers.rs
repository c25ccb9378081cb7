//! What the servers for editors and agents share.

use futures::StreamExt;
use md2_actions_runner::flow::Answer;
use md2_actions_runner::session::{News, Runs};
use md2_actions_runner::{Form, Output, Request, Status, Step};
use md2_actions_schema::signature::Signature;
use serde_json::json;

use crate::support::*;

#[test]
fn an_approval_that_nobody_answers_is_denied() {
    for (answer, output) in [(None, "false"), (Some(Answer::new(true)), "true")] {
        let asks = |step: Step| async move {
            let is_allowed = step.approve("Bash", json!({ "command": "rm \"x\"" })).await;
            Ok(Output::from(is_allowed.to_string()))
        };
        let (kit, runs) = (executing(kit([agent("a", json!({}))]), asks), Runs::default());
        let run = kit.start(Request::new("a").interactive(true));
        let (run_id, mut news) = (run.id().to_owned(), runs.follow(run));
        let report = loop {
            match kit.block_on(news.next()).unwrap() {
                News::Progress(_) => assert!(runs.control(&run_id).is_ok()),
                News::Inquiry(inquiry) => {
                    assert_eq!(inquiry.text, "Allow Bash?\ncommand: rm \"x\"");
                    inquiry.settle(answer.clone());
                }
                News::Ended(report) => break report,
            }
        };
        assert_eq!(report.output, output);
        drop(news);
        assert!(runs.control(&run_id).is_err());
    }
}

#[test]
fn a_live_session_has_one_turn() {
    let kit = kit([agent("a", json!({ "streaming": true }))]);
    let news = Runs::default().follow(kit.start(Request::new("a").interactive(true)));
    let last = kit.block_on(news.collect::<Vec<_>>()).pop();
    assert!(matches!(last, Some(News::Ended(report)) if report.status == Status::Completed));
}

#[test]
fn a_form_and_a_signature_ask_for_the_same() {
    let arg = |name, required| json!({ "name": name, "type": "string", "required": required });
    let param = |id, required| json!({ "id": id, "type": "text", "required": required });
    let kit = kit([
        command(
            "a",
            json!({ "onAfter": ["b"], "args": [arg("x", false)], "params": [param("p", false)] }),
        ),
        command("b", json!({ "onBefore": ["f"], "args": [arg("x", true), arg("y", false)] })),
        command(
            "c",
            json!({ "args": [arg("z", false)], "params": [param("p", true), param("q", false)] }),
        ),
        json!({ "id": "f", "label": "f", "description": "f", "type": "flow", "steps": ["c"] }),
    ]);
    let (form, root) = (Form::new(kit.catalog(), "a").unwrap(), kit.catalog().find("a").unwrap());
    let Signature { args, params, .. } = &Signature::of_all(kit.catalog(), &[root])["a"];
    let of_signature: Vec<_> =
        args.iter().chain(params).map(|it| (&*it.name, it.required)).collect();
    let of_form = form.args.iter().map(|arg| (&*arg.name, arg.required));
    let of_form: Vec<_> =
        of_form.chain(form.params.iter().map(|it| (&*it.id, it.required))).collect();
    assert_eq!(of_form, [("x", true), ("y", false), ("p", true), ("q", false)]);
    assert_eq!(of_signature, of_form);
}
