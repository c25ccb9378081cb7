//! Card headers.

use md2_actions_core::Card;

#[test]
fn each_key_is_read() {
    let text = "\u{feff}---\r\nid: J_4\r\ninternalId: 9f\r\nstatus:  to fix \r\nworktree: 2\r\nbranch: j/4\r\n---\r\n";
    let card = Card::parse(text);
    let values = [card.id, card.internal_id, card.status, card.worktree, card.branch];
    assert_eq!(values.map(Option::unwrap), ["J_4", "9f", "to fix", "2", "j/4"]);
}

#[test]
fn titles() {
    let rows = [
        ("---\ntitle: 'At 10:30' # [really]\n---\n# Heading", Some("'At 10:30' # [really]")),
        ("---\nlinks:\n  title: Nested\n---\n#tag\n## Heading \n# Later", Some("Heading")),
        ("---\ntitle:\n---\n# Heading", Some("Heading")),
        ("# No header", Some("No header")),
        ("---\n# A comment\n---\ntitle: In the body", None),
    ];
    for (text, title) in rows {
        assert_eq!(Card::parse(text).title.as_deref(), title, "{text}");
    }
}

#[test]
fn a_half_written_card_has_no_state() {
    assert_eq!(Card::parse("---\nid: F-1\nstatus: rea").status, None);
}

#[test]
fn the_prefix_is_the_id_less_its_number() {
    let rows = [
        ("F-12", Some("F")),
        ("UI_BUG_3", Some("UI_BUG")),
        ("F12", None),
        ("F-", None),
        ("F-1a", None),
    ];
    for (id, prefix) in rows {
        assert_eq!(Card::parse(&format!("---\nid: {id}\n---")).id_prefix(), prefix, "{id}");
    }
}

#[test]
fn a_card_whose_lines_end_in_cr_has_its_header() {
    assert_eq!(Card::parse("---\rstatus: new\r---\r").status.as_deref(), Some("new"));
}

#[test]
fn what_yaml_tools_write_is_understood() {
    let parse = |header: &str| Card::parse(&format!("---\n{header}\nid: F_1\n---\n"));
    for status in ["\"to fix\"", "'to fix'", "to fix"] {
        assert_eq!(parse(&format!("status: {status}")).status.unwrap(), "to fix");
    }
    for nothing in ["null", "~", "''", "\"\""] {
        assert_eq!(parse(&format!("worktree: {nothing}")).worktree, None);
    }
    for (written, title) in [
        (">-\n  A long: title\n  that folds", "A long: title that folds"),
        ("|\r\n  One line\r\n", "One line"),
        ("A long title\n  that goes on", "A long title that goes on"),
        ("'It''s long: and\n  quoted'", "It's long: and quoted"),
        ("\n  Below the key", "Below the key"),
        ("\"Quoted by a person\"", "\"Quoted by a person\""),
        ("Plain\n  nested: key", "Plain"),
        ("> Not a block", "> Not a block"),
    ] {
        let card = parse(&format!("title: {written}"));
        assert_eq!((&*card.title.unwrap(), &*card.id.unwrap()), (title, "F_1"));
    }
    for written in
        ["\n  - a b.pdf\n  - 'c.md'\n  - a b.pdf", "\n- a b.pdf\n- c.md", " [a b.pdf, \"c.md\"]"]
    {
        assert_eq!(parse(&format!("references:{written}")).references, ["a b.pdf", "c.md"]);
    }
}
