//! Finds the threads and processes that the program starts, as soon as they are there.
//!
//! The kernel gives out numbers in order, so only those since the last look can be new.

use std::collections::VecDeque;

use tallyprof_launch::procfs::{LastPid, Pid, Tid};

/// On a machine that starts more than can be looked at, the oldest are left to perf and the runtime to tell of.
const MOST_WAITING: usize = 16_384;

/// A number that may be a thread of the program.
#[derive(Clone, Copy)]
pub struct Newcomer {
    pub tid: Tid,
    pub born_ns: Option<u64>,
    /// Whether perf or the runtime has said so.
    pub is_ours: bool,
    /// A number is given out a moment before `/proc` shows it.
    pub may_be_early: bool,
}

pub struct Discovery {
    source: Option<LastPid>,
    last: Option<Pid>,
    looked_ns: Option<u64>,
    pub waiting: VecDeque<Newcomer>,
}

impl Discovery {
    pub fn new() -> Discovery {
        let source = LastPid::open();
        Discovery {
            last: source.as_ref().and_then(LastPid::read),
            source,
            looked_ns: None,
            waiting: VecDeque::new(),
        }
    }

    pub fn look(&mut self, now_ns: u64) {
        let born_ns =
            Some(self.looked_ns.replace(now_ns).map_or(now_ns, |before_ns| before_ns.midpoint(now_ns)));
        let Some(last) = self.source.as_ref().and_then(LastPid::read) else { return };
        let before = self.last.replace(last).unwrap_or(last);
        let first = if last < before { 1 } else { before + 1 }.max(last.saturating_sub(MOST_WAITING as Pid));
        self.waiting.extend((first..=last).map(|tid| Newcomer {
            tid,
            born_ns,
            is_ours: false,
            may_be_early: true,
        }));
        while self.waiting.len() > MOST_WAITING {
            let oldest = self.waiting.iter().position(|it| !it.is_ours).unwrap_or(0);
            self.waiting.remove(oldest);
        }
    }
}
