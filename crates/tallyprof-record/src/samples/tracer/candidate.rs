//! Watches threads, and decides which are sampled by stopping them.
//!
//! The others are left to the timer: young ones, of which there may be very many, and those that were
//! found in a call that a stop disturbs.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::time::{Duration, Instant};

use tallyprof_launch::clock_ns;
use tallyprof_launch::procfs::{Clocks, Stat, open};

use crate::event::Timed;
use crate::ids::Tid;
use crate::remote;
use crate::samples::thread_info::ThreadInfo;

/// After so long without running, a thread is no longer watched in every interval.
const IDLE: Duration = Duration::from_secs(1);
const MOST_FAILURES: u32 = 3;

/// What the tracer shares with the collector.
#[derive(Default)]
pub struct TracerState {
    /// By the offset of their records, which stay theirs for as long as they are in here.
    pub threads: BTreeMap<u64, Candidate>,
    pub samples: Vec<Timed>,
    pub is_over: bool,
    pub was_denied: bool,
}

/// `Timed` has the thread's CPU time when it was last looked at, and whether it has run since.
enum Mode {
    Timed { cpu_ns: u64, has_run: bool },
    Sampled { last_run: Instant },
    Refused,
}

pub struct Candidate {
    pub info: ThreadInfo,
    mode: Mode,
    /// When it was last in `Mode::Sampled`. Its ticks are read a while after they came.
    sampled_ns: Range<u64>,
    failures: u32,
    is_recognised: bool,
    /// A bit for each of its last stops that was fair, and in its own code.
    plain_stops: u16,
}

impl Candidate {
    pub fn new(info: ThreadInfo) -> Candidate {
        let mode = Mode::Timed { cpu_ns: 0, has_run: info.young_ns == 0 };
        Candidate { info, mode, sampled_ns: 0..0, failures: 0, is_recognised: false, plain_stops: 0 }
    }

    pub fn tid(&self) -> Tid {
        self.info.task.tid
    }

    pub fn is_sampled(&self) -> bool {
        matches!(self.mode, Mode::Sampled { .. })
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.mode, Mode::Sampled { .. } | Mode::Timed { has_run: true, .. })
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.mode, Mode::Timed { has_run: false, .. })
    }

    /// Returns whether the thread was being sampled at the time of the tick.
    pub fn note_tick(&mut self, time_ns: u64) -> bool {
        if let Mode::Timed { has_run, .. } = &mut self.mode {
            *has_run = true;
        }
        self.sampled_ns.contains(&time_ns)
    }

    fn leave_to_timer(&mut self, mode: Mode) {
        self.sampled_ns.end = self.sampled_ns.end.min(clock_ns());
        self.mode = mode;
    }

    /// Returns whether it is given up. A thread that is ending cannot be attached to either, but only once or twice.
    pub fn note_failure(&mut self) -> bool {
        self.failures += 1;
        if self.failures == MOST_FAILURES {
            self.refuse();
        }
        self.failures == MOST_FAILURES
    }

    pub fn refuse(&mut self) {
        self.leave_to_timer(Mode::Refused);
    }

    /// Returns whether the timer has little to add.
    pub fn note_stop(&mut self, is_plain: bool) -> bool {
        self.plain_stops = self.plain_stops << 1 | u16::from(is_plain);
        self.plain_stops.count_zeros() <= 1
    }

    /// `None` unless the thread is running, and to be sampled. The next moment of sampling is about `interval` away.
    pub fn snapshot_if_running(&mut self, interval: Duration) -> Option<Snapshot> {
        if let Mode::Timed { cpu_ns: before, .. } = self.mode {
            let (now, ThreadInfo { young_ns, start_ns, .. }) = (self.cpu_ns(), self.info);
            self.mode = Mode::Timed { cpu_ns: now, has_run: false };
            if (now > before || young_ns == 0) && now.saturating_sub(start_ns) >= young_ns {
                self.mode = Mode::Sampled { last_run: Instant::now() };
                // A stop stands for the time on both its sides, so the timer goes on until halfway to the first.
                self.sampled_ns = clock_ns() + interval.as_nanos() as u64 / 2..u64::MAX;
                (young_ns == 0).then_some(())?;
            }
        }
        let Mode::Sampled { last_run } = self.mode else { return None };
        let snapshot = Snapshot::at(self.tid());
        if snapshot.as_ref().is_some_and(|snapshot| snapshot.is_running) {
            self.mode = Mode::Sampled { last_run: Instant::now() };
        } else if snapshot.is_none() || last_run.elapsed() > IDLE {
            self.leave_to_timer(Mode::Timed { cpu_ns: self.cpu_ns(), has_run: false });
        }
        snapshot.filter(|snapshot| snapshot.is_running)
    }

    fn cpu_ns(&self) -> u64 {
        open(self.tid(), "schedstat").and_then(|file| Clocks::read(&file)).map_or(0, |clocks| clocks.cpu_ns)
    }

    /// The word tells that the number is not some other process's, as it may be from another namespace.
    pub fn is_recognised(&mut self) -> bool {
        let ThreadInfo { task, process, process_word, .. } = self.info;
        self.is_recognised = self.is_recognised || remote::word(task.tid, process_word) == Some(process);
        self.is_recognised
    }
}

/// The state of a thread just before it is stopped, with the files open that are needed while it is.
pub struct Snapshot {
    pub is_running: bool,
    /// Whether the tracer has taken its CPU.
    pub is_on_our_cpu: bool,
    pub clocks: Clocks,
    pub memory: remote::RemoteMemory,
    schedule: File,
}

impl Snapshot {
    /// The state is read last: a delay before the stop would miss the start of each burst of work.
    pub fn at(tid: Tid) -> Option<Snapshot> {
        let (memory, schedule, state) =
            (remote::RemoteMemory::of(tid), open(tid, "schedstat")?, open(tid, "stat")?);
        let (clocks, Stat { state, cpu, .. }) = (Clocks::read(&schedule)?, Stat::read(&state)?);
        let is_on_our_cpu = cpu == nix::sched::sched_getcpu().ok().map(|cpu| cpu as u64);
        Some(Snapshot { is_running: state == b'R', is_on_our_cpu, clocks, memory, schedule })
    }

    pub fn clocks_now(&self) -> Option<Clocks> {
        Clocks::read(&self.schedule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::TaskId;

    /// The calling thread, whose age counts from `start_ns`.
    fn own_thread(start_ns: u64) -> Candidate {
        let task = TaskId { pid: std::process::id(), tid: nix::unistd::gettid().as_raw() as Tid };
        let info = ThreadInfo { task, process: 1, process_word: 0, stack: [0; 2], young_ns: 1, start_ns };
        let thread = Candidate::new(info);
        while thread.cpu_ns() == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
        thread
    }

    #[test]
    fn a_tick_is_judged_by_when_it_came_and_not_by_when_it_is_read() {
        let (mut thread, before_ns) = (own_thread(0), clock_ns());
        thread.snapshot_if_running(Duration::ZERO);
        let during_ns = clock_ns();
        assert_eq!([before_ns, during_ns].map(|it| thread.note_tick(it)), [false, true]);
        thread.refuse();
        assert_eq!([before_ns, during_ns, clock_ns()].map(|it| thread.note_tick(it)), [false, true, false]);
    }

    #[test]
    fn the_time_before_the_runtime_began_does_not_end_a_threads_youth() {
        let is_sampled = |start_ns| {
            let mut thread = own_thread(start_ns);
            thread.snapshot_if_running(Duration::ZERO);
            thread.is_sampled()
        };
        assert_eq!([0, u64::MAX].map(is_sampled), [true, false]);
    }
}
