//! A program that the recorder starts itself.

use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Instant;

use super::survivors;
use crate::collect::Collector;
use crate::family::{Family, Used};
use crate::periods::{Stop, Subject};
use crate::supervise::Supervisor;
use crate::sys::launcher::{Child, Ending, Launcher};
use crate::sys::usage;
use crate::{Error, failed_to};

pub struct Launched<'a> {
    launcher: &'a Launcher,
    pub child: Child,
    supervisor: &'a mut Supervisor,
    family: Family,
    ending: Option<Ending>,
    runtime: PathBuf,
    /// Whether it ended before some of the last processes that it started.
    pub left_children: bool,
}

impl<'a> Launched<'a> {
    pub fn new(
        launcher: &'a Launcher,
        child: Child,
        supervisor: &'a mut Supervisor,
        runtime: PathBuf,
    ) -> Self {
        let family = Family::of(child.pid.as_raw() as u32);
        Launched { launcher, family, child, supervisor, ending: None, runtime, left_children: false }
    }

    /// `None` while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        self.ending.as_ref().map(|ending| ending.status)
    }
}

impl Subject for Launched<'_> {
    fn begin(&mut self) -> Result<(), Error> {
        self.launcher.release(&self.child).map_err(failed_to("start the program"))
    }

    fn wait(&mut self, collector: &mut Collector<'_>, deadline: Option<Instant>) -> io::Result<Stop> {
        let program = Some((self.launcher, &self.child));
        self.ending = self.supervisor.wait_until(deadline, program, collector, || self.child.try_wait())?;
        self.left_children =
            self.ending.is_some() && survivors::any_newborn(self.child.pid.as_raw() as u32, &self.runtime);
        Ok(if self.ending.is_some() { Stop::ProgramEnded } else { Stop::Deadline })
    }

    fn used(&mut self, _: &Collector<'_>) -> Used {
        let Some(ending) = &self.ending else {
            return Used::of(self.family.read(), self.family.peak_bytes());
        };
        let [user_ns, system_ns, ..] = usage::amounts(&ending.usage);
        Used::of(self.family.read_last([user_ns, system_ns]), Some(ending.usage.ru_maxrss as u64 * 1024))
    }
}
