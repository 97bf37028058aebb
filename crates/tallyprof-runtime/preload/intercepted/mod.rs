//! The system calls that rewritten code brings to the runtime before it makes them.
//!
//! Where basic blocks are counted, they are those that could get in the way of that. A static program has no functions
//! for the runtime to stand in front of, and perhaps no symbols, so there they are all that it must know of.

mod children;
mod x86_64;

use core::ffi::c_int;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

pub use self::x86_64::{child, system_call};
use crate::arch::{self, SystemCall};
use crate::executable::Target;
use crate::plan_layout::{AfterHook, calls};
use crate::sandbox::Filter;
use crate::session::Session;
use crate::thread::{self, ThreadState};
use crate::{
    address_limit, blocks, exec, gs_base, handlers, identity, linkage, loader, memory, own_stack,
    signal_stack, thread_start, timer,
};

/// By the low byte of a call's number: 0 if it may be of interest, and else [`AfterHook::Make`].
static FILTER: [AtomicU8; 256] = [const { AtomicU8::new(AfterHook::Make as u8) }; _];

/// Before any module is patched.
pub fn prepare() {
    let numbers = calls::FOR_BLOCKS.iter().chain(calls::FOR_STATIC.iter().filter(|_| linkage::is_static()));
    numbers.for_each(|&number| FILTER[number as usize % 256].store(0, Relaxed));
}

#[unsafe(export_name = "tallyprof_own_system_call")]
extern "C" fn before(call: &mut SystemCall) -> AfterHook {
    let (number, [a, b, c, ..]) = (call.number as u32, call.arguments);
    let Some(session) = Session::current() else { return AfterHook::Make };
    if matches!(number, calls::CLONE | calls::CLONE3 | calls::FORK) {
        return children::before(session, number, call.arguments);
    }
    if gs_base::counts_blocks() && calls::FOR_BLOCKS.contains(&number) {
        own_stack::run(|| blocks::before_call(session, number, [a, b, c]));
    }
    // SAFETY: the program's own arguments.
    match linkage::is_static().then(|| unsafe { stand_in(number, call.arguments) }).flatten() {
        Some(result) => {
            call.number = result as usize;
            AfterHook::Skip
        }
        None => AfterHook::Make,
    }
}

/// Returns the result, if it has made the call.
///
/// # Safety
/// The arguments must be valid for the call.
unsafe fn stand_in(number: u32, arguments @ [a, b, c, d, ..]: [usize; 6]) -> Option<isize> {
    let thread = ThreadState::current();
    // SAFETY: passed on to the caller. An argument is replaced only by one of its kind.
    unsafe {
        let make = || arch::syscall(number, arguments);
        let make_with = |index: usize, value: usize| {
            arch::syscall(number, core::array::from_fn(|at| if at == index { value } else { arguments[at] }))
        };
        let with_limits = |process: usize, resource: usize, new: Option<usize>, old: usize| {
            let surplus =
                Some(address_limit::surplus(process as c_int, resource as c_int)).filter(|&it| it != 0)?;
            let real = |raised| new.map_or_else(make, |index| make_with(index, raised)) as usize;
            let new = new.map_or(0, |index| arguments[index]);
            Some(address_limit::adjusted(surplus, new as _, old as _, real) as isize)
        };
        match number {
            calls::EXECVE => Some(exec::start(Target::path(a), c, |it| exec::call_execve(a, b, it))),
            calls::EXECVEAT => Some(exec::start(Target::at(a, b), d, |it| make_with(3, it))),
            calls::SIGACTION => timer::keep_signal(a, b as _, c as _)
                .or_else(|| Some(handlers::set_action(b as _, c as _, |new| make_with(1, new)))),
            calls::SIGALTSTACK => {
                let real = |[new, old]: [usize; 2]| arch::syscall(number, [new, old, 0, 0, 0, 0]);
                let result = signal_stack::set_programs(thread.timer.stack.get(), a as _, b as _, real);
                Some(result.unwrap_or_else(|error| -(error as isize)))
            }
            calls::PRCTL => Some(Filter::of_prctl([a, b, c])?.install(make)),
            calls::SECCOMP => Some(Filter::of_seccomp([a, b, c])?.install(make)),
            calls::GETRLIMIT => with_limits(0, a, None, b),
            calls::SETRLIMIT => with_limits(0, a, Some(1), 0),
            calls::PRLIMIT => with_limits(a, b, Some(2), d),
            calls::MLOCKALL => Some(make_with(0, memory::prepare_to_lock(a))),
            calls::SET_ROBUST_LIST => {
                let result = make();
                identity::own_record(thread).inspect(|record| thread::link_robust_futex(record));
                Some(result)
            }
            _ => {
                observe(thread, number, [a, b]);
                None
            }
        }
    }
}

fn observe(thread: &ThreadState, number: u32, [start, bytes]: [usize; 2]) {
    match number {
        calls::MPROTECT => thread.last_unprotected.set([start, bytes]),
        // A detached thread of musl's unmaps its own stack, and then exits without one.
        calls::MUNMAP if arch::thread_pointer().wrapping_sub(start) >= bytes => {}
        calls::MUNMAP | calls::EXIT if identity::own_record(thread).is_some() => thread_start::end(),
        calls::EXIT_GROUP if identity::own_record(thread).is_some() => {
            loader::at_exit();
            timer::note_age(thread);
        }
        _ => {}
    }
}
