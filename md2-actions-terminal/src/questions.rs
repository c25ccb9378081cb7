//! A question as a person reads it.

use md2_actions_runner::Question;

use crate::{BOLD, clean, clean_lines, paint};

/// A question, with its options numbered.
pub fn question_text(question: &Question) -> String {
    let mut text =
        format!("{} {}", paint(BOLD, "?"), clean_lines(with_lists(&question.text).trim_end()));
    for (index, option) in question.options.iter().enumerate() {
        text += &format!("\n  {}. {}", index + 1, clean(option));
    }
    text
}

/// Gives each item of a JSON list of texts a line. A placeholder writes a step's list that way.
fn with_lists(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some(start) = rest.find("[\"") {
        let mut lists =
            serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Vec<Option<String>>>();
        // Inside other JSON, or in code, a list stays as it is.
        let stands_alone = rest[..start].chars().next_back().is_none_or(char::is_whitespace);
        let Some(Ok(items)) = stands_alone.then(|| lists.next()).flatten() else {
            text += &rest[..=start];
            rest = &rest[start + 1..];
            continue;
        };
        text += rest[..start].trim_end();
        for item in items.iter().flatten() {
            text += &format!("\n  - {}", item.trim_end().replace('\n', "\n    "));
        }
        text.push('\n');
        rest = rest[start + lists.byte_offset()..].trim_start();
    }
    text + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_list_that_stands_by_itself_gets_lines() {
        assert_eq!(
            super::with_lists(r#"Go? ["a","b\nc"] Well?"#),
            "Go?\n  - a\n  - b\n    c\nWell?"
        );
        for text in [r#"{"k":["a"]}"#, r#"x ["a", 1]"#, r#"["é"#] {
            assert_eq!(super::with_lists(text), text);
        }
    }
}
