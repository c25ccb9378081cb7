#![no_main]

use md2_actions_core::Card;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let card = Card::parse(text);
    if let Some(prefix) = card.id_prefix() {
        assert!(card.id.as_ref().is_some_and(|id| id.starts_with(prefix)));
    }
    assert_eq!(Card::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), card);
});
