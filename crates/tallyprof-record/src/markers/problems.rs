//! What the program's markers got wrong, and the limits that they may exceed.

use std::collections::{BTreeMap, BTreeSet};

/// Only begins without ends, or a runaway recursion, get this deep.
pub const DEEPEST_PHASE: usize = 4096;
pub const MOST_ROWS: usize = 4096;
pub const DEEPEST_CYCLE: u32 = 16;
const NAMED_AT_MOST: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    NeverBegun,
    NeverEnded,
    ThreadEndedInside,
    RecordingEndedInside,
    PhaseAndCycle,
    ConcurrentCycles,
    TooManyNames,
    Nameless,
    Unreadable,
}

/// Each with the first few names that gave rise to it.
#[derive(Default)]
pub struct Problems(BTreeMap<Problem, BTreeSet<String>>);

impl Problems {
    #[cold]
    pub fn note(&mut self, problem: Problem, name: impl FnOnce() -> String) {
        let names = self.0.entry(problem).or_default();
        if names.len() <= NAMED_AT_MOST {
            names.insert(name());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(&problem, names): (&Problem, &BTreeSet<String>)| {
            let mut quoted: Vec<_> =
                names.iter().take(NAMED_AT_MOST).map(|name| format!("'{name}'")).collect();
            quoted.extend((names.len() > NAMED_AT_MOST).then(|| "...".to_owned()));
            problem.warning(&quoted.join(", "))
        };
        self.0.iter().map(warning).collect()
    }
}

impl Problem {
    fn warning(self, names: &str) -> String {
        match self {
            Problem::NeverBegun => format!(
                "unbalanced markers: an end of {names} had no begin, and is ignored; begin and end a phase \
                 on one thread, by one name"
            ),
            Problem::NeverEnded => format!(
                "unbalanced markers: a begin of {names} had no end, and is left out of all but the samples of --phase; \
                 end each phase before the one around it and each cycle before it begins again, and nest at most {DEEPEST_PHASE} deep"
            ),
            Problem::ThreadEndedInside => format!(
                "a thread ended inside {names}, so that visit is unfinished, and is left out of all but the samples of \
                 --phase; end the phase or cycle before the thread exits"
            ),
            Problem::RecordingEndedInside => format!(
                "the recording ended inside {names}, so that last visit is left out of all but the samples of --phase"
            ),
            Problem::PhaseAndCycle => format!(
                "a cycle began inside a phase of its own name, {names}, so one row holds both; rename one"
            ),
            Problem::ConcurrentCycles => format!(
                "several threads had cycles open at once, and other threads' marks went to the latest, {names}; \
                 coordinate workers from one thread at a time"
            ),
            Problem::TooManyNames => format!(
                "too many names: phases, counters and tag values may each have {MOST_ROWS}, and cycles may be {DEEPEST_CYCLE} deep, \
                 so {names} are left out; keep numbers and addresses out of names",
            ),
            Problem::Nameless => "a marker has no name, and is left out; give it one".to_owned(),
            Problem::Unreadable => {
                "some marks are damaged or dated outside the recording, so phases and counters may be \
                 wrong; look for a stray pointer or a time namespace in the program"
                    .to_owned()
            }
        }
    }
}
