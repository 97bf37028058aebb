//! Keeps the runtime from making a system call that the program's seccomp filters may forbid.
//!
//! Each filter is read as it is installed, and is never changed. What one thread may not call, no thread
//! of its process does. Every part of the runtime has a way to do without a call, or to do less.

use core::ffi::c_int;
use core::sync::atomic::Ordering::SeqCst;

use crate::arch::Syscall;
use crate::filter::{self, Rule, Verdict};
use crate::kernel::{self, FORBIDDEN, LOADERS_CALLS};
use crate::session::Session;
use crate::{clock, own_stack, thread, timer};

/// Another thread may be between its look at [`FORBIDDEN`] and its call, or waiting for the recorder.
const GRACE_NS: [u64; 2] = [2_000_000, 1_000_000_000];

/// `struct sock_fprog`.
#[repr(C)]
struct Program {
    length: u16,
    rules: *const Rule,
}

#[derive(Clone, Copy)]
pub enum Filter {
    Strict,
    Rules { program: usize, is_for_all_threads: bool },
}

/// For a program that installs filters with instructions of its own, and so at an unknown moment.
pub fn expect_unseen_filter() {
    own_stack::run(|| restrict(!LOADERS_CALLS, false));
}

impl Filter {
    /// What `prctl` installs, given these arguments.
    pub fn of_prctl([option, mode, program]: [usize; 3]) -> Option<Filter> {
        const PR_SET_SECCOMP: c_int = 22;
        match (option as c_int, mode, program) {
            (PR_SET_SECCOMP, 1, _) => Some(Filter::Strict),
            (PR_SET_SECCOMP, 2, 1..) => Some(Filter::Rules { program, is_for_all_threads: false }),
            _ => None,
        }
    }

    /// What `seccomp` does. Libraries probe for it with arguments that it refuses.
    pub fn of_seccomp([operation, flags, program]: [usize; 3]) -> Option<Filter> {
        const TSYNC: usize = 1;
        match (operation as u32, flags as u32, program) {
            (0, 0, 0) => Some(Filter::Strict),
            (1, _, 1..) => Some(Filter::Rules { program, is_for_all_threads: flags & TSYNC != 0 }),
            _ => None,
        }
    }

    /// # Safety
    /// As for [`Filter::install`].
    unsafe fn forbidden_calls(self) -> u64 {
        let Filter::Rules { program, .. } = self else { return !Syscall::Sigreturn.bit() };
        // SAFETY: passed on to the caller.
        let rules = unsafe {
            let program = kernel::is_readable(program).then(|| (program as *const Program).read());
            let program = program.filter(|it| !it.rules.is_null() && kernel::is_readable(it.rules as usize));
            program.map_or(&[][..], |it| core::slice::from_raw_parts(it.rules, it.length.into()))
        };
        let is_forbidden = |call: &&Syscall| match filter::verdict(rules, |offset| call.filtered_word(offset))
        {
            Verdict::Allowed => false,
            // Those two cannot do with an error: one would not return, and one leave signals blocked.
            Verdict::Refused => matches!(call, Syscall::Sigreturn | Syscall::Sigprocmask),
            Verdict::Forbidden => true,
        };
        Syscall::ALL.iter().filter(is_forbidden).fold(0, |calls, call| calls | call.bit())
    }

    /// `real` makes the program's call, and returns its result.
    ///
    /// # Safety
    /// The rules must be readable.
    pub unsafe fn install(self, real: impl FnOnce() -> isize) -> isize {
        let is_for_all_threads = matches!(self, Filter::Rules { is_for_all_threads: true, .. });
        own_stack::run(|| {
            // SAFETY: passed on to the caller.
            restrict(unsafe { self.forbidden_calls() }, is_for_all_threads && thread::has_made_threads());
        });
        if matches!(self, Filter::Strict) {
            clock::use_ticks();
        }
        let result = real();
        if let Some(session) = Session::current().filter(|_| result >= 0) {
            session.note_filter();
        }
        result
    }
}

/// Does first what can no longer be done afterwards.
fn restrict(calls: u64, awaits_other_threads: bool) {
    if calls & Syscall::Sigreturn.bit() != 0 {
        // First, or a thread that is just starting could get a timer after all the others have lost theirs.
        forbid(Syscall::Sigreturn.bit(), awaits_other_threads);
        timer::stop_all();
    }
    if let Some(session) = Session::current().filter(|_| calls & Syscall::Mremap.bit() != 0) {
        session.map_ahead();
    }
    forbid(calls, awaits_other_threads);
}

fn forbid(calls: u64, awaits_other_threads: bool) {
    let (before, start) = (FORBIDDEN.fetch_or(calls, SeqCst), clock::now_ns());
    let has_waited = || {
        let waited = clock::now_ns() - start;
        waited > GRACE_NS[usize::from(own_stack::stacks_in_use() > 1)]
    };
    while awaits_other_threads && calls & !before != 0 && !has_waited() {
        core::hint::spin_loop();
    }
}
