//! Adds up what the program and all its descendants used.
//!
//! The kernel's account of a process covers only the descendants that it waited for. So, during a
//! run, this process adopts the others, and reaps them as `init` would.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::ExitStatus;

use nix::sys::prctl::set_child_subreaper;

use crate::error::{Error, failed_to};
use crate::procfs::Pid;
use crate::sys::usage::{ResourceUsage, clock_ns, try_reap};

/// Reaps every child of this process that ends during one run.
pub struct Reaper {
    /// The kernel's list of this thread's children. Without it, nothing is adopted.
    list: Option<File>,
    /// Children that are no part of the run: launchers, and what earlier runs left behind.
    outsiders: Vec<Pid>,
    usage: ResourceUsage,
}

impl Reaper {
    /// Call it in the main thread, before the program's process is forked.
    pub fn begin() -> Result<Reaper, Error> {
        let list = File::open("/proc/thread-self/children").ok();
        let mut reaper = Reaper { list, outsiders: Vec::new(), usage: ResourceUsage::default() };
        reaper.outsiders = reaper.children()?;
        // An emulator may refuse. Orphans then go to `init`, as they do without the list.
        let _ = set_child_subreaper(reaper.list.is_some());
        Ok(reaper)
    }

    fn children(&mut self) -> Result<Vec<Pid>, Error> {
        let mut text = String::new();
        if let Some(list) = &mut self.list {
            let read = list.rewind().and_then(|()| list.read_to_string(&mut text));
            read.map_err(failed_to("list child processes"))?;
        }
        Ok(text.split_whitespace().filter_map(|pid| pid.parse().ok()).collect())
    }

    /// Reaps what has ended. If the program has, returns its status and the time.
    pub fn reap(&mut self, program: Pid) -> io::Result<Option<(ExitStatus, u64)>> {
        let mut found = None;
        while let Some((pid, exit)) = try_reap(self.list.is_none().then_some(program))? {
            if pid == program {
                found = Some((exit.status, clock_ns()));
            }
            match self.outsiders.iter().position(|&outsider| outsider == pid) {
                Some(position) => drop(self.outsiders.swap_remove(position)),
                None => self.usage.add(&exit.usage),
            }
            if self.list.is_none() {
                break;
            }
        }
        Ok(found)
    }

    /// What the run's processes used, and whether some are still there and so are missing from it.
    pub fn finish(mut self) -> Result<(ResourceUsage, bool), Error> {
        let _ = set_child_subreaper(false);
        let has_survivors = self.children()?.iter().any(|child| !self.outsiders.contains(child));
        Ok((self.usage, has_survivors))
    }
}
