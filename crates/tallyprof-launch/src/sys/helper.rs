//! The small helper process from which each run's process is forked.
//!
//! The kernel counts a process's peak memory from before its `exec`, so a child of the recorder
//! would report the recorder's symbol tables as its own. The helper also stays in the recorder's
//! process group, and so can tell whether a signal went to the whole group or to the recorder alone.

use std::ffi::{CString, c_char};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::unistd::ForkResult;

use super::signals;
use super::usage::Start;
use crate::procfs::Pid;

/// Asks the helper for a new child. Any other request is the number of a signal.
pub const NEW_CHILD: i32 = 0;
/// How long a signal that was sent to the recorder may take to reach the rest of its group.
const SIGNAL_DELAY: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 20_000_000 };
const KERNEL_MASK_BYTES: usize = 8;

pub struct Invocation {
    pub path: CString,
    pub arguments: Vec<CString>,
    pub environment: Vec<CString>,
    /// Whether a shell is to run the file if the kernel will not, as it does a script without `#!`.
    pub may_be_script: bool,
    pub has_fixed_addresses: bool,
}

pub fn send(mut socket: &UnixStream, number: i32) -> io::Result<()> {
    socket.write_all(&number.to_ne_bytes())
}

pub fn receive(mut socket: &UnixStream) -> io::Result<i32> {
    let mut bytes = [0; 4];
    socket.read_exact(&mut bytes).map(|()| i32::from_ne_bytes(bytes))
}

fn pointers<'a>(strings: impl IntoIterator<Item = &'a CString>) -> Vec<*const c_char> {
    strings.into_iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
}

/// Returns the helper, a socket to it, and one to its children.
pub fn fork(invocation: &Invocation) -> io::Result<(Pid, UnixStream, UnixStream)> {
    let (to_helper, requests) = UnixStream::pair()?;
    let (to_child, releases) = UnixStream::pair()?;
    to_child.set_nonblocking(true)?;
    let shell = c"/bin/sh".to_owned();
    let helper = Helper {
        path: invocation.path.as_ptr(),
        arguments: pointers(&invocation.arguments),
        shell_arguments: pointers([&shell, &invocation.path].into_iter().chain(&invocation.arguments[1..])),
        may_be_script: invocation.may_be_script,
        environment: pointers(&invocation.environment),
        signal_mask: SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?,
        releases,
    };
    // SAFETY: the child makes only system calls, on what was prepared above, and never returns.
    let forked = unsafe { nix::unistd::fork() };
    if let Ok(ForkResult::Child) = forked {
        drop((to_helper, to_child));
        if invocation.has_fixed_addresses {
            // A container may refuse. Counts then vary a little with the alignment of strings.
            // SAFETY: takes no pointer.
            unsafe { libc::personality((libc::personality(0xffff_ffff) | libc::ADDR_NO_RANDOMIZE) as _) };
        }
        helper.serve(&requests);
    }
    helper.signal_mask.thread_set_mask()?;
    let ForkResult::Parent { child } = forked? else { unreachable!("the helper never returns") };
    Ok((child.as_raw() as Pid, to_helper, to_child))
}

struct Helper {
    path: *const c_char,
    arguments: Vec<*const c_char>,
    shell_arguments: Vec<*const c_char>,
    may_be_script: bool,
    environment: Vec<*const c_char>,
    signal_mask: SigSet,
    releases: UnixStream,
}

impl Helper {
    fn serve(&self, requests: &UnixStream) -> ! {
        // Not "tallyprof", so that killing the recorder by name does not look like a signal to the group.
        let _ = nix::sys::prctl::set_name(c"tally-launcher");
        signals::restore_inherited_pipe();
        while let Ok(request) = receive(requests) {
            let answer = match Signal::try_from(request) {
                // SAFETY: the set and the time outlive the call.
                Ok(signal) => unsafe {
                    libc::sigtimedwait(SigSet::from(signal).as_ref(), std::ptr::null_mut(), &SIGNAL_DELAY)
                },
                Err(_) => self.fork_sibling(),
            };
            let _ = send(requests, answer);
        }
        // SAFETY: ends the helper without running the recorder's exit handlers.
        unsafe { libc::_exit(0) }
    }

    /// The new process is the recorder's child, not the helper's.
    fn fork_sibling(&self) -> i32 {
        // SAFETY: a fork in all but its parent. The child makes only system calls, and never returns.
        match unsafe { libc::syscall(libc::SYS_clone, libc::CLONE_PARENT | libc::SIGCHLD, 0, 0, 0, 0) } {
            -1 => -nix::errno::Errno::last_raw(),
            0 => self.become_program(),
            pid => pid as i32,
        }
    }

    /// Each place in the code that the child touches maps 64 KiB, which the kernel will count towards
    /// the program's peak memory. So up to the `exec` it calls nothing but `syscall`.
    fn become_program(&self) -> ! {
        if self.await_release() {
            let mask = &raw const self.signal_mask;
            // SAFETY: the mask is a `sigset_t`, which starts with the kernel's, and outlives the call.
            unsafe {
                libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, mask, 0_usize, KERNEL_MASK_BYTES)
            };
            Start::send_now(self.releases.as_raw_fd());
            let mut error = self.execute(self.path, &self.arguments);
            if error == libc::ENOEXEC && self.may_be_script {
                error = self.execute(self.shell_arguments[0], &self.shell_arguments);
            }
            let _ = send(&self.releases, error);
        }
        // SAFETY: as in `serve`.
        unsafe { libc::_exit(127) }
    }

    /// Passes over the release of an earlier child that was killed while it waited.
    #[inline(always)]
    fn await_release(&self) -> bool {
        let (socket, mut released) = (self.releases.as_raw_fd(), 0_i32);
        // SAFETY: the number outlives the calls, and has the size that is read.
        unsafe {
            while libc::syscall(libc::SYS_read, socket, &raw mut released, size_of::<i32>()) > 0 {
                if libc::c_long::from(released) == libc::syscall(libc::SYS_getpid) {
                    return true;
                }
            }
        }
        false
    }

    /// Returns why it failed.
    #[inline(always)]
    fn execute(&self, path: *const c_char, arguments: &[*const c_char]) -> i32 {
        // SAFETY: all are strings, or arrays of them, that end in null. A bare system call, since
        // a tallyprof that is recording this one would put its own runtime back.
        unsafe { libc::syscall(libc::SYS_execve, path, arguments.as_ptr(), self.environment.as_ptr()) };
        nix::errno::Errno::last_raw()
    }
}
