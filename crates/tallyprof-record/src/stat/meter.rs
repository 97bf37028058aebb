//! Runs a command and measures it, one run at a time.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::time::SystemTime;

use nix::sys::signal::Signal;

use super::Options;
use super::counter::{Counter, Plan, Reading};
use super::markers::Listener;
use super::series::Series;
use super::tree::{Tree, Usage};
use crate::collect::{Collector, Notes};
use crate::describe::Setting;
use crate::program::Program;
use crate::supervise::Supervisor;
use crate::sys::launcher::{Child, Launcher};
use crate::sys::usage::{self, Start};
use crate::{Error, failed_to};

/// Measures one command.
pub struct Meter {
    options: Options,
    command: Command,
    listener: Option<Listener>,
    preparation: Option<Command>,
    plan: Plan,
    supervisor: Supervisor,
    tree: Tree,
}

/// What one run cost.
#[derive(Debug)]
pub struct Measurement {
    /// How it ended.
    pub status: ExitStatus,
    pub(super) interrupted_by: Option<Signal>,
    pub(super) started: SystemTime,
    pub(super) wall_ns: u64,
    pub(super) usage: Usage,
    pub(super) has_survivors: bool,
    /// One for each countable event.
    pub(super) readings: Vec<Reading>,
    pub(super) markers: Notes,
}

struct Command {
    program: Program,
    launcher: Launcher,
}

impl Command {
    fn new(program: Program, listener: Option<&Listener>) -> Result<Command, Error> {
        let invocation =
            listener.map_or_else(|| program.plain_invocation(), |it| program.invocation(&it.runtime));
        let invocation = invocation.map_err(failed_to("pass the command on"))?;
        let launcher = Launcher::new(&invocation).map_err(failed_to("start a process"))?;
        Ok(Command { program, launcher })
    }

    fn new_child(&self) -> Result<Child, Error> {
        self.launcher.new_child().map_err(failed_to("start a process"))
    }

    /// Lets the child run until `reap` finds that it has ended.
    fn run<T>(
        &self,
        child: &Child,
        supervisor: &mut Supervisor,
        collector: Option<&mut Collector<'_>>,
        reap: impl FnMut() -> io::Result<Option<T>>,
    ) -> Result<(Start, T), Error> {
        let released = Start { clock_ns: usage::clock_ns(), ..Start::default() };
        self.launcher.release(child).map_err(failed_to("start the program"))?;
        let ending = match collector {
            Some(collector) => supervisor.wait(&self.launcher, child, collector, reap),
            None => supervisor.wait_idly(&self.launcher, child, reap),
        };
        let ending = ending.map_err(failed_to("wait for the program"))?;
        let start = self.launcher.start().map_err(|cause| self.program.failure_to_start(cause))?;
        Ok((start.unwrap_or(released), ending))
    }
}

impl Meter {
    /// Prepares to measure `command`, a program and its arguments.
    ///
    /// Call it in the main thread, before starting any other. It blocks signals as
    /// [`Recorder::new`](crate::Recorder::new) does. A run reaps any child of this process that ends.
    ///
    /// # Errors
    /// If there is no such program, or the system refuses. An event that cannot be had is no error.
    pub fn new(command: &[OsString], options: Options) -> Result<Meter, Error> {
        let program = Program::find(command)?;
        let listener =
            (options.markers || program.has_markers()).then(|| Listener::new(&program)).transpose()?;
        let command = Command::new(program, listener.as_ref())?;
        let in_shell = |script: &OsString| {
            Command::new(Program::find(&["/bin/sh".into(), "-c".into(), script.clone()])?, None)
        };
        let preparation = options.prepare.as_ref().map(in_shell).transpose()?;
        let supervisor = Supervisor::new().map_err(failed_to("watch for signals"))?;
        let plan = Plan::new(&options.events).map_err(failed_to("open a counter"))?;
        let tree = Tree::new().map_err(failed_to("list child processes"))?;
        Ok(Meter { options, command, listener, preparation, plan, supervisor, tree })
    }

    /// An empty series for this meter's runs.
    pub fn series(&self) -> Series {
        let setting = Setting::new(&self.command.program, &self.options.labels);
        let mut series = Series::new(setting, self.plan.clone(), self.options.keep_failed);
        self.command.program.static_markers().into_iter().for_each(|warning| series.warn(warning));
        series
    }

    /// The number of the signal, such as Ctrl-C's, that has asked for measuring to stop.
    pub fn interruption(&mut self) -> Option<i32> {
        self.supervisor.interruption()
    }

    /// Runs [`Options::prepare`], unmeasured. Returns its status, which is success if there is none.
    ///
    /// # Errors
    /// If the shell cannot be started.
    pub fn prepare(&mut self) -> Result<ExitStatus, Error> {
        let Some(preparation) = &self.preparation else { return Ok(ExitStatus::default()) };
        let child = preparation.new_child()?;
        Ok(preparation.run(&child, &mut self.supervisor, None, || child.try_wait())?.1.status)
    }

    /// Runs the command to its end.
    ///
    /// # Errors
    /// If it cannot be started. A program that starts and then fails is no error.
    pub fn run(&mut self) -> Result<Measurement, Error> {
        let mut collector = self.listener.as_mut().map(Listener::collector).transpose()?;
        let child = self.command.new_child()?;
        let counters = self.plan.countable.iter().map(|event| Counter::open(event, child.pid));
        let counters = match counters.collect::<io::Result<Vec<_>>>() {
            Ok(counters) => counters,
            Err(cause) => {
                child.dismiss();
                return Err(Error::System("open a counter", cause));
            }
        };
        let started = SystemTime::now();
        self.tree.begin_run();
        let outcome =
            self.command.run(&child, &mut self.supervisor, collector.as_mut(), || self.tree.reap(child.pid));
        let (mut usage, has_survivors) = self.tree.end_run().map_err(failed_to("list child processes"))?;
        let (start, (status, end_ns)) = outcome?;
        for (amount, before) in usage.amounts.iter_mut().zip(start.used) {
            *amount = amount.saturating_sub(before);
        }
        let readings = counters.into_iter().map(Counter::read).collect::<io::Result<_>>();
        Ok(Measurement {
            status,
            interrupted_by: self.supervisor.interrupted_by,
            started,
            wall_ns: end_ns.saturating_sub(start.clock_ns),
            usage,
            has_survivors,
            markers: collector.map(Collector::finish).unwrap_or_default(),
            readings: readings.map_err(failed_to("read a counter"))?,
        })
    }
}
