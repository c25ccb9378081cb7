//! Finds a range of a text again after the text has changed.

use std::iter::zip;
use std::ops::Range;

/// How many bytes on each side of a range are searched for with it. The widest match decides.
const MARGINS: [usize; 6] = [4096, 256, 16, 8, 4, 1];
/// The fewest bytes around a range that identify it. With fewer, the same word in a new line could
/// be mistaken for it. A range of whole lines needs none.
const LEAST_SURROUNDINGS: usize = 8;

/// Where the text at `range` of `earlier` is in `later`. `None` if it was changed, or is ambiguous.
pub(super) fn follow(earlier: &str, range: Range<usize>, later: &str) -> Option<Range<usize>> {
    if earlier == later {
        return Some(range);
    }
    let same_start = zip(earlier.bytes(), later.bytes()).take_while(|(a, b)| a == b).count();
    let same_end =
        zip(earlier.bytes().rev(), later.bytes().rev()).take_while(|(a, b)| a == b).count();
    let tail = earlier.len() - range.start;
    let (stays, shifts) = (range.end <= same_start, tail <= same_end);
    let removed = earlier.len().saturating_sub(later.len());
    let start = match (stays, shifts) {
        (false, false) => by_environment(earlier, &range, later)?,
        // A copy of the text was added or removed right beside it, so its position is ambiguous.
        _ if range.end <= same_start + removed && tail <= same_end + removed => return None,
        (true, _) => range.start,
        (false, true) => later.len() - tail,
    };
    // Equal bytes at the very end need not be the start of a character.
    Some(start..start + range.len()).filter(|found| later.get(found.clone()).is_some())
}

/// The range's new start, if the text has changed both before and after it.
fn by_environment(earlier: &str, range: &Range<usize>, later: &str) -> Option<usize> {
    for margin in MARGINS {
        let left = earlier.floor_char_boundary(range.start.saturating_sub(margin));
        let right = earlier.ceil_char_boundary(range.end + margin);
        let excerpts = [left..right, left..range.end, range.start..right];
        let is_telling = |excerpt: &Range<usize>| {
            let text = &earlier[excerpt.clone()];
            let is_lines = excerpt.start < range.start
                && text.starts_with('\n')
                && text.ends_with(['\r', '\n']);
            is_lines || text.len() - range.len() >= LEAST_SURROUNDINGS
        };
        let mut starts = excerpts.into_iter().filter(is_telling).filter_map(|excerpt| {
            let text = &earlier[excerpt.clone()];
            sole_place(earlier, text)?;
            Some(sole_place(later, text)? + range.start - excerpt.start)
        });
        if let Some(start) = starts.next() {
            return starts.all(|other| other == start).then_some(start);
        }
    }
    None
}

fn sole_place(text: &str, part: &str) -> Option<usize> {
    text.find(part).filter(|&first| text.rfind(part) == Some(first))
}
