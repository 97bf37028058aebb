//! One command, recorded any number of times.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tallyprof_profile::{Fact, Origin, Profile, RunBuilder, Statistic};

use crate::analyse::memory::Memory;
use crate::analyse::{Analyser, Analysis};
use crate::collect::Collector;
use crate::collect::files::{ModuleFile, ModuleFiles};
use crate::collect::perf::Reach;
use crate::describe::{self, Setting};
use crate::patch::{Choice, Plan, planner};
use crate::places::Places;
use crate::program::Program;
use crate::queue::queue;
use crate::runtime::Runtime;
use crate::sampling::{self, Sampling};
use crate::supervise::Supervisor;
use crate::sys::launcher::{Ending, Launcher};
use crate::sys::shared::SharedMemory;
use crate::{Error, Options, failed_to};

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
        // Every module stays open, and perf takes a descriptor per CPU.
        if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
            let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
        }
        let files = ModuleFiles::new(&runtime.path(), &program.path, options.debug_folders.clone());
        let choice = Arc::new(Choice::new(&options));
        Ok(Recorder {
            options,
            program,
            runtime,
            launcher,
            supervisor,
            files,
            choice,
            warnings: Vec::new(),
            has_run: false,
        })
    }

    /// The number of the signal, such as Ctrl-C's, that has asked for recording to stop.
    pub fn interruption(&mut self) -> Option<i32> {
        self.supervisor.interruption().map(|signal| signal as i32)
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
        let id = describe::new_run_id()?;
        let memory = self.runtime.new_shared_memory().map_err(failed_to("set up shared memory"))?;
        let stretch = sampling::stretch(id.0, std::mem::replace(&mut self.has_run, true));
        let places = Places::default();
        let planner = self.start_planner(&memory, places.clone())?;
        let accesses = Memory::new(memory.another_view().map_err(failed_to("set up shared memory"))?, places);
        let child = self.launcher.new_child().map_err(failed_to("start a process"))?;
        let (sampling, perf) = match Sampling::start(&self.options, stretch, child.pid, memory.header()) {
            Ok(started) => started,
            Err(error) => {
                child.dismiss();
                return Err(error);
            }
        };
        let (sender, events) = queue();
        let mut collector = Collector::new(memory, perf, &mut self.files, sender, planner);
        let analyser = Analyser::new(child.pid.as_raw() as u32, self.choice.is_wanted, accesses);
        let analysis = spawn("analyser", || analyser.run(events))?;

        let (started, clock) = (SystemTime::now(), Instant::now());
        self.launcher.release(&child).map_err(failed_to("start the program"))?;
        let ending = self.supervisor.wait(&self.launcher, &child, &mut collector, || child.try_wait());
        let (wall, ending) = (clock.elapsed(), ending.map_err(failed_to("wait for the program"))?);
        let notes = collector.finish();
        let mut analysis = analysis.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        if let Some(cause) = self.launcher.failure_to_start() {
            return Err(self.program.failure_to_start(cause));
        }

        notes.add_to(&mut analysis.run);
        self.warnings.drain(..).for_each(|text| analysis.run.fact(Fact::Warning, &text));
        self.describe(&mut analysis.run, started, ending.status);
        self.judge_coverage(&mut analysis, &sampling);
        add_metrics(&mut analysis, wall, &ending);
        let profile = analysis.run.finish(Origin::Recorded(id));
        Ok(Run { profile, status: ending.status })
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
            file.plan.get_or_init(|| Plan::make(&file, self.choice.includes(&file, &file.path, true)));
        }
        let (planner, requests) = mpsc::channel();
        let view = memory.another_view().map_err(failed_to("set up shared memory"))?;
        let choice = Arc::clone(&self.choice);
        spawn("planner", move || planner::serve(requests, view, &choice, &places))?;
        Ok(planner)
    }

    fn describe(&self, run: &mut RunBuilder, started: SystemTime, status: ExitStatus) {
        for library in self.choice.never_loaded() {
            let name = library.display();
            run.fact(
                Fact::Warning,
                &format!("--calls-in {name} matches no library that was loaded and can be patched; see ldd"),
            );
        }
        Setting::new(&self.program, &self.options.labels).describe(run, started);
        if let Some(failure) = describe::failure(status, self.supervisor.interrupted_by) {
            run.fact(Fact::Failure, &failure);
        }
    }

    /// Settles whether time was measured, and names what could not be had without the runtime.
    fn judge_coverage(&self, analysis: &mut Analysis, sampling: &Sampling) {
        analysis.is_timed = match sampling.perf_reach {
            Some(_) => analysis.perf_saw_code,
            None => analysis.runtime_entered_command,
        } || analysis.is_timed;
        if analysis.is_timed {
            analysis.run.timed();
            sampling.describe(&self.options, &mut analysis.run);
        }
        if analysis.runtime_entered_command {
            return;
        }
        let missing = match sampling.perf_reach.filter(|_| analysis.perf_saw_code) {
            Some(Reach::UserAndKernel) => "its calls cannot be counted",
            Some(Reach::UserOnly) => {
                "its calls cannot be counted and its time in the kernel cannot be sampled"
            }
            None => "its calls cannot be counted and its time cannot be sampled",
        };
        let (reason, remedy) = self.program.why_no_runtime();
        let gmon = if self.program.writes_gmon() { " (it writes its own gmon.out)" } else { "" };
        let missing = match self.program.is_instrumented() {
            true => missing.replace("calls", "calls and accesses"),
            false => missing.to_owned(),
        };
        let text = format!("{} {reason}, so {missing}{gmon}; {remedy}", self.program.path.display());
        analysis.run.fact(Fact::Warning, &text);
    }
}

fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work).map_err(failed_to("start a thread"))
}

fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos() as u64
}

fn add_metrics(analysis: &mut Analysis, wall: Duration, ending: &Ending) {
    let ns = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    let (run, usage) = (&mut analysis.run, &ending.usage);
    let (wall_ns, user_ns, system_ns) = (nanoseconds(wall), ns(usage.ru_utime), ns(usage.ru_stime));
    run.metric("wall_ns", wall_ns);
    run.metric("user_ns", user_ns);
    run.metric("system_ns", system_ns);
    run.metric("max_rss_bytes", usage.ru_maxrss as u64 * 1024);
    run.account(Statistic::IdleNs, wall_ns.saturating_sub(user_ns + system_ns));
    run.account(Statistic::CpuNs, user_ns + system_ns);
}
