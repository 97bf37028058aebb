//! Decides which threads are sampled by stopping them.
//!
//! The others are left to the timer: young ones, of which there may be very many, and those that work
//! in the kernel or enter it very often. A stop would interrupt their calls, and comes some microseconds
//! late, unless a call ends first.

use std::fs::File;
use std::time::{Duration, Instant};

use super::Clocks;
use crate::event::{ProcessNumber, Task, Tid};
use crate::procfs::{self, Stat};
use crate::remote;

/// After so long without running, a thread is no longer watched in every interval.
const IDLE: Duration = Duration::from_secs(1);
/// A thread is left to the timer for a while if it was found in a system call at so many of its last 16 stops.
const MOST_STOPS_IN_CALLS: u32 = 5;
const REST: Duration = Duration::from_secs(1);

/// What the runtime has told of a thread.
#[derive(Clone, Copy)]
pub struct Known {
    pub task: Task,
    pub process: ProcessNumber,
    pub process_word: u64,
    pub stack: [u64; 2],
    /// The timer samples it for so much of its CPU time. 0 if it has none.
    pub young_ns: u64,
    /// Its CPU time when the runtime first saw it.
    pub start_ns: u64,
}

enum State {
    /// With its CPU time when it was last looked at, and whether it has run since.
    Timed {
        cpu_ns: u64,
        has_run: bool,
    },
    Sampled {
        last_run: Instant,
    },
    Refused,
}

pub struct Candidate {
    pub known: Known,
    state: State,
    /// A bit for each of its last stops.
    stops_in_calls: u16,
    rests_until: Instant,
    /// Whether the tracer had taken its CPU at the last look.
    pub is_on_our_cpu: bool,
}

impl Candidate {
    pub fn new(known: Known) -> Candidate {
        let state = State::Timed { cpu_ns: 0, has_run: known.young_ns == 0 };
        Candidate { known, state, stops_in_calls: 0, rests_until: Instant::now(), is_on_our_cpu: false }
    }

    pub fn tid(&self) -> Tid {
        self.known.task.tid
    }

    pub fn is_sampled(&self) -> bool {
        matches!(self.state, State::Sampled { .. })
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.state, State::Sampled { .. } | State::Timed { has_run: true, .. })
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::Timed { has_run: false, .. })
    }

    pub fn note_tick(&mut self) -> bool {
        if let State::Timed { has_run, .. } = &mut self.state {
            *has_run = true;
        }
        self.is_sampled()
    }

    pub fn note_stop(&mut self, is_in_call: bool) {
        self.stops_in_calls = self.stops_in_calls << 1 | u16::from(is_in_call);
        if self.stops_in_calls.count_ones() >= MOST_STOPS_IN_CALLS
            && self.known.young_ns != 0
            && self.is_sampled()
        {
            self.state = State::Timed { cpu_ns: 0, has_run: false };
            (self.stops_in_calls, self.rests_until) = (0, Instant::now() + REST);
        }
    }

    pub fn refuse(&mut self) {
        self.state = State::Refused;
    }

    /// Looks at the thread. Returns whether it is running, and to be sampled.
    pub fn is_to_be_stopped(&mut self) -> bool {
        if Instant::now() < self.rests_until {
            return false;
        }
        if let State::Timed { cpu_ns: before, .. } = self.state {
            let now = self.cpu_ns();
            self.state = State::Timed { cpu_ns: now, has_run: false };
            if (now > before || self.known.young_ns == 0)
                && now >= self.known.young_ns
                && self.may_be_sampled()
            {
                self.state = State::Sampled { last_run: Instant::now() };
            }
        }
        let State::Sampled { last_run } = self.state else { return false };
        let stat = self.stat().filter(|stat| self.is_mostly_in_user_code(stat));
        let is_running = stat.is_some_and(|stat| stat.is_running);
        if is_running {
            self.is_on_our_cpu =
                stat.and_then(|it| it.cpu) == nix::sched::sched_getcpu().ok().map(|it| it as u64);
            self.state = State::Sampled { last_run: Instant::now() };
        } else if stat.is_none() || last_run.elapsed() > IDLE {
            self.state = State::Timed { cpu_ns: self.cpu_ns(), has_run: false };
        }
        is_running
    }

    fn cpu_ns(&self) -> u64 {
        Clocks::of(self.tid()).map_or(0, |clocks| clocks.cpu_ns)
    }

    fn stat(&self) -> Option<Stat> {
        Stat::read(&File::open(procfs::thread_folder(self.tid()).join("stat")).ok()?)
    }

    fn is_mostly_in_user_code(&self, stat: &Stat) -> bool {
        stat.own[1] <= stat.own[0] || self.known.young_ns == 0
    }

    /// The word tells that the number is not some other process's, as it may be from another namespace.
    fn may_be_sampled(&self) -> bool {
        let Known { task, process, process_word, .. } = self.known;
        self.stat().is_some_and(|stat| self.is_mostly_in_user_code(&stat))
            && remote::word(task.tid, process_word) == Some(process)
    }
}
