//! One command, recorded any number of times.

mod launched;
mod narrator;
mod survivors;

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tallyprof_launch::procfs::{self, Pid};
use tallyprof_launch::{
    CommandFacts, Error, Launcher, Program, Run, Runner, Supervisor, failed_to, new_run_id,
};
use tallyprof_profile::{Fact, Profile};

use self::launched::Launched;
use self::narrator::Narrator;
use crate::analyse::memory::Memory;
use crate::analyse::{Analyser, Target};
use crate::collect::files::{ModuleFile, ModuleFiles, raise_descriptor_limit};
use crate::collect::{Collector, Inbox, STILL_RUNNING};
use crate::executable::Executable;
use crate::options::Options;
use crate::patch::{Choice, planner};
use crate::periods::{Period, Schedule};
use crate::places::Places;
use crate::queue::{Feedback, queue};
use crate::runtime::Runtime;
use crate::sampling::{self, Sampling};
use crate::sys::shared::SharedMemory;
use crate::trace::Tracer;

/// A program that was started just before the recording ended needs so long to open the runtime.
const GRACE: Duration = Duration::from_millis(200);

/// Records one command. Symbols are read once, however many runs there are.
pub struct Recorder {
    options: Options,
    executable: Executable,
    facts: CommandFacts,
    runtime: Runtime,
    launcher: Launcher,
    files: ModuleFiles,
    choice: Arc<Choice>,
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
    pub pid: u32,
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
        let program = Program::find(command)?;
        let executable = Executable::open(&program.path);
        let runtime = Runtime::new().map_err(failed_to("set up the runtime"))?;
        Ok(Recorder {
            launcher: Launcher::new(program, executable.preload(&runtime))?,
            files: ModuleFiles::new(&runtime.path, &executable.path, options.debug_folders.clone()),
            facts: CommandFacts::new(command, &options.labels),
            choice: Arc::new(Choice::new(&options)),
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
        let (memory, places) = (self.new_shared_memory(schedule)?, Places::default());
        let planner = self.start_planner(&memory, places.clone())?;
        let accesses = Memory::new(memory.another_view().map_err(failed_to("set up shared memory"))?, places);
        let (pid, (sender, events)) = (self.launcher.fork()?, queue());
        let (feedback, has_runtime) =
            (Arc::clone(&sender.feedback), self.executable.why_no_runtime().is_none());
        let stretch = sampling::stretch(id.0, is_repeat);
        let (sampling, perf) = Sampling::start(&self.options, stretch, pid, has_runtime, memory.header())?;
        let tracer = start_tracer(&sampling, &memory, pid, &feedback).map_err(failed_to("start a thread"))?;
        let inbox = Inbox::new(memory, planner, tracer).map_err(failed_to("set up shared memory"))?;
        let Recorder { options, executable, facts, runtime, launcher, files, choice, .. } = self;
        let collector = Collector::new(Some(inbox), perf, files, sender);
        let target = Target { pid, patches_entries: choice.is_wanted, samplers: sampling.samplers, feedback };
        let mut narrator = Narrator { executable, options, choice, facts, warnings, sampling, id };
        let mut launched = Launched::new(launcher, pid, supervisor, &runtime.path);

        let each = |analysis, cut| deliver(narrator.finish(analysis, cut, false));
        let analyser = (Analyser::new(target, Some(accesses)), events);
        let (mut analysis, cut) = schedule.follow(&mut launched, collector, analyser, each)?;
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
        Ok(Outcome { period: narrator.finish(analysis, cut, true), status, pid })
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
        std::mem::replace(&mut self.has_run, true)
    }

    fn new_shared_memory(&mut self, schedule: Schedule) -> Result<SharedMemory, Error> {
        let memory = self.runtime.new_shared_memory().map_err(failed_to("set up shared memory"))?;
        memory.header().reads_live_accesses.store((schedule != Schedule::default()).into(), Relaxed);
        memory.header().hides_filters.store(self.hides_filters.into(), Relaxed);
        memory.header().patches_entries.store(self.choice.is_wanted.into(), Relaxed);
        Ok(memory)
    }

    fn start_planner(
        &mut self,
        memory: &SharedMemory,
        places: Places,
    ) -> Result<mpsc::Sender<planner::Request>, Error> {
        let is_dynamic = |file: &Arc<ModuleFile>| file.binary().is_ok_and(|it| it.interpreter().is_some());
        // Before the clock starts, so that the first run is like the others.
        if let Some(file) = self.files.open_present(&self.executable.path).filter(is_dynamic) {
            planner::plan_of(&file, self.choice.includes(&file, &file.path, true));
        }
        let (planner, requests) = mpsc::channel();
        let view = memory.another_view().map_err(failed_to("set up shared memory"))?;
        let (image, choice) = (
            self.runtime.image.try_clone().map_err(failed_to("set up the runtime"))?,
            Arc::clone(&self.choice),
        );
        let thread = std::thread::Builder::new().name("planner".to_owned());
        thread
            .spawn(move || planner::serve(requests, (view, image), &choice, &places))
            .map_err(failed_to("start a thread"))?;
        Ok(planner)
    }
}

/// With the age up to which a thread is left to the timer. `None` if perf samples the program.
fn start_tracer(
    sampling: &Sampling,
    memory: &SharedMemory,
    command: Pid,
    feedback: &Arc<Feedback>,
) -> std::io::Result<Option<(Tracer, u64)>> {
    let (samplers, period) = (sampling.samplers, Duration::from_nanos(sampling.samplers.period_ns));
    let start = || {
        Ok((
            Tracer::start(memory.another_view()?, command, period, Arc::clone(feedback))?,
            samplers.young_ns(),
        ))
    };
    (!samplers.has_perf && procfs::has_our_numbers()).then(start).transpose()
}
