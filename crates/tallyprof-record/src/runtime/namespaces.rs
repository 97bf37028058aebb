//! Answers a runtime that is in namespaces of its own: which thread it is, and where its files are.

use std::os::fd::RawFd;

use tallyprof_launch::procfs;

use crate::ids::{Pid, ProcessNumber, Tid};
use crate::remote;
use crate::sys::rights;

/// So many of the latest thread IDs are tried before all threads are.
const NEWEST: usize = 32;

/// A thread, as it describes itself.
#[derive(Clone, Copy)]
pub struct AskingThread {
    pub own_tid: u64,
    pub process: ProcessNumber,
    /// The address at which its memory holds `process`.
    pub process_word: u64,
}

impl AskingThread {
    /// Its number here. Other namespaces may have a thread of the same number, but not with that word.
    pub fn find(self) -> Option<Tid> {
        let last = procfs::has_our_numbers().then(procfs::last_pid)??;
        let all = procfs::pids().flat_map(procfs::threads);
        let is_it = |&tid: &Tid| {
            procfs::own_tid(tid) == Some(self.own_tid)
                && remote::word(tid, self.process_word) == Some(self.process)
        };
        (1..=last).rev().take(NEWEST).chain(all).find(is_it)
    }

    /// Another user's program gets nothing: it could change the code that other processes patch into themselves.
    pub fn send(self, socket: RawFd, files: &[RawFd]) -> Option<()> {
        let tid = self.find()?;
        (procfs::status_line(tid, "Uid")? == procfs::status_line(std::process::id(), "Uid")?).then_some(())?;
        rights::send_through(procfs::status(tid, "Tgid")? as Pid, socket, files).ok()
    }
}
