//! Starts one command, any number of times.

use std::ffi::OsString;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};

use nix::sys::signal::Signal;
use nix::unistd;

use crate::error::{Error, failed_to};
use crate::procfs::Pid;
use crate::program::Program;
use crate::sys::helper::{self, NEW_CHILD, receive, send};
use crate::sys::usage::{Exit, ResourceUsage, Start, clock_ns, try_reap};

/// The child that last became a program, and may have ended. No other does while this is held.
pub fn last_released() -> MutexGuard<'static, Option<Pid>> {
    static LAST_RELEASED: Mutex<Option<Pid>> = Mutex::new(None);
    LAST_RELEASED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// For each run, [forks](Launcher::fork) a child of this process, which waits for its [release](Launcher::release).
pub struct Launcher {
    program: Program,
    helper: Pid,
    to_helper: UnixStream,
    to_child: UnixStream,
    /// The latest.
    child: Pid,
    is_waiting: bool,
    released_ns: u64,
}

fn kill_and_reap(child: Pid) {
    let child = unistd::Pid::from_raw(child as i32);
    let _ = nix::sys::signal::kill(child, Signal::SIGKILL);
    let _ = nix::sys::wait::waitpid(child, None);
}

impl Launcher {
    /// The program will get the signal mask, dispositions, limits and descriptors that this thread has now,
    /// and its environment, but for `preload` as `LD_PRELOAD`.
    pub fn new(program: Program, preload: Option<OsString>) -> Result<Launcher, Error> {
        let invocation = program.invocation(preload).map_err(failed_to("pass the command on"))?;
        let (helper, to_helper, to_child) =
            helper::fork(&invocation).map_err(failed_to("start a process"))?;
        let child = helper;
        Ok(Launcher { program, helper, to_helper, to_child, child, is_waiting: false, released_ns: 0 })
    }

    fn ask(&self, request: i32) -> io::Result<i32> {
        send(&self.to_helper, request).and_then(|()| receive(&self.to_helper))
    }

    /// Makes the process of the next run.
    pub fn fork(&mut self) -> Result<Pid, Error> {
        self.end_waiting_child();
        let forked = self.ask(NEW_CHILD).and_then(|answer| match answer {
            ..0 => Err(io::Error::from_raw_os_error(-answer)),
            pid => Ok(pid as Pid),
        });
        (self.child, self.is_waiting) = (forked.map_err(failed_to("start a process"))?, true);
        Ok(self.child)
    }

    /// Lets the child become the program.
    pub fn release(&mut self) -> Result<(), Error> {
        (self.is_waiting, self.released_ns) = (false, clock_ns());
        let mut last = last_released();
        send(&self.to_child, self.child as i32).map_err(failed_to("start the program"))?;
        *last = Some(self.child);
        Ok(())
    }

    /// Reaps the child, if it has ended.
    pub fn try_wait(&self) -> io::Result<Option<Exit>> {
        Ok(try_reap(Some(self.child))?.map(|(_, exit)| exit))
    }

    /// Once the child has ended: how it stood at its `exec`, or why it could not become the program.
    pub fn start(&self) -> Result<Start, Error> {
        let start = Start::receive(&self.to_child);
        if let Ok(error) = receive(&self.to_child) {
            return Err(self.program.failure_to_start(io::Error::from_raw_os_error(error)));
        }
        // It may have been killed before its `exec`.
        Ok(start.unwrap_or(Start { clock_ns: self.released_ns, usage: ResourceUsage::default() }))
    }

    pub(crate) fn child(&self) -> unistd::Pid {
        unistd::Pid::from_raw(self.child as i32)
    }

    pub(crate) fn group_also_got(&self, signal: Signal) -> bool {
        self.ask(signal as i32).is_ok_and(|answer| answer == signal as i32)
    }

    /// An orphan would count against `ulimit -u` until something reaped it.
    fn end_waiting_child(&mut self) {
        if std::mem::take(&mut self.is_waiting) && matches!(self.try_wait(), Ok(None)) {
            kill_and_reap(self.child);
        }
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        self.end_waiting_child();
        kill_and_reap(self.helper);
    }
}
