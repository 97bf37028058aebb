//! Hands the runtime on to the programs that this one starts. See `environment` and `handover`.
//!
//! The C library starts nearly all of them through its own `execve`, also for `system`, `popen` and
//! `posix_spawn`. A library cannot stand in front of that, so a jump replaces its system call.

use core::ffi::{CStr, c_int};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::executable::{Executable, Target};
use crate::handover::Handover;
use crate::layout::{self, Thread};
use crate::libc::{Next, Strings};
use crate::session::Session;
use crate::thread::ThreadState;
use crate::{arch, clock, environment, identity, kernel, lookup, own_stack, process, timer};

/// The recorder holds a thread for some microseconds, unless it was killed in them.
const HOLD_TIMEOUT_NS: u64 = 1_000_000_000;

/// # Safety
/// No other thread may be running, and `--calls` must have patched the C library if it is going to.
pub unsafe fn hook_c_library() -> Option<()> {
    let execve = lookup::in_c_library(c"execve")?;
    // SAFETY: the function is longer than this, and the jump leads to code that does what it replaces.
    unsafe {
        let (address, jump) =
            arch::jump_from_execve(&*(execve as *const [u8; 32]), in_execve as *const () as usize)?;
        kernel::overwrite(address, &jump)
    }
}

arch::execve_detour!(in_execve, execve);

/// Returns what the system call does.
///
/// # Safety
/// As for `execve`.
unsafe extern "C" fn execve(path: usize, arguments: usize, environment: usize) -> isize {
    // SAFETY: passed on to the caller.
    unsafe { start(Target::path(path), environment, |environment| call_execve(path, arguments, environment)) }
}

/// The recorder knows by the name that the time here is the program's.
///
/// # Safety
/// As for `execve`.
#[inline(never)]
#[unsafe(export_name = "tallyprof_programs_execve")]
pub unsafe fn call_execve(path: usize, arguments: usize, environment: usize) -> isize {
    // SAFETY: passed on to the caller.
    unsafe { arch::syscall(arch::SYS_EXECVE, [path, arguments, environment, 0, 0, 0]) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fexecve(file: usize, arguments: usize, environment: usize) -> c_int {
    static FEXECVE: Next = Next::new(c"fexecve");
    // SAFETY: the program's own arguments, with an environment that differs in one variable.
    unsafe {
        let real = |environment| FEXECVE.call([file, arguments, environment]) as c_int as isize;
        start(Target::at(file, c"".as_ptr() as usize), environment, real) as c_int
    }
}

/// Calls `real` with the environment that the new program should get in place of this one.
///
/// # Safety
/// `environment` must be null, or an array of strings that ends in null.
pub unsafe fn start(target: Target, environment: usize, real: impl FnOnce(usize) -> isize) -> isize {
    process::notice_bare_fork();
    let (mut changed, mut handover, mut record) = (None, None, None);
    own_stack::run(|| {
        let is_valid = |_: &Executable| environment == 0 || kernel::is_readable(environment);
        let Some(executable) = Executable::examine(target).filter(is_valid) else { return };
        let entry = choose_entry(executable, &mut handover);
        // SAFETY: passed on to the caller.
        changed = unsafe { environment::environment_with(environment as Strings, entry) };
        timer::note_age(ThreadState::current());
        record = identity::own_record(ThreadState::current()).inspect(|record| bar_tracing(record));
        if executable == Executable::Static && entry.is_some() {
            ask_for_injection();
        }
    });
    let result = real(changed.map_or(environment, |changed| changed as usize));
    record.inspect(|record| record.tracing.store(layout::UNTRACED, SeqCst));
    result
}

/// The runtime's entry in the new program's `LD_PRELOAD`. A loader that cannot open it would complain.
fn choose_entry(executable: Executable, handover: &mut Option<Handover>) -> Option<&CStr> {
    let session = Session::current().filter(|session| !session.is_closed())?;
    let entry = match executable {
        Executable::Foreign => None,
        _ if environment::can_children_open_runtime() => Some(crate::session::runtime_path()),
        // Nothing would close the descriptors.
        Executable::Static | Executable::Closed => None,
        Executable::Dynamic => Handover::receive(session).map(|new| handover.insert(new).runtime_path()),
    };
    if entry.is_none() {
        session.header.programs_missed.fetch_add(1, Relaxed);
    }
    entry
}

fn ask_for_injection() {
    if let Some(session) = Session::current()
        && identity::ask(session, layout::QUESTION_INJECT, 0).is_none()
    {
        session.header.programs_missed.fetch_add(1, Relaxed);
    }
}

/// A setuid program that starts while its thread is being traced does not get its privileges.
fn bar_tracing(record: &Thread) {
    let deadline = clock::now_ns() + HOLD_TIMEOUT_NS;
    while record.tracing.compare_exchange(layout::UNTRACED, layout::UNTRACEABLE, SeqCst, SeqCst)
        == Err(layout::TRACED)
        && clock::now_ns() < deadline
    {
        kernel::yield_cpu();
    }
}
