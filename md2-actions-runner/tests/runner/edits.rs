//! From a run's output to a change in an editor's text.

use std::cell::Cell;

use md2_actions_core::{Catalog, Context, Host};
use md2_actions_runner::edit::{Buffer, NotApplied, Proposal, Target, offers};
use md2_actions_runner::testing::{Kit, Reply};
use md2_actions_runner::{Journal, Report, Request};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use crate::properties::seeded;
use crate::support::*;

const REPLACE: &str = "{ command: 'cat {{selection}}', apply: replace }";

fn kit_of(host: Host, action: &str) -> Kit {
    Kit::new(Catalog::from_texts(host.with_default_agent("claude"), [("a.action.yaml", action)]))
        .lenient()
}

fn report(kit: &Kit, context: Context) -> Report {
    kit.run(Request::new("a").context(context)).report().clone()
}

fn proposal(action: &str, reply: Reply, target: &Target) -> Proposal {
    let kit = kit_of(Host::new(), action);
    if action.contains("finally") {
        kit.always("a#2", Reply::ok(""));
    }
    kit.always(if action.contains("steps") { "a#last" } else { "a" }, reply);
    *report(&kit, target.context()).proposal.unwrap()
}

/// The selection between `<` and `>`, and the text without them.
fn marked(text: &str) -> (Target, String) {
    let plain = text.replace(['<', '>'], "");
    let range = text.find('<').unwrap()..text.find('>').unwrap() - 1;
    (Buffer::new(&*plain).selection(range), plain)
}

fn edited(target: &Target, proposal: &Proposal, current: &str) -> Result<String, NotApplied> {
    let (edit, mut text) = (target.edit(proposal, current)?, current.to_owned());
    text.replace_range(edit.range, &edit.text);
    Ok(text)
}

fn outcome(action: &str, reply: Reply, text: &str) -> Result<String, NotApplied> {
    let (target, plain) = marked(text);
    edited(&target, &proposal(action, reply, &target), &plain)
}

#[test]
fn a_replacement_has_the_line_endings_and_the_last_newline_of_the_text() {
    for (text, output, wanted) in [
        ("a <b> c", "B\n", "a B c"),
        ("a\n<b\n>c\n", "B", "a\nB\nc\n"),
        ("a\r\n<b\r\n>c", "1\n2", "a\r\n1\r\n2\r\nc"),
        ("a\n<b>\n", "1\r\n2\r\n\r\n", "a\n1\n2\n"),
        ("<b\r>\n", "  B\n", "  B\r\n"),
        ("a\n<b\r\nc>\r\n", "1\n2", "a\n1\r\n2\r\n"),
    ] {
        assert_eq!(outcome(REPLACE, Reply::ok(output), text).as_deref(), Ok(wanted), "{text:?}");
    }
    let insert = "{ command: date, apply: insert }";
    assert_eq!(outcome(insert, Reply::ok("1\n"), "<a>b\r\n").unwrap(), "a1\r\nb\r\n");
    assert_eq!(outcome(insert, Reply::ok("1"), "a<>b").unwrap(), "a1b");
}

#[test]
fn a_command_gives_its_stdout_alone_and_keeps_a_fence() {
    let flow = "{ steps: [{ id: last, command: x }], apply: replace }";
    for action in [REPLACE, flow] {
        let reply = Reply::ok("```\nB\n```\n").stderr("noise");
        assert_eq!(outcome(action, reply, "<b>").unwrap(), "```\nB\n```");
    }
}

#[test]
fn an_answer_loses_one_fence_that_surrounds_all_of_it() {
    let two_blocks = "```\na\n```\nand\n```\nb\n```";
    for (answer, wanted) in [
        ("\n```js\n  a\n```\n", "  a"),
        ("~~~\r\na\r\n~~~", "a"),
        ("````md\n```\na\n```\n````", "```\na\n```"),
        (two_blocks, two_blocks),
        ("Here:\n```\na\n```", "Here:\n```\na\n```"),
        ("`a`\n`", "`a`\n`"),
    ] {
        for action in ["prompt: p", "steps: [{ id: last, prompt: p }]"] {
            let action = format!("{action}\napply: replace");
            assert_eq!(outcome(&action, Reply::ok(answer), "<b>").unwrap(), wanted);
        }
    }
}

#[test]
fn an_output_that_may_lack_something_is_withheld() {
    assert_eq!(outcome(REPLACE, Reply::ok(" \n"), "<b>"), Err(NotApplied::Empty));
    assert_eq!(
        outcome("{ prompt: p, apply: insert }", Reply::ok("```\n```"), "<>"),
        Err(NotApplied::Empty)
    );
    assert_eq!(outcome(REPLACE, Reply::ok("caf\u{fffd}"), "<b>"), Err(NotApplied::NotUtf8));
    // Without a secret, this is only CSS.
    assert_eq!(outcome(REPLACE, Reply::ok("[hidden] {}"), "<b>").unwrap(), "[hidden] {}");

    let flow = "{ steps: [{ id: a, command: x }, { id: b, command: x }], apply: replace }";
    let long = "long ".repeat(100);
    for (a, b, withheld) in [(&*long, "short", None), ("short", &*long, Some(NotApplied::Cut))] {
        let kit = kit_of(limited(|limits| limits.output_bytes = 200), flow);
        kit.always("a#a", Reply::ok(a)).always("a#b", Reply::ok(b));
        assert_eq!(report(&kit, marked("<b>").0.context()).proposal.unwrap().withheld, withheld);
    }
}

#[test]
fn a_failed_run_and_a_shown_output_propose_nothing() {
    for (action, reply) in [(REPLACE, Reply::fail("B")), ("command: x", Reply::ok("B"))] {
        let kit = kit_of(Host::new(), action);
        kit.always("a", reply);
        assert_eq!(report(&kit, marked("<b>").0.context()).proposal, None);
    }
}

#[test]
fn a_whole_text_is_replaced_only_if_the_action_has_seen_it() {
    let whole = |is_saved| Buffer::new("old\n").file("a.txt").saved(is_saved).whole(0);
    let from_disk = "{ command: 'cat {{card-file}}', apply: replace }";
    let from_buffer = "{ command: 'echo {{document}}', apply: replace }";
    let result = |action, is_saved, current| {
        edited(&whole(is_saved), &proposal(action, Reply::ok("new"), &whole(is_saved)), current)
    };
    assert_eq!(result(from_disk, false, "old\n"), Err(NotApplied::Unsaved));
    let read_later = "{ steps: [{ id: last, command: x }], finally: [{ command: 'x {{document}}' }], apply: replace }";
    assert_eq!(result(read_later, false, "old\n"), Err(NotApplied::Unsaved));
    assert_eq!(result(from_disk, true, "old\n").unwrap(), "new\n");
    assert_eq!(result(from_buffer, false, "old\n").unwrap(), "new\n");
    assert_eq!(result(from_buffer, false, "old\nmore\n"), Err(NotApplied::Touched));
}

#[test]
fn changes_elsewhere_move_the_edit() {
    for (before, current, wanted) in [
        ("a\n<old>\nz\n", "0\na\nold\nz\n", Some("0\na\nNEW\nz\n")),
        ("a\n<old>\nz\n", "A\nold\nZ\n", Some("A\nNEW\nZ\n")),
        ("x one <x> two x", "é x one x two x é", Some("é x one NEW two x é")),
        ("a\n<old>\nz\n", "a\nolé\nz\n", None),
        ("<x> one x two", "y one x two", None),
        ("<old\n>old\n", "old\n", None),
        ("let a = <count> + 1;", "let a = total + 1;\nlet b = discount * count ;", None),
    ] {
        let (target, _) = marked(before);
        let result = edited(&target, &proposal(REPLACE, Reply::ok("NEW"), &target), current);
        assert_eq!(result, wanted.map(String::from).ok_or(NotApplied::Touched), "{before:?}");
    }
}

/// A character, and where it stood at the start unless it was typed since.
type Letter = (char, Option<usize>);

fn spelled(letters: &[Letter]) -> String {
    letters.iter().map(|(c, _)| c).collect()
}

/// Checks random typing during a run. Returns how many edits were made, of how many that could be.
fn type_at_random(character_at: fn(usize, usize) -> char) -> (u32, u32) {
    let (target, _) = marked("<b>");
    let proposals = ["replace", "insert"].map(|apply| {
        proposal(&format!("{{ command: x, apply: {apply} }}"), Reply::ok("§"), &target)
    });
    let keystroke = (0..60_usize, 0..4_usize, vec(0..5_usize, 0..4));
    let case = (vec(0..5_usize, 0..60), 0..60_usize, 0..12_usize, vec(keystroke, 0..5));
    let (applied, untouched) = (Cell::new(0), Cell::new(0));
    let check = |(text, start, length, keystrokes): (Vec<usize>, usize, usize, Vec<_>)| {
        let letter = |(at, pick)| (character_at(at, pick), Some(at));
        let mut letters: Vec<Letter> = text.into_iter().enumerate().map(letter).collect();
        let (earlier, start) = (spelled(&letters), start % (letters.len() + 1));
        let end = (start + length).min(letters.len());
        let selected = letters[start..end].to_vec();
        let range = spelled(&letters[..start]).len()..spelled(&letters[..end]).len();
        for (at, deleted, typed) in keystrokes {
            let (at, typed): (usize, Vec<usize>) = (at % (letters.len() + 1), typed);
            let typed = typed.into_iter().map(|pick| (character_at(100, pick), None));
            letters.splice(at..letters.len().min(at + deleted), typed);
        }
        let (target, current) = (Buffer::new(earlier).selection(range), spelled(&letters));
        let is_intact =
            !selected.is_empty() && letters.windows(selected.len()).any(|it| it == selected);
        untouched.set(untouched.get() + u32::from(is_intact));

        if let Ok(edit) = target.edit(&proposals[0], &current) {
            // All that goes is what the action was given.
            prop_assert_eq!(&current[edit.range], spelled(&selected));
            applied.set(applied.get() + u32::from(is_intact));
        }
        if let Ok(text) = edited(&target, &proposals[1], &current) {
            prop_assert!(text.contains(&(spelled(&selected) + "§")));
            prop_assert_eq!(text.replace('§', ""), current);
        }
        Ok(())
    };
    seeded().run(&case, check).unwrap();
    (applied.get(), untouched.get())
}

#[test]
fn a_persons_text_is_never_lost() {
    // With few letters, the selection has look-alikes everywhere.
    let (applied, untouched) = type_at_random(|_, pick| ['a', 'a', 'é', '😀', '\n'][pick]);
    assert!(applied * 2 > untouched && applied > 30, "{applied} of {untouched}");
    // With no letter twice, it can be replaced only where it really is.
    let distinct = |at: usize, _| char::from_u32(0x400 + at as u32).unwrap();
    let (applied, untouched) = type_at_random(distinct);
    assert!(applied * 10 > untouched * 9, "{applied} of {untouched}");
}

#[test]
fn a_selection_has_its_values_and_lines_from_one() {
    let buffer = Buffer::new("a\nb\nc\nd").file("x.rs").language("rust");
    assert_eq!(
        json!(buffer.clone().selection(2..6).context()),
        json!({ "kind": "selection", "paths": ["x.rs"], "file": "x.rs", "language": "rust",
                "selection": "b\nc\n", "document": "a\nb\nc\nd", "startLine": "2", "endLine": "3" })
    );
    assert_eq!(buffer.selection(6..600).context().get("endLine"), Some("4"));
}

#[test]
fn the_journal_has_only_the_text_that_the_chain_reads() {
    let kit = kit_of(
        Host::new(),
        "{ steps: [{ id: last, command: 'x {{selection}}' }], apply: replace }",
    );
    kit.always("a#last", Reply::ok("B"));
    let report = report(&kit, marked("private <b>").0.context());
    let record = kit.block_on(kit.journal().read(&report.run_id)).unwrap();
    let context = &record.start.request.context;
    assert_eq!((context.get("selection"), context.get("document")), (Some("b"), None));
    assert_eq!(Report::from(record).proposal, report.proposal);
}

#[test]
fn a_buffer_offers_the_actions_that_ask_for_it() {
    let files = [
        ("anywhere", "command: x"),
        ("file", "{ command: x, fileExtensions: [rs] }"),
        ("go", "{ command: x, appliesTo: { kind: selection, language: go } }"),
        ("hidden", "{ command: x, appliesTo: { kind: selection }, hidden: true }"),
        ("insert", "{ command: x, appliesTo: { kind: selection }, apply: insert }"),
        ("reads", "{ command: 'x {{selection}}', fileTypes: [code] }"),
    ];
    let catalog = Catalog::from_texts(
        Host::new(),
        files.map(|(id, text)| (format!("{id}.action.yaml"), text)),
    );
    let offered = |range| {
        let buffer = Buffer::new("text").file("new.rs").language("rust");
        let contexts = [buffer.clone().whole(0).context(), buffer.selection(range).context()];
        let offers = offers(&catalog, &contexts);
        offers.iter().map(|(action, it)| format!("{} {}", action.id, it.kind())).collect::<Vec<_>>()
    };
    assert_eq!(offered(0..2), ["file file", "insert selection", "reads selection"]);
    assert_eq!(offered(2..2), ["file file", "insert selection"]);
}

#[test]
fn a_flow_gives_what_its_last_commands_print_and_nothing_else() {
    let each = "{ steps: [{ id: last, each: [1, 2], command: x }], apply: replace }";
    assert_eq!(outcome(each, Reply::ok("B").stderr("noise"), "<b>").unwrap(), "B\nB");
    let lenient = "{ steps: [{ id: last, command: x, continueOnError: true }], apply: replace }";
    assert_eq!(outcome(lenient, Reply::fail("half"), "<b>"), Err(NotApplied::NoResult));

    let confirmed = "steps: [{ id: last, command: x }, { id: q, ask: Apply? }]\napply: replace";
    for (returns, withheld) in
        [("", Some(NotApplied::NoResult)), ("\nreturns: '{{steps.last.stdout}}'", None)]
    {
        let kit = kit_of(Host::new(), &format!("{confirmed}{returns}"));
        kit.always("a#last", Reply::ok("B"))
            .answer("a#q", [md2_actions_runner::flow::Answer::new(true)]);
        assert_eq!(report(&kit, marked("<b>").0.context()).proposal.unwrap().withheld, withheld);
        assert_eq!(kit.catalog().diagnostics().len(), usize::from(withheld.is_some()));
    }
}
