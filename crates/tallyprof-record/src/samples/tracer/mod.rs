//! Samples busy threads between the kernel's ticks, where there is no perf.
//!
//! A CPU timer fires only on a tick, so it sees work that keeps step with the clock at the same few
//! points. No other timer can signal a thread without interrupting its system calls. So a thread of the
//! recorder stops a running thread with `ptrace`, takes its registers and stack, and lets it go.

mod candidate;
mod stop;
mod system_call;

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tallyprof_launch::procfs;

use self::candidate::{Candidate, TracerState};
use self::stop::{SamplingPoint, Stop};
use super::thread_info::ThreadInfo;
use super::weights::Samplers;
use crate::event::Timed;
use crate::ids::Pid;
use crate::queue::Feedback;
use crate::sys::scheduling;
use crate::sys::shared::SharedMemory;

/// Successive multiples of it, past the point, are spread as evenly as can be and never repeat.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
/// The interval grows with the threads, so that stopping them and watching them take a few percent of one CPU.
const INTERVAL_PER_STOP: Duration = Duration::from_millis(1);
const INTERVAL_PER_SNAPSHOT: Duration = Duration::from_micros(250);
/// So many of the threads that seem idle are looked at in each interval.
const SWEPT: usize = 4;
/// A tracer that wakes later got its CPU when the scheduler saw fit, which is not at random for the program.
const LATE: Duration = Duration::from_micros(300);
const LAST_WAIT: Duration = Duration::from_secs(1);
const DENIED: &str = "ptrace is denied too, so time was sampled only on the kernel's ticks, which misjudge work \
                      that keeps step with the clock; allow ptrace or perf_event_open";

pub struct Tracer {
    /// The age up to which a thread is left to its timer.
    pub young_ns: u64,
    shared: Arc<Mutex<TracerState>>,
    thread: Option<JoinHandle<()>>,
}

struct Worker {
    shared: Arc<Mutex<TracerState>>,
    memory: SharedMemory,
    feedback: Arc<Feedback>,
    command: Pid,
    stops: Vec<Stop>,
    /// The record after which the sweep goes on.
    swept: u64,
}

fn lock(shared: &Mutex<TracerState>) -> MutexGuard<'_, TracerState> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Tracer {
    /// `None` if perf samples the program, or its threads cannot be found.
    pub fn start(
        samplers: Samplers,
        memory: &SharedMemory,
        command: Pid,
        feedback: &Arc<Feedback>,
    ) -> io::Result<Option<Tracer>> {
        if samplers.has_perf || !procfs::has_our_numbers() {
            return Ok(None);
        }
        let (shared, memory, feedback) = (Arc::default(), memory.another_view()?, Arc::clone(feedback));
        let worker =
            Worker { shared: Arc::clone(&shared), memory, feedback, command, stops: Vec::new(), swept: 0 };
        let run = move || worker.run(Duration::from_nanos(samplers.period_ns));
        let thread = std::thread::Builder::new().name("tracer".to_owned()).spawn(run)?;
        Ok(Some(Tracer { young_ns: samplers.young_ns(), shared, thread: Some(thread) }))
    }

    pub fn add(&self, record: u64, thread: ThreadInfo) {
        lock(&self.shared).threads.insert(record, Candidate::new(thread));
    }

    pub fn remove(&self, record: u64) {
        lock(&self.shared).threads.remove(&record);
    }

    /// The timer has fired in a thread. Returns whether that was being sampled here at the time.
    pub fn note_tick(&self, record: u64, time_ns: u64) -> bool {
        lock(&self.shared).threads.get_mut(&record).is_some_and(|thread| thread.note_tick(time_ns))
    }

    pub fn warning(&self) -> Option<&'static str> {
        lock(&self.shared).was_denied.then_some(DENIED)
    }

    pub fn take_samples(&self, events: &mut Vec<Timed>) {
        events.append(&mut lock(&self.shared).samples);
    }

    /// Lets every thread go.
    pub fn stop(&mut self) {
        lock(&self.shared).is_over = true;
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Worker {
    /// Time is divided into intervals, and each has one moment of sampling.
    fn run(mut self, period: Duration) {
        scheduling::wake_promptly();
        let (mut start, mut interval) = (Instant::now(), period);
        let mut phase = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
        while !lock(&self.shared).is_over {
            phase = (phase + GOLDEN_RATIO).fract();
            let due = start + interval.mul_f64(phase);
            self.serve_until(due);
            let load =
                self.interrupt_running_threads(SamplingPoint { interval, is_on_time: due.elapsed() < LATE });
            // Intervals that have passed meanwhile are skipped.
            start = (start + interval).max(Instant::now() - interval);
            interval = period.max((interval * 7 + load) / 8);
        }
        self.stops.iter_mut().for_each(Stop::hurry);
        let deadline = Instant::now() + LAST_WAIT;
        while !self.stops.is_empty() && Instant::now() < deadline {
            self.serve();
            std::thread::sleep(LATE);
        }
    }

    fn serve_until(&mut self, moment: Instant) {
        loop {
            self.serve();
            let left = moment.saturating_duration_since(Instant::now());
            if left.is_zero() || lock(&self.shared).is_over {
                return;
            }
            match self.stops.iter().map(Stop::age).min() {
                _ if self.stops.iter().any(Stop::is_imminent) => std::hint::spin_loop(),
                Some(age) => std::thread::sleep(left.min(age / 2)),
                None => std::thread::park_timeout(left),
            }
        }
    }

    fn serve(&mut self) {
        let Worker { shared, memory, command, feedback, .. } = self;
        self.stops.retain_mut(|stop| {
            let was_held = stop.held_ns().is_some();
            let goes_on = stop.advance(&mut lock(shared), memory, stop.tid == *command);
            if !goes_on || stop.held_ns().is_none() {
                feedback.stops.end(stop.tid, stop.held_ns().filter(|_| was_held).unwrap_or(0));
            }
            goes_on
        });
    }

    /// Returns the interval that this much work calls for.
    fn interrupt_running_threads(&mut self, moment: SamplingPoint) -> Duration {
        let (mut load, due) = (Duration::ZERO, self.due());
        for record in due {
            let mut shared = lock(&self.shared);
            let Some(thread) = shared.threads.get_mut(&record) else { continue };
            let is_stopping = self.stops.iter().any(|stop| stop.tid == thread.tid());
            if self.feedback.forbids_tracing.load(Relaxed) {
                thread.refuse();
            } else if !is_stopping && let Some(snapshot) = thread.snapshot_if_running(moment.interval) {
                self.memory.follow_growth();
                self.feedback.stops.begin(thread.tid());
                let begun = Stop::begin(record, thread, &self.memory, (moment, snapshot));
                if !matches!(begun, Ok(Some(_))) {
                    self.feedback.stops.end(thread.tid(), 0);
                }
                match begun {
                    Ok(stop) => self.stops.extend(stop),
                    Err(cause) => {
                        let is_lasting = thread.note_failure();
                        shared.was_denied |= is_lasting && cause.kind() == io::ErrorKind::PermissionDenied;
                    }
                }
                load += INTERVAL_PER_STOP;
            } else if thread.is_sampled() {
                load += INTERVAL_PER_SNAPSHOT;
            }
            drop(shared);
            self.serve();
        }
        load
    }

    /// The threads that are being sampled or have just run, and the next few of the others.
    fn due(&mut self) -> Vec<u64> {
        let threads = &lock(&self.shared).threads;
        let in_turn = threads.range(self.swept + 1..).chain(threads.range(..=self.swept));
        let mut due =
            Vec::from_iter(in_turn.filter(|(_, it)| it.is_idle()).map(|(&record, _)| record).take(SWEPT));
        self.swept = due.last().copied().unwrap_or(0);
        due.extend(threads.iter().filter(|(_, it)| it.is_busy()).map(|(&record, _)| record));
        due
    }
}
