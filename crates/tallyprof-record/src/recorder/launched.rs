//! A program that the recorder starts itself.

use std::path::Path;
use std::time::Instant;

use tallyprof_launch::procfs::Pid;
use tallyprof_launch::{Error, Exit, Launcher, ProcessTree, Supervisor};

use super::survivors;
use crate::collector::Collector;
use crate::period::PeriodUsage;
use crate::schedule::{Profiled, WaitEnd};

pub struct Launched<'a> {
    launcher: &'a mut Launcher,
    pid: Pid,
    supervisor: &'a mut Supervisor,
    tree: ProcessTree,
    runtime: &'a Path,
    /// `None` while it runs.
    pub exit: Option<Exit>,
    /// Whether it ended before some of the last processes that it started.
    pub left_children: bool,
}

impl<'a> Launched<'a> {
    pub fn new(
        launcher: &'a mut Launcher,
        pid: Pid,
        supervisor: &'a mut Supervisor,
        runtime: &'a Path,
    ) -> Self {
        Launched {
            launcher,
            pid,
            supervisor,
            tree: ProcessTree::of(pid),
            runtime,
            exit: None,
            left_children: false,
        }
    }
}

impl Profiled for Launched<'_> {
    fn begin(&mut self) -> Result<(), Error> {
        self.launcher.release()
    }

    fn wait(&mut self, collector: &mut Collector<'_>, deadline: Option<Instant>) -> Result<WaitEnd, Error> {
        let reap = || self.launcher.try_wait();
        self.exit = self.supervisor.wait_until(deadline, Some(self.launcher), Some(collector), reap)?;
        self.left_children = self.exit.is_some() && survivors::any_newborn(self.pid, self.runtime);
        Ok(if self.exit.is_some() { WaitEnd::ProgramEnded } else { WaitEnd::Deadline })
    }

    fn used(&mut self, _: &Collector<'_>) -> PeriodUsage {
        match &self.exit {
            Some(Exit { usage, .. }) => {
                PeriodUsage::of(self.tree.read_last(usage.cpu_ns()), Some(usage.max_rss_bytes))
            }
            None => PeriodUsage::of(self.tree.read(), self.tree.peak_bytes()),
        }
    }
}
