//! Samples a process that is running already. Nothing is put into it, and it is never stopped.

mod access;

use std::fs::File;
use std::sync::Arc;
use std::time::Instant;

use rustc_hash::FxHashSet;
use tallyprof_launch::procfs::{self, Stat};
use tallyprof_launch::{CommandFacts, Error, ProcessTree, Supervisor, clock_ns, failed_to, new_run_id};
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{Fact, RunId};
use tallyprof_symbolize::MapsEntry;

use self::access::{code_of, examine, perf_refusal, refusal};
use crate::analyser::{Analyser, Analysis, Target};
use crate::collector::Collector;
use crate::event::Event;
use crate::executable::Executable;
use crate::ids::{Pid, TaskId, Tid};
use crate::modules::files::{ModuleFiles, raise_descriptor_limit};
use crate::modules::loaded::Mapping;
use crate::options::{Options, Sampler};
use crate::period::{Period, PeriodEnd, PeriodUsage};
use crate::queue::queue;
use crate::samples::perf::{PerfScope, PerfSource, PerfTarget};
use crate::samples::setup::{self, Sampling};
use crate::schedule::{Profiled, Schedule, WaitEnd};
use crate::waits::Watcher;

/// A thread inherits the sampler from the one that starts it. So only those that were started by a
/// thread not yet reached need another pass, but a busy process always has new ones.
const MOST_PASSES: usize = 8;

const USER_ONLY: &str = "time in the kernel is under [kernel] and not its callers, since perf_event_open may not see it; \
                         record as root, set kernel.perf_event_paranoid to 1, or start the program under tallyprof";
const DESCENDANTS_DENIED: &str = "some of the process's descendants belong to another user, or forbid being \
                                  inspected, and are not sampled; record as root";
const NO_MARKERS: &str = "the program's markers and counts of accesses are not recorded with -p; start it under \
                          tallyprof, with --duration or --every";

/// A running process that is being sampled, with all its threads and descendants.
pub struct Attachment {
    process: Attached,
    facts: CommandFacts,
    perf: PerfSource,
    files: ModuleFiles,
    warnings: Vec<&'static str>,
    options: Options,
    id: RunId,
}

struct Attached {
    pid: Pid,
    /// Unlike the ID, it never comes to mean another process.
    stat: File,
    tree: ProcessTree,
    supervisor: Supervisor,
    accounted_ns: u64,
}

impl Attachment {
    /// Prepares to sample process `pid`.
    ///
    /// Call it before starting any thread. It blocks, for good, the signals that would end this
    /// process. They end the recording instead, and are not passed on.
    ///
    /// # Errors
    /// If there is no such process, the system refuses, or `options` need a runtime in the process.
    pub fn new(pid: u32, options: Options) -> Result<Attachment, Error> {
        let counts = options.calls
            || options.instructions
            || options.heap
            || options.calls_in.len() + options.within.len() > 0;
        if options.sampler == Sampler::Timer || counts {
            let reason = "the timer and exact counting must be in a program from its start; \
                          start it under `tallyprof record`, with --duration or --every";
            return Err(refusal(pid, reason));
        }
        let ((stat, thread), id) = (examine(pid)?, new_run_id()?);
        let supervisor = Supervisor::new()?;
        raise_descriptor_limit();
        let perf = PerfSource::open(PerfTarget::Running(pid), &options, setup::rate_factor(id.0, false));
        let program = Executable::open(&procfs::folder(thread).join("exe"));
        let has_unseen = program.has_markers() || program.is_instrumented();
        let mut attachment = Attachment {
            process: Attached { pid, stat, tree: ProcessTree::of(pid), supervisor, accounted_ns: 0 },
            facts: CommandFacts::new(&procfs::arguments(thread), &options.labels),
            perf: perf.map_err(|cause| perf_refusal(pid, &cause))?,
            files: ModuleFiles::new("".as_ref(), &program.path, options.debug_folders.clone()),
            warnings: Vec::from_iter(
                has_unseen.then_some(NO_MARKERS).into_iter().chain(Watcher::refusal(&options)),
            ),
            options,
            id,
        };
        attachment.warnings.extend((attachment.perf.scope == PerfScope::UserOnly).then_some(USER_ONLY));
        attachment.follow_threads()?;
        Ok(attachment)
    }

    fn follow_threads(&mut self) -> Result<(), Error> {
        let (Attached { pid: root, tree, .. }, mut reached) =
            (&mut self.process, FxHashSet::<Tid>::default());
        for _ in 0..MOST_PASSES {
            tree.read();
            let tasks =
                tree.members().flat_map(|pid| procfs::threads(pid).map(move |tid| TaskId { pid, tid }));
            let new = Vec::from_iter(tasks.filter(|task| reached.insert(task.tid)));
            if new.is_empty() {
                break;
            }
            for task in new {
                let Err(cause) = self.perf.follow(task.tid) else { continue };
                match cause.raw_os_error() {
                    Some(libc::ESRCH) => {}
                    Some(libc::EACCES | libc::EPERM) if task.pid != *root => {
                        self.warnings.push(DESCENDANTS_DENIED)
                    }
                    _ => return Err(perf_refusal(*root, &cause)),
                }
            }
        }
        Ok(())
    }

    /// What perf would have said, had it followed the processes from their start.
    fn history(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        for pid in self.process.tree.members() {
            let Ok(Some((thread, code))) = code_of(pid) else { continue };
            let first = TaskId { pid, tid: pid };
            events.push(Event::Named { task: first, name: procfs::name(pid), by_exec: true });
            for task in procfs::threads(pid).filter(|&tid| tid != pid).map(|tid| TaskId { pid, tid }) {
                events.push(Event::Forked { child: task, parent: first, time_ns: 0 });
                events.push(Event::Named { task, name: procfs::name(task.tid), by_exec: false });
            }
            for region in code {
                let (file, MapsEntry { start, end, file_offset, .. }) =
                    (self.files.open_mapped(thread, &region), region);
                events.push(Event::Mapped { pid, mapping: Mapping { start, end, file_offset, file } });
            }
        }
        events
    }

    /// Records until the process ends, `schedule` says so, or a signal such as Ctrl-C's arrives. Each
    /// period is handed to `deliver` as it ends, on another thread, but for the last, which is returned.
    /// `announce` is called once all that the process does is being recorded.
    ///
    /// # Errors
    /// If the system refuses.
    pub fn record(
        mut self,
        schedule: Schedule,
        announce: impl FnOnce(),
        mut deliver: impl FnMut(Period) + Send,
    ) -> Result<Period, Error> {
        // Once to open the files, which takes time, and again for what has changed meanwhile.
        self.history();
        self.perf.discard();
        self.process.tree.read();
        self.process.accounted_ns = self.perf.counted_ns().unwrap_or(0);
        let history = self.history();
        let Attachment { mut process, facts, perf, mut files, warnings, options, id } = self;
        let sampling = Sampling::by_perf_alone(&perf);
        let (mut sender, events) = queue();
        let (samplers, feedback) = (sampling.samplers, Arc::clone(&sender.feedback));
        let threads = process.tree.members().flat_map(procfs::threads);
        let watcher =
            Watcher::new(&options, threads, true, &feedback).map_err(failed_to("start a thread"))?;
        let (has_waits, has_timeline, now_ns) = (watcher.is_some(), options.timeline, clock_ns());
        let target =
            Target { pid: process.pid, selection: None, samplers, has_waits, has_timeline, feedback };
        sender.send(history.into_iter().map(|event| (now_ns, event)).collect());
        announce();
        let finish = |mut analysis: Analysis, end: PeriodEnd| {
            analysis.run.measured(&CPU);
            sampling.describe(&mut analysis.run);
            facts.add_to(&mut analysis.run, end.started);
            warnings.iter().for_each(|text| analysis.run.fact(Fact::Warning, text));
            end.into_period(analysis.run, &analysis.files, id)
        };
        let collector = Collector::new(None, Some(perf), watcher, &mut files, sender);
        let each = |analysis, end| deliver(finish(analysis, end));
        let (analysis, end) =
            schedule.follow(&mut process, collector, (Analyser::new(target, None), events), each)?;
        Ok(finish(analysis, end))
    }
}

impl Profiled for Attached {
    fn begin(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn wait(&mut self, collector: &mut Collector<'_>, deadline: Option<Instant>) -> Result<WaitEnd, Error> {
        let has_ended = || Ok(Stat::read(&self.stat).is_none_or(|stat| stat.has_ended).then_some(()));
        Ok(match self.supervisor.wait_until(deadline, None, Some(collector), has_ended)? {
            Some(()) => WaitEnd::ProgramEnded,
            None if self.supervisor.interruption().is_some() => WaitEnd::Interruption,
            None => WaitEnd::Deadline,
        })
    }

    /// The kernel's peak memory may date from before the recording, so there is none.
    fn used(&mut self, collector: &Collector<'_>) -> PeriodUsage {
        let used = PeriodUsage::of(self.tree.read(), None);
        if let Some(cpu_ns) = used.cpu_ns {
            self.accounted_ns += cpu_ns;
            return used;
        }
        // Its parent has taken its account. Perf still knows the sum.
        let counted_ns = collector.perf.as_ref().and_then(PerfSource::counted_ns);
        PeriodUsage { cpu_ns: counted_ns.map(|ns| ns.saturating_sub(self.accounted_ns)), ..used }
    }
}
