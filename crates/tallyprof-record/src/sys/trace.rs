//! Stops a thread of the program for a moment, with `ptrace`.

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;

use crate::ids::Tid;

pub type Registers = libc::user_regs_struct;

/// A thread that is attached to the calling thread, which alone can act on it.
pub struct Tracee(libc::pid_t);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It has not stopped yet.
    Running,
    /// With the signal that it was about to get, or 0.
    Stopped(i32),
    /// It was about to get the signal of the runtime's timer.
    AtTick,
    AtSystemCall,
    /// It has just become another program.
    AtExec,
    Gone,
}

impl Tracee {
    /// Attaches, and asks the thread to stop.
    pub fn interrupt(tid: Tid) -> io::Result<Tracee> {
        Tracee::seize(tid, 0)
    }

    /// The same, and it will stop again in `exec`.
    pub fn interrupt_before_exec(tid: Tid) -> io::Result<Tracee> {
        Tracee::seize(tid, libc::PTRACE_O_TRACEEXEC)
    }

    fn seize(tid: Tid, options: i32) -> io::Result<Tracee> {
        let tracee = Tracee(tid as libc::pid_t);
        tracee.request(libc::PTRACE_SEIZE, (libc::PTRACE_O_TRACESYSGOOD | options) as usize)?;
        tracee.interrupt_again();
        Ok(tracee)
    }

    /// In `exec`, a thread takes the number of its process. Returns whether that is another.
    pub fn follow_to(&mut self, process: Tid) -> bool {
        std::mem::replace(&mut self.0, process as libc::pid_t) != self.0
    }

    pub fn read(&self, address: u64) -> io::Result<u64> {
        Ok(nix::sys::ptrace::read(nix::unistd::Pid::from_raw(self.0), address as _)? as u64)
    }

    /// Also where the thread itself may not.
    pub fn write(&self, address: u64, word: u64) -> io::Result<()> {
        Ok(nix::sys::ptrace::write(nix::unistd::Pid::from_raw(self.0), address as _, word as _)?)
    }

    pub fn interrupt_again(&self) {
        let _ = self.request(libc::PTRACE_INTERRUPT, 0);
    }

    fn request(&self, request: u32, data: usize) -> io::Result<()> {
        // SAFETY: where `data` is a pointer, the callers below make it from a value of the right type.
        Ok(Errno::result(unsafe { libc::ptrace(request, self.0, 0_usize, data) }).map(drop)?)
    }

    /// The ending of a thread is handed to its parent, unless that is the recorder, which reaps it elsewhere.
    pub fn state(&self, is_recorders_child: bool, timer_signal: i32) -> State {
        // SAFETY: zeros are a valid `siginfo_t`, and it outlives the calls.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            if self.request(libc::PTRACE_GETSIGINFO, (&raw mut info).expose_provenance()).is_ok() {
                return match info.si_code {
                    code if code == libc::SIGTRAP | 0x80 && info.si_signo == libc::SIGTRAP => {
                        State::AtSystemCall
                    }
                    code if code >> 8 == libc::PTRACE_EVENT_STOP => State::Stopped(0),
                    code if code >> 8 == libc::PTRACE_EVENT_EXEC => State::AtExec,
                    libc::SI_TIMER if info.si_signo == timer_signal => State::AtTick,
                    _ => State::Stopped(info.si_signo),
                };
            }
            let flags = libc::WEXITED | libc::WNOHANG | libc::__WALL;
            let failed = libc::waitid(libc::P_PID, self.0 as u32, &raw mut info, flags | libc::WNOWAIT) != 0;
            let has_ended = matches!(info.si_code, libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED);
            if !failed && has_ended && !is_recorders_child {
                libc::waitid(libc::P_PID, self.0 as u32, &raw mut info, flags);
            }
            if failed || has_ended { State::Gone } else { State::Running }
        }
    }

    pub fn registers(&self) -> io::Result<Registers> {
        // SAFETY: they are all integers.
        let mut registers: Registers = unsafe { std::mem::zeroed() };
        self.request(libc::PTRACE_GETREGS, (&raw mut registers).expose_provenance()).map(|()| registers)
    }

    pub fn set_registers(&self, registers: &Registers) -> io::Result<()> {
        self.request(libc::PTRACE_SETREGS, std::ptr::from_ref(registers).expose_provenance())
    }

    pub fn run_to_system_call(&self, signal: i32) -> io::Result<()> {
        self.request(libc::PTRACE_SYSCALL, signal as usize)
    }

    /// It fails if the thread was killed meanwhile, which [`Tracee::state`] must then see.
    pub fn detach(&self, signal: i32) -> io::Result<()> {
        self.request(libc::PTRACE_DETACH, signal as usize)
    }
}

/// Such as `TCP` or `UNIX-STREAM`, for the link to a socket in `/proc`.
pub fn socket_protocol(link: &Path) -> Option<Vec<u8>> {
    let (link, mut name) = (CString::new(link.as_os_str().as_bytes()).ok()?, [0_u8; 32]);
    // SAFETY: both strings end in NUL, and the buffer has that size.
    let bytes = unsafe {
        libc::getxattr(link.as_ptr(), c"system.sockprotoname".as_ptr(), name.as_mut_ptr().cast(), name.len())
    };
    Some(CStr::from_bytes_until_nul(name.get(..usize::try_from(bytes).ok()?)?).ok()?.to_bytes().to_vec())
}
