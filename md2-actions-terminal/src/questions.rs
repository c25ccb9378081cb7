//! A question as a person reads it.

use md2_actions_project::wording::with_lists;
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
