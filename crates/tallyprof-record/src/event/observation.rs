//! What the watcher has seen of one thread at one moment.

use tallyprof_launch::procfs::Clocks;

use super::sample::Sample;
use crate::ids::{Pid, TaskId, Tid};

/// A thread that stays in one wait is not told of again.
pub struct Observation {
    pub task: TaskId,
    /// Of its process.
    pub parent: Pid,
    /// About when it began. `None` if that was before the recording did.
    pub born_ns: Option<u64>,
    pub reading: Reading,
    /// `None` if it is on a CPU, or ready.
    pub blocked: Option<Blocked>,
    /// If it is new or has changed: the thread's name, and for a timeline its process's command line.
    pub names: Option<(String, String)>,
}

#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub time_ns: u64,
    /// When it was last seen as it was told of before.
    pub previous_ns: u64,
    pub clocks: Clocks,
    /// How often it has blocked. It is read only now and then.
    pub blocks: Option<u64>,
}

pub struct Blocked {
    pub cause: Cause,
    /// `None` if its stack may not be read, or the analyser has no time for it.
    pub sample: Option<Sample>,
    /// Whether it has not run while its stack was copied.
    pub is_steady: bool,
}

/// What the kernel tells of why a thread is blocked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Call {
        number: u64,
        arguments: [u64; 6],
        is_uninterruptible: bool,
    },
    Fault,
    /// By a signal or a debugger.
    Stopped,
    Denied,
}

impl Observation {
    /// The thread that it may be joining. The C library waits for the kernel to clear a word that holds that one's ID.
    pub fn awaited(&self) -> Option<Tid> {
        self.blocked.as_ref()?.cause.futex()?.1
    }

    pub fn sample(&self) -> Option<&Sample> {
        self.blocked.as_ref()?.sample.as_ref()
    }

    pub fn sample_mut(&mut self) -> Option<&mut Sample> {
        self.blocked.as_mut()?.sample.as_mut()
    }

    pub fn drop_stack(&mut self) {
        self.blocked.iter_mut().for_each(|blocked| blocked.sample = None);
    }
}

impl Cause {
    /// The address of the futex, and the value that it is expected to have if other processes may wake it.
    pub fn futex(self) -> Option<(u64, Option<u32>)> {
        let Cause::Call { number, arguments: [address, operation, value, ..], .. } = self else {
            return None;
        };
        let is_shared = operation as i32 & libc::FUTEX_PRIVATE_FLAG == 0;
        (number as libc::c_long == libc::SYS_futex).then_some((address, is_shared.then_some(value as u32)))
    }
}
