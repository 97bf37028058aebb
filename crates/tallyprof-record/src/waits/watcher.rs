//! The thread that looks at all of the program's threads, as often as a few percent of one CPU allow.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit};
use nix::time::ClockId;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_launch::clock_ns;
use tallyprof_launch::procfs::{self, Clocks, Status};
use tallyprof_symbolize::MapsEntry;

use super::discovery::{Discovery, Newcomer};
use super::probe::{Outcome, Probe, Settings};
use crate::event::{Event, Timed};
use crate::ids::{Pid, TaskId, Tid};
use crate::modules::files::ModuleFiles;
use crate::modules::loaded::Mapping;
use crate::options::Options;
use crate::queue::Feedback;
use crate::samples::perf::sizes::{DEFAULT_FREQUENCY, NS_PER_SECOND};
use crate::sys::scheduling;

/// Rounds are at least so many times their own cost apart.
const SPACING: u64 = 28;
const LONGEST_INTERVAL_NS: u64 = 250_000_000;
/// A thread that has been in one wait for so long is dormant. If no wait has begun for so long, all is quiet.
const CALM_NS: u64 = 100_000_000;
const QUIET_SLOWING: u64 = 3;
/// So many of the dormant threads are looked at in each round.
const DORMANT_PER_ROUND: usize = 32;
const DISCOVERY_PER_ROUND_NS: u64 = 1_000_000;

const NO_PROC: &str = "waits were not measured, since /proc does not tell the threads' times or belongs to another \
                       PID namespace; mount one for this, or give --no-waits";

enum Report {
    Event(Event),
    /// With a living thread of the process. It is empty when the process has ended.
    Code(TaskId, Vec<MapsEntry>),
}

#[derive(Default)]
struct Shared {
    has_begun: bool,
    is_over: bool,
    told: Vec<Newcomer>,
    reports: Vec<(u64, Report)>,
    cpu_ns: u64,
}

pub struct Watcher {
    shared: Arc<Mutex<Shared>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Process {
    threads: usize,
    /// The size of its code when that was last listed, and the round in which that was last read.
    code_kb: Option<[Option<u64>; 2]>,
    round: u64,
}

struct Worker {
    shared: Arc<Mutex<Shared>>,
    feedback: Arc<Feedback>,
    has_perf: bool,
    reads_commands: bool,
    most_open_threads: usize,
    discovery: Discovery,
    known: FxHashSet<Tid>,
    processes: FxHashMap<Pid, Process>,
    active: Vec<Probe>,
    dormant: VecDeque<Probe>,
    round: u64,
    /// When a thread or a wait last began.
    stirred_ns: u64,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn own_cpu_ns() -> u64 {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}

impl Watcher {
    /// Says why waits cannot be measured here, if they are wanted.
    pub fn refusal(options: &Options) -> Option<&'static str> {
        let clocks = || Clocks::read(&procfs::open(std::process::id(), "schedstat")?);
        let works = || procfs::has_our_numbers() && clocks().is_some_and(|own| own.turns > 0);
        (!options.no_waits && !works()).then_some(NO_PROC)
    }

    /// Will watch `threads`, and all that they start. `None` if waits are not wanted, or cannot be measured.
    pub fn new(
        options: &Options,
        threads: impl IntoIterator<Item = Tid>,
        has_perf: bool,
        feedback: &Arc<Feedback>,
    ) -> io::Result<Option<Watcher>> {
        if options.no_waits || Watcher::refusal(options).is_some() {
            return Ok(None);
        }
        let told = threads.into_iter().map(|tid| Newcomer {
            tid,
            born_ns: None,
            is_ours: true,
            may_be_early: false,
        });
        let shared = Arc::new(Mutex::new(Shared { told: told.collect(), ..Shared::default() }));
        let worker = Worker {
            shared: Arc::clone(&shared),
            feedback: Arc::clone(feedback),
            has_perf,
            reads_commands: options.timeline,
            // A thread takes up to three descriptors, and modules need the rest.
            most_open_threads: getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft / 12) as usize,
            discovery: Discovery::new(),
            known: FxHashSet::default(),
            processes: FxHashMap::default(),
            active: Vec::new(),
            dormant: VecDeque::new(),
            round: 0,
            stirred_ns: 0,
        };
        let period_ns = NS_PER_SECOND / options.frequency.map_or(DEFAULT_FREQUENCY, |hz| hz.get().into());
        let thread =
            std::thread::Builder::new().name("watcher".to_owned()).spawn(move || worker.run(period_ns))?;
        Ok(Some(Watcher { shared, thread: Some(thread) }))
    }

    pub fn begin(&self) {
        lock(&self.shared).has_begun = true;
        self.thread.iter().for_each(|thread| thread.thread().unpark());
    }

    /// Passes on the new threads among `events`, in case it has missed them.
    pub fn tell_of(&self, events: &[Timed]) {
        let mut new = FxHashMap::default();
        for &(time_ns, ref event) in events {
            match event {
                Event::Forked { child: task, .. } => drop(new.insert(task.tid, Some(time_ns))),
                Event::ThreadBegan { task, .. } | Event::Named { task, by_exec: true, .. } => {
                    new.entry(task.tid).or_insert((task.tid != task.pid).then_some(time_ns));
                }
                _ => {}
            }
        }
        for (_, event) in events {
            if let Event::Exited(task) = event {
                new.remove(&task.tid);
            }
        }
        let new = new.into_iter().map(|(tid, born_ns)| Newcomer {
            tid,
            born_ns,
            is_ours: true,
            may_be_early: false,
        });
        lock(&self.shared).told.extend(new);
    }

    pub fn drain(&self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        let reports = std::mem::take(&mut lock(&self.shared).reports);
        events.extend(reports.into_iter().map(|(time_ns, report)| match report {
            Report::Event(event) => (time_ns, event),
            Report::Code(TaskId { pid, tid }, regions) => {
                let mapping = |it: MapsEntry| Mapping {
                    start: it.start,
                    end: it.end,
                    file_offset: it.file_offset,
                    file: files.open_mapped(tid, &it),
                };
                (time_ns, Event::Listed { pid, mappings: regions.into_iter().map(mapping).collect() })
            }
        }));
    }

    /// Its own, since the last time.
    pub fn take_cpu_ns(&self) -> u64 {
        std::mem::take(&mut lock(&self.shared).cpu_ns)
    }

    /// Looks at every thread once more, and no more after that.
    pub fn stop(&mut self) {
        lock(&self.shared).is_over = true;
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Worker {
    fn run(mut self, period_ns: u64) {
        scheduling::wake_promptly();
        while !matches!(*lock(&self.shared), Shared { has_begun: true, .. } | Shared { is_over: true, .. }) {
            std::thread::park();
        }
        let (mut cost_ns, mut used_ns, mut random) = (0, own_cpu_ns(), fastrand::Rng::new());
        loop {
            let is_last = lock(&self.shared).is_over;
            self.discover();
            self.look_at_threads(is_last);
            let spent_ns = own_cpu_ns().saturating_sub(used_ns);
            (used_ns, cost_ns) = (used_ns + spent_ns, (7 * cost_ns + spent_ns) / 8);
            lock(&self.shared).cpu_ns += spent_ns;
            if is_last {
                return;
            }
            let slowing = if clock_ns() - self.stirred_ns > CALM_NS { QUIET_SLOWING } else { 1 };
            let interval_ns = (period_ns * slowing).max(cost_ns * SPACING).min(LONGEST_INTERVAL_NS);
            // At random, so as not to keep step with the program's own timers.
            std::thread::park_timeout(Duration::from_nanos(interval_ns / 2 + random.u64(..=interval_ns)));
        }
    }

    fn discover(&mut self) {
        let began_ns = clock_ns();
        self.round += 1;
        self.discovery.look(began_ns);
        let told = std::mem::take(&mut lock(&self.shared).told);
        told.into_iter()
            .filter(|it| !self.known.contains(&it.tid))
            .for_each(|it| self.discovery.waiting.push_front(it));
        let mut early = Vec::new();
        while let Some(newcomer) = self.discovery.waiting.pop_front() {
            if !self.known.contains(&newcomer.tid) && self.admit(newcomer).is_none() && newcomer.may_be_early
            {
                early.push(Newcomer { may_be_early: false, ..newcomer });
            }
            // Those that were there before the recording must all be seen at its start.
            if self.round > 1 && clock_ns() - began_ns > DISCOVERY_PER_ROUND_NS {
                break;
            }
        }
        self.discovery.waiting.extend(early);
    }

    /// `None` if there is no such thread.
    fn admit(&mut self, Newcomer { tid, born_ns, is_ours, .. }: Newcomer) -> Option<()> {
        let status = Status::of(tid)?;
        let (pid, parent) = (status.number("Tgid")? as Pid, status.number("PPid")? as Pid);
        if is_ours || self.processes.contains_key(if pid == tid { &parent } else { &pid }) {
            self.known.insert(tid);
            self.processes.entry(pid).or_default().threads += 1;
            let keeps_file = self.known.len() <= self.most_open_threads;
            self.active.push(Probe::new(TaskId { pid, tid }, parent, born_ns, keeps_file));
            self.stirred_ns = clock_ns();
        }
        Some(())
    }

    fn look_at_threads(&mut self, is_last: bool) {
        let are_few = self.dormant.len() <= DORMANT_PER_ROUND;
        let due = if is_last || are_few { self.dormant.len() } else { DORMANT_PER_ROUND };
        let probes = Vec::from_iter(self.active.drain(..).chain(self.dormant.drain(..due)));
        let feedback = Arc::clone(&self.feedback);
        let stops = &feedback.stops;
        let settings = Settings { has_perf: self.has_perf, reads_commands: self.reads_commands, stops };
        for mut probe in probes {
            let was_dormant = probe.blocked_ns() >= CALM_NS;
            match probe.observe(are_few || !was_dormant, settings) {
                Outcome::Unchanged => {}
                Outcome::Changed(observation) => {
                    if observation.blocked.is_some() {
                        self.stirred_ns = probe.seen_ns;
                        self.list_code(&mut probe);
                    }
                    self.report(Report::Event(Event::Observed(observation)));
                }
                Outcome::Gone => {
                    // The program's end is what has ended those that are left.
                    self.forget(
                        probe.task,
                        if is_last { clock_ns() } else { probe.seen_ns.midpoint(clock_ns()) },
                    );
                    continue;
                }
            }
            if probe.blocked_ns() < CALM_NS {
                self.active.push(probe);
            } else {
                (!are_few).then(|| probe.close_files());
                self.dormant.push_back(probe);
            }
        }
    }

    /// Without perf, nothing else tells of a static program's code, or of a library before it is sampled.
    fn list_code(&mut self, probe: &mut Probe) {
        let task = probe.task;
        let Some(process) = self.processes.get_mut(&task.pid).filter(|_| !self.has_perf) else { return };
        let is_new = std::mem::take(&mut probe.has_new_memory);
        if std::mem::replace(&mut process.round, self.round) == self.round && !is_new {
            return;
        }
        let sizes = Status::of(task.tid).map(|status| ["VmExe", "VmLib"].map(|field| status.number(field)));
        if (std::mem::replace(&mut process.code_kb, sizes) != sizes || is_new)
            && let Some(regions) =
                MapsEntry::code_in(&procfs::folder(task.tid)).ok().filter(|it| !it.is_empty())
        {
            self.report(Report::Code(task, regions));
        }
    }

    fn forget(&mut self, task: TaskId, ended_ns: u64) {
        self.known.remove(&task.tid);
        self.feedback.stops.forget(task.tid);
        let is_last = |process: &mut Process| {
            process.threads -= 1;
            process.threads == 0
        };
        if self.processes.get_mut(&task.pid).is_some_and(is_last) {
            self.processes.remove(&task.pid);
            (!self.has_perf).then(|| self.report(Report::Code(task, Vec::new())));
        }
        self.report(Report::Event(Event::Vanished { task, ended_ns }));
    }

    /// It is dated under the lock, so that the collector never gets one from before its last round.
    fn report(&self, report: Report) {
        let mut shared = lock(&self.shared);
        shared.reports.push((clock_ns(), report));
    }
}
