//! Conditions mean what they mean in JavaScript.

use std::io::Write;
use std::process::{Command, Stdio};

use md2_actions_core::{Condition, ConditionError};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::{clean, markdown, seeded};

/// A pattern, a text that it matches, and one that it does not.
const MEANINGS: &[(&str, &str, &str)] = &[
    (r"^\d$", "7", "७"),
    (r"^\w+$", "a_1", "ß"),
    (r"\bok\b", "éok", "token"),
    (r"a\B", "ab", "aé"),
    (r"\s", "\u{feff}", "\u{85}"),
    (r"^done$", "done", "done\n"),
    (r"^a.b$", "a🙂b", "a\rb"),
    (r"^[^]$|[]", "\n", "ab"),
    (r"^[a&&b~~[]+$", "&~[", "c"),
    (r"^[\b\-\cJ\0]+$", "\x08-\n\0", "b"),
    (r"^\uD83D\uDE42\u{e9}\x41$", "🙂éA", "éA"),
    (r"^\p{Lu}\P{Script=Greek}$", "Éa", "Éα"),
    (r"^(?:ab){2,3}?$", "abab", "ab"),
    (r"(?<!\b0+ )errors", "10 errors", "00 errors"),
    (r"^(?![^]*warning)", "fine\n", "a\nwarning"),
    (r"(?<q>['`]).*?\k<q>", "'a'", "'a`"),
    (r"^\1(a)(b)?\2$", "a", "ab"),
    (r"^(?:(a)|b)*\1$", "ab", "ba"),
    (r"(?<=\1(a))b", "aab", "xab"),
    (r"^(?=(a+))\1b", "aab", "aac"),
    (r"^(a*)*(?=b)", "b", "a"),
];

const INVALID: &[&str] = &[
    "(",
    ")",
    "[a",
    "a**",
    "+",
    "a{2,1}",
    "a{",
    "}",
    "]",
    "\\",
    r"\b+",
    "(?=a)*",
    "(?i)a",
    r"\A",
    r"\z",
    r"\-",
    r"\1",
    r"\k<x>",
    r"(?P<x>a)",
    "(?<x>a)(?<x>b)",
    "[z-a]",
    r"[\d-x]",
    r"\p{Nope}",
    r"\u{110000}",
];

fn matches(pattern: &str, text: &str) -> Result<bool, ConditionError> {
    Condition::new(pattern)?.is_match(text)
}

#[test]
fn both_engines_have_javascripts_meanings() {
    for (pattern, hit, miss) in MEANINGS {
        // An empty lookahead changes nothing but the engine.
        for pattern in [pattern.to_string(), format!("(?=){pattern}")] {
            let found = (matches(&pattern, hit), matches(&pattern, miss));
            assert_eq!(found, (Ok(true), Ok(false)), "{pattern}");
        }
    }
}

#[test]
fn what_javascript_refuses_is_invalid() {
    for pattern in INVALID {
        assert!(matches!(Condition::new(pattern), Err(ConditionError::Invalid(_))), "{pattern}");
    }
}

#[test]
fn an_unreasonable_pattern_is_refused_when_it_loads() {
    let nested = format!("{}a{}", "(".repeat(51), ")".repeat(51));
    for pattern in [nested, "a".repeat(4097), "((a{999}){999}){999}".into()] {
        assert!(Condition::new(&pattern).unwrap_err().to_string().contains("limit"));
    }
}

#[test]
fn a_plain_pattern_needs_no_work_limit() {
    assert_eq!(matches("^(x|xx)+$", &format!("{}y", "x".repeat(10_000))), Ok(false));
}

#[test]
fn running_out_of_work_is_not_a_miss() {
    for (pattern, length) in [(r"^(x|xx)+\1y", 100), (r"(x)(?=.*y)\1", 20_000)] {
        let expected = Err(ConditionError::WorkLimit(pattern.into()));
        assert_eq!(matches(pattern, &"x".repeat(length)), expected);
    }
}

#[test]
fn lookaround_answers_on_one_long_line() {
    let filler = "x".repeat(30_000);
    for (pattern, ending, expected) in [
        ("(?=.*error)(?=.*fatal)", "error", false),
        ("(?=.*error)(?=.*fatal)", "fatal error", true),
        ("(?=.*?error)(?!.*fatal)x", "error fatal", false),
        ("(?<=error.*)x", "", false),
        ("(?=(?:x+|y)*z)", "", false),
        ("(?=.{2000})", "", true),
    ] {
        assert_eq!(matches(pattern, &format!("{filler}{ending}")), Ok(expected), "{pattern}");
    }
}

#[test]
fn the_work_limit_grows_with_the_text() {
    let log = format!("{}2 failed", "0 failed\n".repeat(250_000));
    for pattern in ["(?=.*2)(?=.*failed)", "^[^]*?(?<!0 )failed"] {
        assert_eq!(matches(pattern, &log), Ok(true), "{pattern}");
    }
}

#[test]
fn what_a_rule_sees() {
    let rows = [
        ("condition: ^red$", json!("\x1b[1;31mred\x1b]0;title\x07\x1b[0m")),
        (r"condition: '^a\r\x08b$'", json!("a\r\x08b")),
        (r#"condition: '^\{"n":\[1,2\]\}$'"#, json!({ "n": [1, 2] })),
        ("condition: ^no$, path: list.1", json!({ "list": ["yes", "no"] })),
        ("condition: ^$, path: absent", json!({ "n": 1 })),
    ];
    for (rule, output) in rows {
        let action =
            clean(markdown("a", &format!("output: {{type: object}}\nfailWhen: {{{rule}}}"), "p"));
        assert_eq!(action.fail_when.as_ref().unwrap().test(&output), Ok(true), "{rule}");
    }
}

fn patterns() -> impl Strategy<Value = String> {
    let atoms = r"a a a b b é 1 . ^ $ \b \B \d \w \W \s \n [ab] [^a] [^] [] [a-é] \p{L} \1 \1 \2";
    let atoms = select(atoms.split(' ').map(String::from).collect::<Vec<_>>());
    atoms.prop_recursive(4, 24, 3, |inner| {
        let openings = select(vec!["(", "(", "(", "(?:", "(?=", "(?!", "(?<=", "(?<!"]);
        let counts = select(vec!["", "", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}?", "{0,2}"]);
        prop_oneof![
            3 => prop::collection::vec(inner.clone(), 0..4).prop_map(|parts| parts.concat()),
            1 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("{a}|{b}")),
            1 => (inner.clone(), counts.clone()).prop_map(|(it, count)| it + count),
            3 => (openings, inner, counts).prop_map(|(open, it, count)| format!("{open}{it}){count}")),
        ]
    })
}

/// Node's answer to each pattern and text, or `None` for a pattern that it refuses.
fn ask_node(cases: &[(String, String)]) -> Vec<Option<bool>> {
    let script = "const cases = JSON.parse(require('fs').readFileSync(0, 'utf8'));
        const test = ([pattern, text]) => { try { return RegExp(pattern, 'u').test(text) } catch { return null } };
        console.log(JSON.stringify(cases.map(test)))";
    let mut node = Command::new("node");
    let mut node =
        node.args(["-e", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    node.stdin.take().unwrap().write_all(json!(cases).to_string().as_bytes()).unwrap();
    serde_json::from_slice(&node.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "needs node"]
fn node_agrees() {
    let mut runner = TestRunner::new(seeded(0));
    let anchored = (patterns(), patterns()).prop_map(|(a, b)| format!("^({a})(?:{b})$"));
    let noise = r"[-ab12,()\[\]{}|*+?^$\\=!<>:kcux]{1,6}";
    let pattern = prop_oneof![2 => patterns(), 2 => anchored, 1 => noise];
    let strategy = (pattern, prop_oneof!["[ab]{0,4}", "[ab1é \n]{0,6}"]);
    let mut cases: Vec<_> =
        (0..20_000).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let fixed = MEANINGS.iter().flat_map(|&(pattern, hit, miss)| [(pattern, hit), (pattern, miss)]);
    let fixed = fixed.chain(INVALID.iter().map(|&pattern| (pattern, "")));
    cases.extend(fixed.map(|(pattern, text)| (pattern.into(), text.into())));

    let answers = ask_node(&cases);
    assert_eq!(answers.len(), cases.len());
    for answer in [None, Some(false), Some(true)] {
        assert!(answers.iter().filter(|&&it| it == answer).count() > 2000, "too few of {answer:?}");
    }
    let differing = cases
        .iter()
        .zip(answers)
        .filter(|((pattern, text), answer)| matches(pattern, text).ok() != *answer);
    assert_eq!(differing.take(10).collect::<Vec<_>>(), []);
}
