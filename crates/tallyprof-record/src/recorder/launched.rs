//! A program that the recorder starts itself.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use tallyprof_launch::procfs::Pid;
use tallyprof_launch::{Error, Exit, Launcher, ProcessTree, Supervisor, procfs};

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
        let tree = ProcessTree::of(pid);
        Launched { launcher, pid, supervisor, tree, runtime, exit: None, left_children: false }
    }
}

impl Profiled for Launched<'_> {
    fn begin(&mut self) -> Result<(), Error> {
        self.launcher.release()
    }

    fn wait(&mut self, collector: &mut Collector<'_>, deadline: Option<Instant>) -> Result<WaitEnd, Error> {
        let reap = || self.launcher.try_wait();
        self.exit = self.supervisor.wait_until(deadline, Some(self.launcher), Some(collector), reap)?;
        self.left_children = self.exit.is_some() && any_newborn(self.pid, self.runtime);
        Ok(if self.exit.is_some() { WaitEnd::ProgramEnded } else { WaitEnd::Deadline })
    }

    fn used(&mut self, _: &Collector<'_>) -> PeriodUsage {
        let Some(Exit { usage, .. }) = &self.exit else {
            return PeriodUsage::of(self.tree.read(), self.tree.peak_bytes());
        };
        PeriodUsage::of(self.tree.read_last(usage.cpu_ns()), Some(usage.max_rss_bytes))
    }
}

/// Older processes have had the time to tell of themselves.
const NEWEST: usize = 256;
const REST_OF_EXEC: Duration = Duration::from_millis(5);

/// Whether one of the newest processes since `command` preloads `runtime`. The command may have left a
/// child so late that the runtime has not told of it, as a daemon does.
fn any_newborn(command: Pid, runtime: &Path) -> bool {
    let Some(last) = procfs::LastPid::open().and_then(|it| it.read()).filter(|_| procfs::has_our_numbers())
    else {
        return false;
    };
    let (first, runtime) = (if last < command { 1 } else { command + 1 }, runtime.as_os_str().as_bytes());
    let mut environments = (first..=last).rev().take(NEWEST).filter_map(environment);
    environments.any(|text| text.split(|byte| b"\0=: ".contains(byte)).any(|word| word == runtime))
}

fn environment(pid: Pid) -> Option<Vec<u8>> {
    let folder = procfs::folder(pid);
    let text = fs::read(folder.join("environ")).ok()?;
    // For a moment in `exec`, a process has a program and no environment.
    if text.is_empty() && fs::read_link(folder.join("exe")).is_ok() {
        std::thread::sleep(REST_OF_EXEC);
        return fs::read(folder.join("environ")).ok();
    }
    Some(text)
}
