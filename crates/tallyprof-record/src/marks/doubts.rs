//! What the program's markers got wrong.

use std::collections::{BTreeMap, BTreeSet};

const NAMED_AT_MOST: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    NeverBegun,
    NeverEnded,
    ThreadEndedInside,
    RecordingEndedInside,
    PhaseAndCycle,
    RivalCycles,
    TooManyNames,
    Nameless,
    Unreadable,
}

/// Each with the first few names that gave rise to it.
#[derive(Default)]
pub struct Doubts(BTreeMap<Doubt, BTreeSet<String>>);

impl Doubts {
    #[cold]
    pub fn note(&mut self, doubt: Doubt, name: impl FnOnce() -> String) {
        let names = self.0.entry(doubt).or_default();
        if names.len() <= NAMED_AT_MOST {
            names.insert(name());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let warning = |(&doubt, names): (&Doubt, &BTreeSet<String>)| {
            let mut quoted: Vec<_> =
                names.iter().take(NAMED_AT_MOST).map(|name| format!("'{name}'")).collect();
            quoted.extend((names.len() > NAMED_AT_MOST).then(|| "...".to_owned()));
            doubt.warning(&quoted.join(", "))
        };
        self.0.iter().map(warning).collect()
    }
}

impl Doubt {
    fn warning(self, names: &str) -> String {
        match self {
            Doubt::NeverBegun => format!(
                "unbalanced markers: an end of {names} had no begin, and is ignored; begin and end a phase \
                 on one thread, by one name"
            ),
            Doubt::NeverEnded => format!(
                "unbalanced markers: a begin of {names} had no end, and is left out of all but the samples of --phase; \
                 end each phase before the one around it and each cycle before it begins again, and nest at most {} deep",
                super::tally::DEEPEST_PHASE
            ),
            Doubt::ThreadEndedInside => format!(
                "a thread ended inside {names}, so that visit is unfinished, and is left out of all but the samples of \
                 --phase; end the phase or cycle before the thread exits"
            ),
            Doubt::RecordingEndedInside => format!(
                "the recording ended inside {names}, so that last visit is left out of all but the samples of --phase"
            ),
            Doubt::PhaseAndCycle => format!(
                "a cycle began inside a phase of its own name, {names}, so one row holds both; rename one"
            ),
            Doubt::RivalCycles => format!(
                "several threads had cycles open at once, and other threads' marks went to the latest, {names}; \
                 coordinate workers from one thread at a time"
            ),
            Doubt::TooManyNames => format!(
                "too many names: phases, counters and tag values may each have {}, and cycles may be {} deep, \
                 so {names} are left out; keep numbers and addresses out of names",
                super::rows::MOST_ROWS,
                super::rows::DEEPEST_CYCLE,
            ),
            Doubt::Nameless => "a marker has no name, and is left out; give it one".to_owned(),
            Doubt::Unreadable => {
                "some marks are damaged or dated outside the recording, so phases and counters may be \
                 wrong; look for a stray pointer or a time namespace in the program"
                    .to_owned()
            }
        }
    }
}
