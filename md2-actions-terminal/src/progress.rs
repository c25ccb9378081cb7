//! Spinners and progress bars.

use std::collections::HashMap;
use std::io::{self, IsTerminal, stderr};
use std::time::Duration;

use console::{Term, truncate_str};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};

const TICK: Duration = Duration::from_millis(100);

/// The columns that a spinner's line needs beside its label.
const BESIDE_LABEL: u16 = 10;

/// Whether spinners and bars may be drawn.
pub fn is_live_terminal() -> bool {
    stderr().is_terminal() && super::has_colour() && !super::is_quiet()
}

/// Has a bar redraw itself, by this `indicatif` template.
pub fn ticking(bar: ProgressBar, template: &str) -> ProgressBar {
    let bar = bar.with_style(ProgressStyle::with_template(template).expect("a valid template"));
    bar.enable_steady_tick(TICK);
    bar
}

/// Where spinners and bars are drawn.
pub(crate) fn draw_target() -> ProgressDrawTarget {
    const FRAMES_A_SECOND: u8 = 20;
    ProgressDrawTarget::term_like_with_hz(
        Box::new(Narrowed(Term::buffered_stderr())),
        FRAMES_A_SECOND,
    )
}

/// The terminal, less room for the echo of Ctrl-C.
///
/// indicatif leaves the cursor at the right edge. From there `^C` would start a new line, and the
/// spinner above it would never be wiped.
#[derive(Debug)]
struct Narrowed(Term);

impl TermLike for Narrowed {
    fn width(&self) -> u16 {
        self.0.width().saturating_sub("^C^C^C".len() as u16).max(1)
    }
    fn height(&self) -> u16 {
        self.0.height()
    }
    fn move_cursor_up(&self, lines: usize) -> io::Result<()> {
        self.0.move_cursor_up(lines)
    }
    fn move_cursor_down(&self, lines: usize) -> io::Result<()> {
        self.0.move_cursor_down(lines)
    }
    fn move_cursor_right(&self, columns: usize) -> io::Result<()> {
        self.0.move_cursor_right(columns)
    }
    fn move_cursor_left(&self, columns: usize) -> io::Result<()> {
        self.0.move_cursor_left(columns)
    }
    fn write_line(&self, text: &str) -> io::Result<()> {
        self.0.write_line(text)
    }
    fn write_str(&self, text: &str) -> io::Result<()> {
        self.0.write_str(text)
    }
    fn clear_line(&self) -> io::Result<()> {
        self.0.clear_line()
    }
    fn flush(&self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A line for each running step, under all other output.
#[derive(Debug)]
pub struct Spinners {
    all: MultiProgress,
    by_step: HashMap<String, ProgressBar>,
}

impl Default for Spinners {
    fn default() -> Self {
        let all = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
        Self { all, by_step: HashMap::new() }
    }
}

impl Spinners {
    /// Adds the line of a step.
    pub fn add(&mut self, step: &str, label: String) {
        // A line that wraps could not be wiped reliably.
        let room = Narrowed(Term::stderr()).width().saturating_sub(BESIDE_LABEL);
        let label = truncate_str(&label, room.into(), "…").into_owned();
        let bar = self.all.add(ProgressBar::new_spinner().with_message(label));
        self.by_step
            .insert(step.into(), ticking(bar, "{spinner:.cyan} {msg:.bold} {elapsed:.dim}"));
    }

    /// Removes the line of a step.
    pub fn remove(&mut self, step: &str) {
        if let Some(bar) = self.by_step.remove(step) {
            bar.finish_and_clear();
            self.all.remove(&bar);
        }
    }

    /// Starts drawing.
    pub fn show(&self) {
        if self.all.is_hidden() {
            self.all.set_draw_target(draw_target());
        }
    }

    /// Stops drawing, and wipes the lines.
    pub fn hide(&self) {
        if !self.all.is_hidden() {
            // Ticks are stopped, because one between clearing and hiding would leave a line behind.
            self.by_step.values().for_each(ProgressBar::disable_steady_tick);
            let _ = self.all.clear();
            self.all.set_draw_target(ProgressDrawTarget::hidden());
            self.by_step.values().for_each(|bar| bar.enable_steady_tick(TICK));
        }
    }

    /// Calls `write`, which must write whole lines, so that they appear above the spinners.
    pub fn above(&self, write: impl FnOnce()) {
        self.all.suspend(write);
    }
}
