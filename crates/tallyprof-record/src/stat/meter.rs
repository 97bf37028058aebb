//! Runs a command and measures it, one run at a time.

use std::ffi::OsString;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use tallyprof_launch::{
    Error, Launcher, Poller, Program, Reaper, ResourceUsage, Run, Runner, Supervisor, failed_to,
};

use super::counter::{Counter, EventSupport, Reading};
use super::event::PerfEvent;
use crate::collector::{Collector, RuntimeReader};
use crate::counts::patching::PatchSelection;
use crate::executable::Executable;
use crate::ids::Pid;
use crate::modules::files::ModuleFiles;
use crate::options::Options;
use crate::period::Notes;
use crate::queries;
use crate::queue::queue;
use crate::runtime::image::Runtime;
use crate::runtime::injection;

const SURVIVORS: &str = "the program left processes running, so the figures, events aside, lack their CPU time and \
                         memory, and they may disturb later runs; make it wait for them";

/// Measures one command. A run reaps any child of this process that ends, and must be in the main thread.
pub struct Meter {
    launcher: Launcher,
    listener: Option<MarkerListener>,
    pub(super) support: EventSupport,
}

/// What one run cost.
#[derive(Debug)]
pub struct Measurement {
    pub(super) started: SystemTime,
    pub(super) wall_ns: u64,
    pub(super) usage: ResourceUsage,
    /// See [`Supervisor::failure`].
    pub(super) failure: Option<String>,
    /// One for each countable event.
    pub(super) readings: Vec<Reading>,
    pub(super) notes: Notes,
}

impl Meter {
    /// Prepares to measure `command`, a program and its arguments. Call it before making the [`Supervisor`].
    /// It counts `events` too. With `markers` it loads the runtime even if the executable itself has none.
    ///
    /// # Errors
    /// If there is no such program, or the system refuses. An event that cannot be had is no error.
    pub fn new(command: &[OsString], events: &[PerfEvent], markers: bool) -> Result<Meter, Error> {
        let program = Program::find(command)?;
        let executable = Executable::open(&program.path);
        let has_markers = markers || executable.has_markers();
        let listener = has_markers.then(|| MarkerListener::new(&executable)).transpose()?;
        let launcher =
            Launcher::new(program, listener.as_ref().and_then(|it| executable.preload(&it.runtime)))?;
        let mut support = EventSupport::new(events).map_err(failed_to("open a counter"))?;
        support.warnings.extend(executable.static_markers());
        Ok(Meter { launcher, listener, support })
    }
}

impl Runner<Measurement> for Meter {
    fn run(
        &mut self,
        supervisor: &mut Supervisor,
        warnings: &[&'static str],
    ) -> Result<Run<Measurement>, Error> {
        let (mut reaper, pid) = (Reaper::begin()?, self.launcher.fork()?);
        let mut collector = self.listener.as_mut().map(|it| it.collector(pid)).transpose()?;
        let counters = self.support.countable.iter().map(|event| Counter::open(event, pid));
        let counters = counters.collect::<io::Result<Vec<_>>>().map_err(failed_to("open a counter"))?;
        let started = SystemTime::now();
        self.launcher.release()?;
        let poller = collector.as_mut().map(|it| it as &mut dyn Poller);
        let (status, end_ns) = supervisor.wait(&self.launcher, poller, || reaper.reap(pid))?;
        let ((usage, has_survivors), start) = (reaper.finish()?, self.launcher.start()?);
        let readings = counters.into_iter().map(Counter::read).collect::<io::Result<_>>();
        let mut notes = collector.map(Collector::finish).unwrap_or_default();
        notes.warnings.extend(warnings.iter().copied().chain(has_survivors.then_some(SURVIVORS)));
        let output = Measurement {
            started,
            wall_ns: end_ns.saturating_sub(start.clock_ns),
            usage: usage.since(&start),
            failure: supervisor.failure(status),
            readings: readings.map_err(failed_to("read a counter"))?,
            notes,
        };
        Ok(Run { output, status })
    }
}

/// Collects a program's markers, with the runtime loaded but told to sample and patch nothing.
struct MarkerListener {
    runtime: Runtime,
    files: ModuleFiles,
    needs_injection: bool,
    /// It asks for no counts.
    selection: Arc<PatchSelection>,
}

impl MarkerListener {
    fn new(executable: &Executable) -> Result<MarkerListener, Error> {
        let runtime = Runtime::new().map_err(failed_to("set up the runtime"))?;
        let files = ModuleFiles::new(&runtime.path, &executable.path, Vec::new());
        let selection = Arc::new(PatchSelection::new(&Options::default(), &executable.path, false));
        Ok(MarkerListener { runtime, files, needs_injection: executable.needs_injection, selection })
    }

    /// For one run, in the process `pid`. Nobody takes its events, and only a static program gets a plan.
    fn collector(&mut self, pid: Pid) -> Result<Collector<'_>, Error> {
        let memory = self.runtime.new_shared_memory().map_err(failed_to("set up shared memory"))?;
        let (sender, _) = queue();
        let queries =
            queries::serve(&memory, &self.runtime, Arc::clone(&self.selection), None, &sender.feedback.stops)
                .map_err(failed_to("start a thread"))?;
        if self.needs_injection {
            injection::begin(pid, &self.runtime.path, &memory, &sender.feedback.stops)
                .map_err(failed_to("trace the static program, as its markers need"))?;
        }
        let reader = RuntimeReader::new(memory, queries, None).map_err(failed_to("set up shared memory"))?;
        Ok(Collector::new(Some(reader), None, None, &mut self.files, sender))
    }
}
