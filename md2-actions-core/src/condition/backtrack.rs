//! A backtracking matcher with JavaScript's semantics, which counts all of its work.
//!
//! `regress` has no work limit. That of `fancy-regex` leaves out the scans that it delegates, so
//! `(?=.*x)` takes quadratic time on one long line and is never stopped.

use super::program::{Op, Program, Step};

/// About 100 MB of choices to go back to.
const MAX_FRAMES: usize = 4_000_000;
const UNSET: usize = usize::MAX;

pub(super) struct OutOfWork;

type Result<T> = std::result::Result<T, OutOfWork>;
/// The index of an op, and a position in the text.
type Place = (usize, usize);

enum Frame {
    Choice(Place),
    /// The [`Op::Run`] at this index has taken `count` characters, up to `at`.
    Run {
        op: u32,
        at: usize,
        count: usize,
    },
    Restore {
        register: usize,
        value: usize,
    },
}

struct Matcher<'a> {
    ops: &'a [Op],
    text: &'a str,
    registers: Vec<usize>,
    frames: Vec<Frame>,
    work_left: usize,
}

pub(super) fn is_match(program: &Program, text: &str, work_left: usize) -> Result<bool> {
    let registers = vec![UNSET; program.registers];
    let mut matcher = Matcher { ops: &program.ops, text, registers, frames: Vec::new(), work_left };
    for start in (0..=text.len()).filter(|&at| text.is_char_boundary(at)) {
        if matcher.attempt((0, start))? {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Matcher<'_> {
    /// Whether the ops lead from `place` to a `Match`. Its choices are then final; its captures stay.
    fn attempt(&mut self, mut place: Place) -> Result<bool> {
        let base = self.frames.len();
        while !matches!(self.ops[place.0], Op::Match) {
            let mut next = self.execute(place)?;
            place = loop {
                self.spend(1)?;
                match next {
                    Some(place) => break place,
                    None if self.frames.len() == base => return Ok(false),
                    None => next = self.frames.pop().and_then(|frame| self.go_back(frame)),
                }
            };
        }
        self.spend(self.frames.len() - base)?;
        self.frames.extract_if(base.., |it| !matches!(it, Frame::Restore { .. })).for_each(drop);
        Ok(true)
    }

    fn execute(&mut self, (op, at): Place) -> Result<Option<Place>> {
        let go_on_if = |holds: bool| holds.then_some((op + 1, at));
        Ok(match self.ops[op] {
            Op::Char(ref step) => self.step(step, at).map(|at| (op + 1, at)),
            Op::Run(ref step, repeat) => {
                let (mut at, mut count) = (at, 0);
                let wanted = if repeat.greedy { repeat.max } else { repeat.min };
                while let Some(next) = self.step(step, at).filter(|_| count < wanted) {
                    (at, count) = (next, count + 1);
                }
                self.spend(count)?;
                (count >= repeat.min).then(|| self.pause_run(op, at, count))
            }
            Op::Start => go_on_if(at == 0),
            Op::End => go_on_if(at == self.text.len()),
            Op::Boundary(wanted) => {
                go_on_if((self.is_word(at.wrapping_sub(1)) != self.is_word(at)) == wanted)
            }
            Op::Fork(length) => Some(self.prefer((op + 1, at), (op + 1 + length, at))),
            Op::Skip(length) => Some((op + 1 + length, at)),
            Op::Save(register) => Some(self.set(register, at, (op + 1, at))),
            Op::Reference { register, backward } => {
                self.repeat_capture(register, at, backward)?.map(|at| (op + 1, at))
            }
            Op::Look { negated, length } => {
                (self.attempt((op + 1, at))? != negated).then_some((op + 1 + length, at))
            }
            Op::Enter(counter) => Some(self.set(counter, 0, (op + 1, at))),
            Op::Loop { counter, repeat, length } => {
                let (turn, exit) = ((op + 1, at), (op + 1 + length, at));
                Some(match self.registers[counter] {
                    count if count < repeat.min => turn,
                    count if count == repeat.max => exit,
                    _ if repeat.greedy => self.prefer(turn, exit),
                    _ => self.prefer(exit, turn),
                })
            }
            Op::Clear(ref registers) => {
                self.spend(registers.len())?;
                Some(registers.clone().fold((op + 1, at), |next, it| self.set(it, UNSET, next)))
            }
            Op::Again { counter, min, length } => {
                let count = self.registers[counter];
                // An optional turn that took nothing fails, or the loop would never end.
                (count < min || at != self.registers[counter + 1])
                    .then(|| self.set(counter, count + 1, (op - length, at)))
            }
            Op::Match => unreachable!("an attempt ends before it"),
        })
    }

    /// Undoes a frame, and gives the place to try next if it holds one.
    fn go_back(&mut self, frame: Frame) -> Option<Place> {
        match frame {
            Frame::Choice(place) => Some(place),
            Frame::Restore { register, value } => {
                self.registers[register] = value;
                None
            }
            Frame::Run { op, at, count } => {
                let Op::Run(step, repeat) = &self.ops[op as usize] else { return None };
                let (at, count) = if repeat.greedy {
                    (
                        self.next_char(at, !step.backward).filter(|_| count > repeat.min)?.1,
                        count - 1,
                    )
                } else {
                    (self.step(step, at).filter(|_| count < repeat.max)?, count + 1)
                };
                Some(self.pause_run(op as usize, at, count))
            }
        }
    }

    fn pause_run(&mut self, op: usize, at: usize, count: usize) -> Place {
        self.frames.push(Frame::Run { op: op as u32, at, count });
        (op + 1, at)
    }

    fn prefer(&mut self, first: Place, second: Place) -> Place {
        self.frames.push(Frame::Choice(second));
        first
    }

    fn set(&mut self, register: usize, value: usize, next: Place) -> Place {
        let value = std::mem::replace(&mut self.registers[register], value);
        self.frames.push(Frame::Restore { register, value });
        next
    }

    /// Moves over what a group captured. One that has not matched stands for empty text.
    fn repeat_capture(
        &mut self,
        register: usize,
        at: usize,
        backward: bool,
    ) -> Result<Option<usize>> {
        let text = self.text;
        let range = self.registers[register]..self.registers[register + 1];
        let captured = text.get(range).unwrap_or_default();
        self.spend(captured.len() / 16)?;
        Ok(if backward {
            text[..at].ends_with(captured).then(|| at - captured.len())
        } else {
            text[at..].starts_with(captured).then(|| at + captured.len())
        })
    }

    fn step(&self, step: &Step, at: usize) -> Option<usize> {
        self.next_char(at, step.backward).filter(|&(c, _)| step.accepts(c)).map(|(_, at)| at)
    }

    /// The character beside `at`, and the position past it.
    fn next_char(&self, at: usize, backward: bool) -> Option<(char, usize)> {
        if backward {
            self.text[..at].chars().next_back().map(|c| (c, at - c.len_utf8()))
        } else {
            self.text[at..].chars().next().map(|c| (c, at + c.len_utf8()))
        }
    }

    fn is_word(&self, at: usize) -> bool {
        self.text.as_bytes().get(at).is_some_and(|&it| it.is_ascii_alphanumeric() || it == b'_')
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work_left = self.work_left.checked_sub(work).ok_or(OutOfWork)?;
        if self.frames.len() > MAX_FRAMES { Err(OutOfWork) } else { Ok(()) }
    }
}
