//! One command, recorded any number of times.

mod launched;
mod narrator;
mod survivors;

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tallyprof_profile::{Fact, Profile};

use self::launched::Launched;
use self::narrator::Narrator;
use crate::analyse::memory::Memory;
use crate::analyse::{Analyser, Target};
use crate::collect::files::{ModuleFile, ModuleFiles, raise_descriptor_limit};
use crate::collect::{Collector, Inbox, STILL_RUNNING};
use crate::describe;
use crate::patch::{Choice, planner};
use crate::periods::{Period, Schedule};
use crate::places::Places;
use crate::program::Program;
use crate::queue::{Feedback, queue};
use crate::runtime::Runtime;
use crate::sampling::{self, Sampling};
use crate::supervise::Supervisor;
use crate::sys::launcher::{Child, Launcher};
use crate::sys::shared::SharedMemory;
use crate::trace::Tracer;
use crate::{Error, Options, failed_to};

/// A program that was started just before the recording ended needs so long to open the runtime.
const GRACE: Duration = Duration::from_millis(200);

/// Records one command. Symbols are read once, however many runs there are.
pub struct Recorder {
    options: Options,
    program: Program,
    runtime: Runtime,
    launcher: Launcher,
    supervisor: Supervisor,
    files: ModuleFiles,
    choice: Arc<Choice>,
    warnings: Vec<String>,
    has_run: bool,
    hides_filters: bool,
    left_running: Option<Child>,
}

/// One run of the command.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run {
    /// What it did, however it ended.
    pub profile: Profile,
    /// How it ended.
    pub status: ExitStatus,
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

impl Recorder {
    /// Prepares to record `command`, a program and its arguments.
    ///
    /// Call it before starting any thread. It blocks, for good, the signals that would end this
    /// process; during a run they are passed on to the program. See [`Recorder::interruption`].
    ///
    /// # Errors
    /// If there is no such program, or the system refuses.
    pub fn new(command: &[OsString], options: Options) -> Result<Recorder, Error> {
        Recorder::take_over(Recorder::prepare(command)?, options)
    }

    /// Prepares to record two commands, which may then be run in any order. A second call of
    /// [`Recorder::new`] will not do: its program would inherit the blocked signals.
    ///
    /// A signal reaches only one of the two, so ask both for their [`Recorder::interruption`].
    ///
    /// # Errors
    /// As [`Recorder::new`].
    pub fn pair(commands: [&[OsString]; 2], options: Options) -> Result<[Recorder; 2], Error> {
        let [first, second] = [Recorder::prepare(commands[0])?, Recorder::prepare(commands[1])?];
        Ok([Recorder::take_over(first, options.clone())?, Recorder::take_over(second, options)?])
    }

    /// The steps that need this process's signals and limits as they were inherited.
    fn prepare(command: &[OsString]) -> Result<(Program, Runtime, Launcher), Error> {
        let program = Program::find(command)?;
        let runtime = Runtime::new().map_err(failed_to("set up the runtime"))?;
        let invocation = program.invocation(&runtime).map_err(failed_to("pass the command on"))?;
        let launcher = Launcher::new(&invocation).map_err(failed_to("start a process"))?;
        Ok((program, runtime, launcher))
    }

    fn take_over(prepared: (Program, Runtime, Launcher), options: Options) -> Result<Recorder, Error> {
        let (program, runtime, launcher) = prepared;
        let supervisor = Supervisor::new().map_err(failed_to("watch for signals"))?;
        raise_descriptor_limit();
        let files = ModuleFiles::new(&runtime.path(), &program.path, options.debug_folders.clone());
        let choice = Arc::new(Choice::new(&options));
        Ok(Recorder {
            hides_filters: program.hides_filters(),
            options,
            program,
            runtime,
            launcher,
            supervisor,
            files,
            choice,
            warnings: Vec::new(),
            has_run: false,
            left_running: None,
        })
    }

    /// The number of the signal, such as Ctrl-C's, that has asked for recording to stop.
    pub fn interruption(&mut self) -> Option<i32> {
        self.supervisor.interruption()
    }

    /// Stores a doubt with the next run.
    pub fn warn(&mut self, text: &str) {
        self.warnings.push(text.to_owned());
    }

    /// Runs the command to its end.
    ///
    /// # Errors
    /// If it cannot be started. A program that starts and then fails is no error.
    pub fn run(&mut self) -> Result<Run, Error> {
        let Outcome { period, status, .. } = self.record(Schedule::default(), drop)?;
        Ok(Run { profile: period.profile, status: status.expect("only a duration leaves a program running") })
    }

    /// Runs the command, and records it as `schedule` says. Each period is handed to `deliver` as it
    /// ends, on another thread, but for the last, which is returned.
    ///
    /// # Errors
    /// As [`Recorder::run`].
    pub fn record(
        &mut self,
        schedule: Schedule,
        mut deliver: impl FnMut(Period) + Send,
    ) -> Result<Outcome, Error> {
        let id = describe::new_run_id()?;
        let memory = self.runtime.new_shared_memory().map_err(failed_to("set up shared memory"))?;
        memory.header().reads_live_accesses.store((schedule != Schedule::default()).into(), Relaxed);
        memory.header().hides_filters.store(self.hides_filters.into(), Relaxed);
        let stretch = sampling::stretch(id.0, std::mem::replace(&mut self.has_run, true));
        let places = Places::default();
        let planner = self.start_planner(&memory, places.clone())?;
        let accesses = Memory::new(memory.another_view().map_err(failed_to("set up shared memory"))?, places);
        let child = self.launcher.new_child().map_err(failed_to("start a process"))?;
        let (pid, (sender, events)) = (child.pid.as_raw() as u32, queue());
        let (feedback, has_runtime) = (Arc::clone(&sender.feedback), self.program.why_no_runtime().is_none());
        let started = Sampling::start(&self.options, stretch, child.pid, has_runtime, memory.header())
            .and_then(|sampling| {
                let tracer = start_tracer(&sampling.0, &memory, pid, &feedback)
                    .map_err(failed_to("start a thread"))?;
                Ok((
                    sampling,
                    Inbox::new(memory, planner, tracer).map_err(failed_to("set up shared memory"))?,
                ))
            });
        let ((sampling, perf), inbox) = match started {
            Ok(started) => started,
            Err(error) => {
                child.dismiss();
                return Err(error);
            }
        };
        let collector = Collector::new(Some(inbox), perf, &mut self.files, sender);
        let target =
            Target { pid, patches_entries: self.choice.is_wanted, samplers: sampling.samplers, feedback };
        let mut narrator = Narrator::new(&mut self.program, &self.options, &self.choice, sampling, id);
        narrator.warnings.append(&mut self.warnings);
        let mut launched = Launched::new(&self.launcher, child, &mut self.supervisor, self.runtime.path());

        let each = |analysis, cut| deliver(narrator.finish(analysis, cut, false));
        let analyser = (Analyser::new(target, Some(accesses)), events);
        let (mut analysis, cut) = schedule.follow(&mut launched, collector, analyser, each)?;
        let (status, left_children) = (launched.status(), launched.left_children);
        self.left_running = status.is_none().then_some(launched.child);
        if let Some(cause) = self.launcher.failure_to_start() {
            return Err(narrator.program.failure_to_start(cause));
        }
        if let Some(failure) = status.and_then(|it| describe::failure(it, self.supervisor.interrupted_by)) {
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

    /// Waits for the program that the last recording left running, if any, and passes signals on to it.
    ///
    /// # Errors
    /// If the system refuses.
    pub fn await_program(&mut self) -> Result<Option<ExitStatus>, Error> {
        let Some(child) = self.left_running.take() else { return Ok(None) };
        // Its SIGCHLD may have been read already.
        let ending = child.try_wait().transpose();
        let ending =
            ending.unwrap_or_else(|| self.supervisor.wait_idly(&self.launcher, &child, || child.try_wait()));
        Ok(Some(ending.map_err(failed_to("wait for the program"))?.status))
    }

    fn start_planner(
        &mut self,
        memory: &SharedMemory,
        places: Places,
    ) -> Result<mpsc::Sender<planner::Request>, Error> {
        memory.header().patches_entries.store(self.choice.is_wanted.into(), Relaxed);
        let is_dynamic = |file: &Arc<ModuleFile>| file.binary().is_ok_and(|it| it.interpreter().is_some());
        // Before the clock starts, so that the first run is like the others.
        if let Some(file) = self.files.open_present(&self.program.path).filter(is_dynamic) {
            planner::plan_of(&file, self.choice.includes(&file, &file.path, true));
        }
        let (planner, requests) = mpsc::channel();
        let view = memory.another_view().map_err(failed_to("set up shared memory"))?;
        let (image, choice) =
            (self.runtime.image().map_err(failed_to("set up the runtime"))?, Arc::clone(&self.choice));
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
    command: u32,
    feedback: &Arc<Feedback>,
) -> std::io::Result<Option<(Tracer, u64)>> {
    let (samplers, period) = (sampling.samplers, Duration::from_nanos(sampling.samplers.period_ns));
    let start = || {
        Ok((
            Tracer::start(memory.another_view()?, command, period, Arc::clone(feedback))?,
            samplers.young_ns(),
        ))
    };
    (!samplers.has_perf && crate::procfs::has_our_numbers()).then(start).transpose()
}
