//! One command, recorded any number of times.

mod describer;
mod launched;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tallyprof_launch::procfs::Pid;
use tallyprof_launch::{
    CommandFacts, Error, Launcher, Program, Run, Runner, Supervisor, failed_to, new_run_id,
};
use tallyprof_profile::{Fact, Profile};

use self::describer::Describer;
use self::launched::Launched;
use crate::accesses::AccessCounts;
use crate::accesses::locations::Locations;
use crate::analyser::{Analyser, Target};
use crate::collector::{Collector, RuntimeReader};
use crate::counts::patching::PatchSelection;
use crate::cpu;
use crate::executable::Executable;
use crate::machine::MachineTime;
use crate::modules::files::{ModuleFile, ModuleFiles, raise_descriptor_limit};
use crate::options::Options;
use crate::period::Period;
use crate::queries;
use crate::queue::queue;
use crate::runtime::image::Runtime;
use crate::runtime::injection;
use crate::runtime::warnings::STILL_RUNNING;
use crate::samples::setup::{self, Sampling};
use crate::samples::tracer::Tracer;
use crate::schedule::Schedule;
use crate::sys::shared::SharedMemory;
use crate::waits::Watcher;

/// A program that was started just before the recording ended needs so long to open the runtime.
const GRACE: Duration = Duration::from_millis(200);

const NO_BLOCKS: &str = "--instructions, --within and --accesses work only on x86-64; use --emulate, which counts \
                         instructions and accesses on any CPU, or --calls";

/// The program is likely to have the same.
fn own_c_library() -> Option<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    maps.lines()
        .filter_map(|line| Some(&line[line.find('/')?..]))
        .find(|it| it.ends_with("/libc.so.6"))
        .map(PathBuf::from)
}

/// Records one command. Symbols are read once, however many runs there are.
pub struct Recorder {
    options: Options,
    executable: Executable,
    facts: CommandFacts,
    runtime: Runtime,
    launcher: Launcher,
    files: ModuleFiles,
    selection: Arc<PatchSelection>,
    has_run: bool,
    hides_filters: bool,
}

/// How a recording by a [`Schedule`] ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Its last period, or its only one.
    pub period: Period,
    /// `None` if the program was left running.
    pub status: Option<ExitStatus>,
    /// The program's process.
    pub pid: Pid,
}

impl Runner<Profile> for Recorder {
    fn run(&mut self, supervisor: &mut Supervisor, warnings: &[&'static str]) -> Result<Run<Profile>, Error> {
        let Outcome { period, status, .. } = self.record(supervisor, Schedule::default(), warnings, drop)?;
        Ok(Run { output: period.profile, status: status.expect("only a duration leaves a program running") })
    }
}

impl Recorder {
    /// Prepares to record `command`, a program and its arguments. Call it before making the [`Supervisor`].
    ///
    /// # Errors
    /// If there is no such program, or the system refuses.
    pub fn new(command: &[OsString], options: Options) -> Result<Recorder, Error> {
        if !cpu::COUNTS_BLOCKS && (options.instructions || options.accesses || !options.within.is_empty()) {
            return Err(Error::Unavailable(NO_BLOCKS.to_owned()));
        }
        let mut program = Program::find(command)?;
        let executable = Executable::open(&program.path);
        let runtime = Runtime::new().map_err(failed_to("set up the runtime"))?;
        let selection =
            Arc::new(PatchSelection::new(&options, &executable.path, executable.is_instrumented()));
        program.has_fixed_addresses = selection.counts_blocks;
        Ok(Recorder {
            launcher: Launcher::new(program, executable.preload(&runtime))?,
            files: ModuleFiles::new(&runtime.path, &executable.path, options.debug_folders.clone()),
            facts: CommandFacts::new(command, &options.labels),
            selection,
            has_run: false,
            hides_filters: false,
            options,
            executable,
            runtime,
        })
    }

    /// Runs the command, and records it as `schedule` says. Each period is handed to `deliver` as it
    /// ends, on another thread, but for the last, which is returned. `warnings` are stored with each.
    ///
    /// # Errors
    /// If it cannot be started. A program that starts and then fails is no error.
    pub fn record(
        &mut self,
        supervisor: &mut Supervisor,
        schedule: Schedule,
        warnings: &[&'static str],
        mut deliver: impl FnMut(Period) + Send,
    ) -> Result<Outcome, Error> {
        let (id, is_repeat) = (new_run_id()?, self.begin_run());
        let (memory, locations) = (self.new_shared_memory()?, Locations::default());
        let (sender, events) = queue();
        let feedback = Arc::clone(&sender.feedback);
        let queries = queries::serve(
            &memory,
            &self.runtime,
            Arc::clone(&self.selection),
            Some(locations.clone()),
            &feedback.stops,
        )
        .map_err(failed_to("start a thread"))?;
        let accesses =
            AccessCounts::new(memory.another_view().map_err(failed_to("set up shared memory"))?, locations);
        let pid = self.launcher.fork()?;
        let is_denied = self.executable.needs_injection
            && injection::begin(pid, &self.runtime.path, &memory, &feedback.stops).is_err();
        let has_runtime = self.executable.why_no_runtime().is_none() && !is_denied;
        let rate_factor = setup::rate_factor(id.0, is_repeat);
        let (sampling, perf) =
            Sampling::start(&self.options, rate_factor, pid, has_runtime, memory.header())?;
        let tracer =
            Tracer::start(sampling.samplers, &memory, pid, &feedback).map_err(failed_to("start a thread"))?;
        let mut reader =
            RuntimeReader::new(memory, queries, tracer).map_err(failed_to("set up shared memory"))?;
        let (samplers, has_timeline) = (sampling.samplers, self.options.timeline);
        has_timeline.then(|| reader.logs.sequencer.keep_occurrences());
        let watcher = Watcher::new(&self.options, [pid], samplers.has_perf, &feedback)
            .map_err(failed_to("start a thread"))?;
        let has_waits = watcher.is_some();
        let warnings = &Vec::from_iter(warnings.iter().copied().chain(Watcher::refusal(&self.options)));
        let Recorder { executable, facts, runtime, launcher, files, selection, .. } = self;
        let collector = Collector::new(Some(reader), perf, watcher, files, sender);
        let target = Target {
            pid,
            selection: Some(Arc::clone(selection)),
            samplers,
            has_waits,
            has_timeline,
            feedback,
        };
        let mut describer = Describer { executable, selection, facts, warnings, sampling, id, is_denied };
        let mut launched = Launched::new(launcher, pid, supervisor, &runtime.path);

        let each = |analysis, end| deliver(describer.finish(analysis, end, false));
        let analyser = (Analyser::new(target, Some(accesses)), events);
        let machine = (schedule == Schedule::default()).then(MachineTime::now).flatten();
        let (mut analysis, end) = schedule.follow(&mut launched, collector, analyser, each)?;
        machine.and_then(|before| before.account(&mut analysis.run));
        let (status, left_children) = (launched.exit.map(|exit| exit.status), launched.left_children);
        launcher.start()?;
        if let Some(failure) = status.and_then(|status| supervisor.failure(status)) {
            analysis.run.fact(Fact::Failure, &failure);
        }
        if left_children {
            analysis.run.fact(Fact::Warning, STILL_RUNNING);
        }
        if left_children || status.is_none() {
            std::thread::sleep(GRACE);
        }
        Ok(Outcome { period: describer.finish(analysis, end, true), status, pid })
    }

    /// Waits for the program that the last recording left running, and passes signals on to it.
    ///
    /// # Errors
    /// If there is none, or the system refuses.
    pub fn await_program(&self, supervisor: &mut Supervisor) -> Result<ExitStatus, Error> {
        let reap = || self.launcher.try_wait();
        // Its SIGCHLD may have been read already.
        let exit = reap().map_err(failed_to("wait for the program"))?;
        Ok(exit.map_or_else(|| supervisor.wait(&self.launcher, None, reap), Ok)?.status)
    }

    /// Returns whether there has been a run before.
    fn begin_run(&mut self) -> bool {
        // Not in `new`: a launcher that is made after that would inherit the limit, and the memory.
        if !self.has_run {
            raise_descriptor_limit();
            self.hides_filters = self.executable.hides_filters();
        }
        let is_dynamic = |file: &ModuleFile| file.binary().is_ok_and(|it| it.interpreter().is_some());
        let is_planned = |file: &Arc<ModuleFile>| self.executable.needs_injection || is_dynamic(file);
        let has_glibc = |file: &ModuleFile| {
            file.binary().is_ok_and(|it| it.interpreter().is_some_and(|it| it.contains("ld-linux")))
        };
        // Before the clock starts, so that the first run is like the others.
        if let Some(file) = self.files.open_present(&self.executable.path).filter(is_planned) {
            let likely = (self.selection.counts_blocks && has_glibc(&file))
                .then(own_c_library)
                .flatten()
                .and_then(|it| self.files.open_present(&it));
            self.selection.plan_ahead(&file, likely.as_deref());
        }
        std::mem::replace(&mut self.has_run, true)
    }

    fn new_shared_memory(&mut self) -> Result<SharedMemory, Error> {
        let memory = self.runtime.new_shared_memory().map_err(failed_to("set up shared memory"))?;
        memory.header().has_probes.store(self.options.accesses.into(), Relaxed);
        memory.header().hides_filters.store(self.hides_filters.into(), Relaxed);
        memory
            .header()
            .patches_entries
            .store((self.selection.is_wanted || self.options.heap).into(), Relaxed);
        memory.header().tracks_heap.store(self.options.heap.into(), Relaxed);
        let array_bytes = self.selection.numbers.array_bytes().into();
        memory.header().counter_bytes.store(array_bytes, Relaxed);
        memory.header().counts_within.store((!self.selection.within.is_empty()).into(), Relaxed);
        if let Some(spare) = self.selection.counts_blocks.then(|| memory.reserve(array_bytes)).flatten() {
            memory.header().spare_counters.store(spare, Relaxed);
        }
        Ok(memory)
    }
}
