//! A backtracking matcher with JavaScript's semantics, which counts all of its work.
//!
//! `regress` has no work limit. That of `fancy-regex` leaves out the scans that it delegates, so
//! `(?=.*x)` takes quadratic time on one long line and is never stopped.

use super::program::{Op, Program, Step, is_boundary, next_char};
use super::work::{OutOfWork, Result, Work};

/// Limits the backtracking stack to about 100 MB.
const MAX_FRAMES: usize = 4_000_000;
const UNSET: usize = usize::MAX;

/// The index of an op, and a position in the text.
type Place = (usize, usize);

enum Frame {
    Choice(Place),
    /// A lookaround has begun. Matching goes on at `after` if it holds.
    Look {
        negated: bool,
        after: Place,
    },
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
    /// Where in `frames` each lookaround that is under way has begun.
    looks: Vec<usize>,
    work: Work,
}

pub(super) async fn is_match(program: &Program, text: &str) -> Result<bool> {
    let mut matcher = Matcher {
        ops: &program.ops,
        text,
        registers: vec![UNSET; program.registers],
        frames: Vec::new(),
        looks: Vec::new(),
        work: Work::allowed_for(text),
    };
    for start in (0..=text.len()).filter(|&at| text.is_char_boundary(at)) {
        let mut next = Some((0, start));
        while next.is_some() || !matcher.frames.is_empty() {
            next = match next {
                Some((op, _)) if op + 1 == program.ops.len() => return Ok(true),
                Some(place) => matcher.execute(place)?,
                None => matcher.frames.pop().and_then(|frame| matcher.go_back(frame)),
            };
            matcher.spend(1)?;
            if matcher.work.needs_pause() {
                matcher.work.pause().await;
            }
        }
    }
    Ok(false)
}

impl Matcher<'_> {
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
            Op::Boundary(wanted) => go_on_if(is_boundary(self.text, at) == wanted),
            Op::Fork(length) => Some(self.prefer((op + 1, at), (op + 1 + length, at))),
            Op::Skip(length) => Some((op + 1 + length, at)),
            Op::Save(register) => {
                self.set(register, at);
                Some((op + 1, at))
            }
            Op::Reference { register, backward } => {
                self.repeat_capture(register, at, backward)?.map(|at| (op + 1, at))
            }
            Op::Look { negated, length } => {
                self.looks.push(self.frames.len());
                self.frames.push(Frame::Look { negated, after: (op + 1 + length, at) });
                Some((op + 1, at))
            }
            Op::Enter(counter) => {
                self.set(counter, 0);
                Some((op + 1, at))
            }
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
                for register in registers.clone() {
                    self.set(register, UNSET);
                }
                Some((op + 1, at))
            }
            Op::Again { counter, min, length } => {
                let count = self.registers[counter];
                // An optional iteration that matched nothing fails, or the loop would never end.
                if count >= min && at == self.registers[counter + 1] {
                    return Ok(None);
                }
                self.set(counter, count + 1);
                Some((op - length, at))
            }
            Op::Match => self.end_look()?,
        })
    }

    /// Ends a lookaround whose pattern has matched. Its choices are then final; its captures stay.
    fn end_look(&mut self) -> Result<Option<Place>> {
        let base = self.looks.pop().expect("only the last op ends the whole pattern");
        let next = match self.frames[base] {
            Frame::Look { negated: false, after } => Some(after),
            _ => None,
        };
        self.spend(self.frames.len() - base)?;
        self.frames
            .extract_if(base.., |frame| !matches!(frame, Frame::Restore { .. }))
            .for_each(drop);
        Ok(next)
    }

    /// Undoes a frame, and gives the place to try next if it holds one.
    fn go_back(&mut self, frame: Frame) -> Option<Place> {
        match frame {
            Frame::Choice(place) => Some(place),
            Frame::Look { negated, after } => {
                self.looks.pop();
                negated.then_some(after)
            }
            Frame::Restore { register, value } => {
                self.registers[register] = value;
                None
            }
            Frame::Run { op, at, count } => {
                let Op::Run(step, repeat) = &self.ops[op as usize] else { return None };
                let (at, count) = if repeat.greedy {
                    (
                        next_char(self.text, at, !step.backward).filter(|_| count > repeat.min)?.1,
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

    fn set(&mut self, register: usize, value: usize) {
        let value = std::mem::replace(&mut self.registers[register], value);
        self.frames.push(Frame::Restore { register, value });
    }

    /// Matches a backreference at `at`. A group that has captured nothing matches empty text.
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
        next_char(self.text, at, step.backward).filter(|&(c, _)| step.accepts(c)).map(|(_, at)| at)
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work.spend(work)?;
        if self.frames.len() > MAX_FRAMES { Err(OutOfWork) } else { Ok(()) }
    }
}
