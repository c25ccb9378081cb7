//! Reasoning that is printed between `<think>` tags.

use md2_actions_runner::Channel;
use serde_json::json;

use crate::api::{PROVIDERS, bench, look};
use crate::support::{Bench, Model, Reply, assert_has};

/// A stream with `size` characters in each piece.
fn in_pieces(text: &str, size: usize) -> Reply {
    let characters: Vec<_> = text.chars().collect();
    let piece =
        |piece| json!({ "choices": [{ "delta": { "content": String::from_iter(piece) } }] });
    let end = json!({ "choices": [{ "finish_reason": "stop" }] });
    Reply::events(characters.chunks(size).map(piece).chain([end]))
}

fn printing(text: &str) -> Bench {
    Bench::new().agent(json!({ "command": ["sh", "-c", "cat >/dev/null; printf %s \"$0\"", text] }))
}

#[tokio::test]
async fn it_streams_as_reasoning_wherever_the_pieces_are_cut() {
    let cases = [
        ("\n<think>Is 1 < 2? </th é</think>\n\nYes </think>", "Is 1 < 2? </th é", "Yes </think>"),
        ("<think>a</think> <think>b</think>c", "ab", "c"),
        ("<think></think>", "", ""),
        (" \n<thin ice", "", " \n<thin ice"),
        ("<thi", "", "<thi"),
        ("Write <think>x</think> first.", "", "Write <think>x</think> first."),
    ];
    for (text, reasoning, answer) in cases {
        for size in [1, 2, 3, 5, 100] {
            let model = Model::queued([in_pieces(text, size)]).await;
            let ran = bench("openai", &model).prompt("Go.").run().await;
            assert_eq!((&*ran.reasoning(), &*ran.said(Channel::Answer)), (reasoning, answer));
            assert_eq!(ran.output(), answer);
        }
    }
}

#[tokio::test]
async fn a_draft_in_it_is_not_the_typed_output() {
    for provider in PROVIDERS {
        let model = Model::playing([Reply::text("<think>\n```json\n1\n```\n</think>\n2")]).await;
        let ran = bench(provider, &model).markdown("output: { type: number }", "Go.").run().await;
        assert_eq!((ran.output(), model.requests().len()), (&json!(2), 1));
    }
}

#[tokio::test]
async fn each_message_may_start_with_it_and_goes_back_with_it() {
    let call = json!({ "id": "a", "function": { "name": "look" } });
    let delta = json!({ "content": "<think>one</think>Looking. ", "tool_calls": [call] });
    let first =
        Reply::events([json!({ "choices": [{ "delta": delta, "finish_reason": "stop" }] })]);
    let model = Model::queued([first, Reply::text("<think>two</think>Seen.")]).await;
    let ran = look(&bench("openai", &model)).run().await;
    assert_eq!((&*ran.reasoning(), &*ran.said(Channel::Answer)), ("onetwo", "Looking. Seen."));
    assert_has(&model.requests()[1].body, "<think>one</think>");
}

#[tokio::test]
async fn reasoning_that_never_ends_is_no_answer() {
    let ran = printing("<think>Perhaps YES </thi").prompt("Go.").run().await;
    assert_has(ran.error(), "never closed");
    assert_eq!((&*ran.reasoning(), &*ran.said(Channel::Answer)), ("Perhaps YES </thi", ""));
}

#[tokio::test]
async fn a_closing_tag_alone_ends_it_too() {
    let texts = [
        "YES?\nHardly.\n</think>\n\nNO",
        "YES? Hardly.</think>NO",
        "YES? Hardly. </think> NO",
        "A 5\" nail says YES</think>\nNO",
        "```\nYES\n```\n</think>NO",
        "</think>NO",
    ];
    for text in texts {
        assert_eq!(printing(text).prompt("Go.").run().await.output(), "NO", "{text}");
    }
}

#[tokio::test]
async fn a_tag_that_the_answer_mentions_stays() {
    let texts = [
        "It ends at `</think>`, you see.",
        "The tag </think> ends it.",
        "It ends with </think>\n",
        "</think> is the closing tag.",
        "Split at \"a</think>b\".",
        "So:\n```\nthought\n</think>\nanswer\n```",
        "So:\n\n    </think>\n",
        "Like this:\n<think>\nthought\n</think>\nanswer",
        r#"{ "note": "He said \". </think> b" }"#,
    ];
    for text in texts {
        assert_eq!(printing(text).prompt("Go.").run().await.output(), text);
    }
}
