//! Matches a pattern with lookaround in linear time.
//!
//! Without backreferences, whether a lookaround holds depends only on the position. So one sweep of
//! an automaton over the text finds all the positions where it does, and a last one finds a match.

use super::program::{Step, is_boundary, next_char};
use super::translate::{Group, Repeat, Token};
use super::work::{Result, Work};

/// Counted repeats are unrolled, so without a limit a short pattern could need very many states.
const MAX_STATES: usize = 10_000;

pub(super) struct Automaton {
    sets: Vec<Step>,
    states: Vec<State>,
    /// One for each lookaround, inner ones first, and then that of the whole pattern.
    sweeps: Vec<Sweep>,
}

struct Sweep {
    start: usize,
    /// Set for a lookahead: sweeping from the end finds the positions at which its matches start.
    backward: bool,
}

#[derive(Clone, Copy)]
enum State {
    Char { set: usize, next: usize },
    Test(Test, usize),
    Fork(usize, usize),
    Match,
}

#[derive(Clone, Copy)]
enum Test {
    Start,
    End,
    Boundary(bool),
    Look { sweep: usize, negated: bool },
}

enum Term {
    Char(usize),
    Test(Test),
    Either(Vec<Vec<Term>>),
    Repeat(Box<Term>, Repeat),
}

/// One bit for each position in the text.
struct Positions(Vec<u64>);

impl Automaton {
    /// Builds the automaton. `None` if the pattern has a backreference or needs too many states.
    pub(super) fn compile(mut tokens: &[Token]) -> Option<Self> {
        let mut automaton = Self { sets: Vec::new(), states: Vec::new(), sweeps: Vec::new() };
        let whole = automaton.parse(&mut tokens)?;
        automaton.add_sweep(&whole, false)?;
        Some(automaton)
    }

    /// Reads up to the end of the current group.
    fn parse(&mut self, tokens: &mut &[Token]) -> Option<Term> {
        let (mut choices, mut terms) = (Vec::new(), Vec::<Term>::new());
        while let Some(token) = tokens.split_off_first() {
            let term = match *token {
                Token::Close(_) => break,
                Token::Reference(_) => return None,
                Token::Or => {
                    choices.push(std::mem::take(&mut terms));
                    continue;
                }
                Token::Set(ref set) => {
                    self.sets.push(Step::new(set, false).ok()?);
                    Term::Char(self.sets.len() - 1)
                }
                Token::Start => Term::Test(Test::Start),
                Token::End => Term::Test(Test::End),
                Token::Boundary(wanted) => Term::Test(Test::Boundary(wanted)),
                Token::Repeat(repeat) => Term::Repeat(terms.pop()?.into(), repeat),
                Token::Open(Group::Look { behind, negated }) => {
                    let inner = self.parse(tokens)?;
                    Term::Test(Test::Look { sweep: self.add_sweep(&inner, !behind)?, negated })
                }
                Token::Open(_) => self.parse(tokens)?,
            };
            terms.push(term);
        }
        choices.push(terms);
        Some(Term::Either(choices))
    }

    fn add_sweep(&mut self, term: &Term, backward: bool) -> Option<usize> {
        let end = self.add(State::Match)?;
        let start = self.add_term(term, end, backward)?;
        self.sweeps.push(Sweep { start, backward });
        Some(self.sweeps.len() - 1)
    }

    fn add(&mut self, state: State) -> Option<usize> {
        self.states.push(state);
        (self.states.len() <= MAX_STATES).then(|| self.states.len() - 1)
    }

    /// Adds the states of a term that `next` follows, and returns the first.
    fn add_term(&mut self, term: &Term, next: usize, backward: bool) -> Option<usize> {
        match *term {
            Term::Char(set) => self.add(State::Char { set, next }),
            Term::Test(test) => self.add(State::Test(test, next)),
            Term::Either(ref choices) => {
                let mut first = None;
                for terms in choices {
                    let mut terms = terms.iter();
                    let add = |next, term| self.add_term(term, next, backward);
                    let start = if backward {
                        terms.try_fold(next, add)
                    } else {
                        terms.try_rfold(next, add)
                    }?;
                    // Even an empty choice gets a state, so that repeating it counts toward the limit.
                    first = Some(self.add(State::Fork(start, first.unwrap_or(start)))?);
                }
                first
            }
            Term::Repeat(ref inner, Repeat { min, max, .. }) => {
                let mut start = self.add(State::Fork(next, next))?;
                if max == usize::MAX {
                    self.states[start] = State::Fork(self.add_term(inner, start, backward)?, next);
                } else {
                    for _ in min..max {
                        let once_more = self.add_term(inner, start, backward)?;
                        start = self.add(State::Fork(once_more, next))?;
                    }
                }
                (0..min).try_fold(start, |next, _| self.add_term(inner, next, backward))
            }
        }
    }

    pub(super) async fn is_match(&self, text: &str) -> Result<bool> {
        let (mut work, mut found) = (Work::allowed_for(text), Vec::<Positions>::new());
        for (number, sweep) in self.sweeps.iter().enumerate() {
            let mut ends = Positions(vec![0; text.len() / 64 + 1]);
            // For each state, the position at which it was last reached.
            let mut reached = vec![usize::MAX; self.states.len()];
            let (mut now, mut later) = (Vec::new(), Vec::new());
            let mut at = if sweep.backward { text.len() } else { 0 };
            loop {
                let ahead = next_char(text, at, sweep.backward);
                now.push(sweep.start);
                while let Some(state) = now.pop() {
                    if std::mem::replace(&mut reached[state], at) == at {
                        continue;
                    }
                    work.spend(1)?;
                    match self.states[state] {
                        State::Char { set, next }
                            if ahead.is_some_and(|(c, _)| self.sets[set].accepts(c)) =>
                        {
                            later.push(next)
                        }
                        State::Test(test, next) if test.holds(text, at, &found) => now.push(next),
                        State::Char { .. } | State::Test(..) => {}
                        State::Fork(first, second) => now.extend([first, second]),
                        State::Match if number + 1 == self.sweeps.len() => return Ok(true),
                        State::Match => ends.insert(at),
                    }
                }
                let Some((_, next)) = ahead else { break };
                (at, now, later) = (next, later, now);
                if work.needs_pause() {
                    work.pause().await;
                }
            }
            found.push(ends);
        }
        Ok(false)
    }
}

impl Test {
    fn holds(self, text: &str, at: usize, found: &[Positions]) -> bool {
        match self {
            Self::Start => at == 0,
            Self::End => at == text.len(),
            Self::Boundary(wanted) => is_boundary(text, at) == wanted,
            Self::Look { sweep, negated } => found[sweep].contains(at) != negated,
        }
    }
}

impl Positions {
    fn insert(&mut self, at: usize) {
        self.0[at / 64] |= 1 << (at % 64);
    }

    fn contains(&self, at: usize) -> bool {
        self.0[at / 64] >> (at % 64) & 1 == 1
    }
}
