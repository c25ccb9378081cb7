#![no_main]

use md2_actions_core::{Condition, ConditionError};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (pattern, text) = input.split_once('\n').unwrap_or((input, "ab 12\né"));
    let Ok(condition) = Condition::new(pattern) else { return };
    let answer = condition.is_match(text);
    assert!(!matches!(answer, Err(ConditionError::Invalid(_))), "{answer:?}");
    // An empty lookahead changes nothing but the engine.
    let other = Condition::new(&format!("(?=){pattern}")).and_then(|it| it.is_match(text));
    if let (Ok(answer), Ok(other)) = (answer, other) {
        assert_eq!(answer, other);
    }
});
