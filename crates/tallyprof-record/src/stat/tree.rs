//! Adds up what the program and all its descendants used.
//!
//! The kernel's account of a process covers only the descendants that it waited for. So, during a
//! run, this process adopts the others, and reaps them as `init` would.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::ExitStatus;

use nix::sys::prctl::set_child_subreaper;
use nix::unistd::Pid;

use crate::sys::launcher::try_reap;
use crate::sys::usage::{self, Amounts};

#[derive(Debug, Default)]
pub struct Usage {
    pub amounts: Amounts,
    /// Of the largest process.
    pub max_rss_bytes: u64,
}

pub struct Tree {
    /// The kernel's list of this thread's children. Without it, nothing is adopted.
    list: Option<File>,
    /// Children that are no part of the present run: launchers, and what earlier runs left behind.
    outsiders: Vec<Pid>,
    usage: Usage,
}

impl Tree {
    pub fn new() -> io::Result<Tree> {
        let list = File::open("/proc/thread-self/children").ok();
        let mut tree = Tree { list, outsiders: Vec::new(), usage: Usage::default() };
        tree.outsiders = tree.children()?;
        Ok(tree)
    }

    fn children(&mut self) -> io::Result<Vec<Pid>> {
        let mut text = String::new();
        if let Some(list) = &mut self.list {
            list.rewind()?;
            list.read_to_string(&mut text)?;
        }
        Ok(text.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect())
    }

    pub fn begin_run(&mut self) {
        // An emulator may refuse. Orphans then go to `init`, as they do without the list.
        let _ = set_child_subreaper(self.list.is_some());
    }

    /// Reaps what has ended. If the program has, returns its status and the time.
    pub fn reap(&mut self, program: Pid) -> io::Result<Option<(ExitStatus, u64)>> {
        let mut found = None;
        while let Some((pid, ending)) = try_reap(self.list.is_none().then_some(program))? {
            if pid == program {
                found = Some((ending.status, usage::clock_ns()));
            }
            match self.outsiders.iter().position(|&outsider| outsider == pid) {
                Some(position) => drop(self.outsiders.swap_remove(position)),
                None => self.usage.add(&ending.usage),
            }
            if self.list.is_none() {
                break;
            }
        }
        Ok(found)
    }

    /// What the run's processes used, and whether some are still there and so are missing from it.
    pub fn end_run(&mut self) -> io::Result<(Usage, bool)> {
        let _ = set_child_subreaper(false);
        let children = self.children()?;
        let has_survivors = children.iter().any(|child| !self.outsiders.contains(child));
        self.outsiders = children;
        Ok((std::mem::take(&mut self.usage), has_survivors))
    }
}

impl Usage {
    pub fn cpu_ns(&self) -> u64 {
        let [user_ns, system_ns, ..] = self.amounts;
        user_ns + system_ns
    }

    fn add(&mut self, process: &libc::rusage) {
        self.amounts.iter_mut().zip(usage::amounts(process)).for_each(|(sum, amount)| *sum += amount);
        self.max_rss_bytes = self.max_rss_bytes.max(process.ru_maxrss as u64 * 1024);
    }
}
