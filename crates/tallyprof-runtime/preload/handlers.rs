//! Puts a relay before each of the program's handlers that asks for a signal stack. See `signal_stack`.
//!
//! A relay stands for one handler for good, so it serves as that wherever the program may come by it.

use core::ffi::c_int;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::arch::{self, AltStack, RELAY_BYTES, RELAYS, SignalContext};
use crate::kernel::{self, SignalAction, input};
use crate::libc::{self, Next};
use crate::signal_stack::{self, HAS_GO, Relayed};
use crate::thread::ThreadState;

const SA_ONSTACK: c_int = 0x0800_0000;

/// By their relays.
static HANDLERS: [AtomicUsize; RELAYS] = [const { AtomicUsize::new(0) }; _];

/// The C library's `struct sigaction`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Action {
    handler: usize,
    mask: [u64; 16],
    flags: c_int,
    restorer: usize,
}

/// Go sets one handler for nearly all signals, in their order, and always in this way.
fn look_for_go(signal: c_int, action: &Action) {
    const SIGSEGV: c_int = 11;
    const SIGPIPE: c_int = 13;
    const SIGINFO_ONSTACK_RESTART: c_int = 0x1800_0004;
    static FOR_FAULTS: AtomicUsize = AtomicUsize::new(0);
    match (signal, action.flags, action.mask[0] as u16) {
        (SIGSEGV, SIGINFO_ONSTACK_RESTART, u16::MAX) => FOR_FAULTS.store(action.handler, Relaxed),
        (SIGPIPE, SIGINFO_ONSTACK_RESTART, u16::MAX) if action.handler == FOR_FAULTS.load(Relaxed) => {
            HAS_GO.store(true, Relaxed)
        }
        _ => {}
    }
}

/// `None` once all are taken. The handler then runs on the runtime's stack.
fn relay_for(handler: usize) -> Option<usize> {
    let take =
        |slot: &AtomicUsize| slot.compare_exchange(0, handler, SeqCst, SeqCst).unwrap_or_else(|taken| taken);
    let index = HANDLERS.iter().map(take).position(|before| before == 0 || before == handler)?;
    Some(relays as *const () as usize + index * RELAY_BYTES)
}

fn behind_relay(handler: usize) -> usize {
    let index = handler.wrapping_sub(relays as *const () as usize) / RELAY_BYTES;
    HANDLERS.get(index).map_or(handler, |slot| slot.load(SeqCst))
}

arch::handler_row!(relays, relay_signal);
arch::relaying_handler!(relay_signal, relay);

/// # Safety
/// As for [`signal_stack::move_frame`].
unsafe extern "C" fn relay(
    _: c_int,
    _: usize,
    context: *const SignalContext,
    frame: usize,
    index: usize,
) -> Relayed {
    // SAFETY: passed on to the caller.
    let distance = unsafe { signal_stack::move_frame(frame, context, true) };
    Relayed { handler: HANDLERS[index % RELAYS].load(SeqCst), distance }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
    static SIGACTION: Next = Next::new(c"sigaction");
    // SAFETY: the program's own arguments, with a handler that ends in its own.
    unsafe {
        let asking = new.as_ref().filter(|it| it.flags & SA_ONSTACK != 0 && it.handler > 1);
        let relayed = asking.and_then(|action| {
            look_for_go(signal, action);
            Some(Action { handler: relay_for(behind_relay(action.handler))?, ..*action })
        });
        let new = relayed.as_ref().map_or(new as usize, input);
        let result = SIGACTION.call([signal as usize, new, old as usize]) as c_int;
        if let Some(old) = old.as_mut().filter(|_| result == 0) {
            old.handler = behind_relay(old.handler);
        }
        result
    }
}

/// The same for the system call. `real` makes it with a new action.
///
/// # Safety
/// The action that `real` gives back must be at `old`, unless that is null.
pub unsafe fn set_action(
    new: *const SignalAction,
    old: *mut SignalAction,
    real: impl FnOnce(usize) -> isize,
) -> isize {
    // SAFETY: the kernel has just read the new one, and written the old.
    unsafe {
        let given = (!new.is_null() && kernel::is_readable(new as usize)).then(|| new.read_unaligned());
        let asking = given.filter(|it| it.flags & SA_ONSTACK as usize != 0 && it.handler > 1);
        let relayed =
            asking.and_then(|it| Some(SignalAction { handler: relay_for(behind_relay(it.handler))?, ..it }));
        let result = real(relayed.as_ref().map_or(new as usize, input));
        if let Some(old) = old.as_mut().filter(|_| result == 0) {
            old.handler = behind_relay(old.handler);
        }
        result
    }
}

/// The C library's header gives `signal` one of these two names.
macro_rules! returning_a_handler {
    ($($name:ident = $symbol:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(signal: usize, handler: usize) -> usize {
            static NEXT: Next = Next::new($symbol);
            // SAFETY: the program's own arguments.
            behind_relay(unsafe { NEXT.call([signal, handler]) })
        }
    )*};
}

returning_a_handler!(signal = c"signal", __sysv_signal = c"__sysv_signal");

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const AltStack, old: *mut AltStack) -> c_int {
    static SIGALTSTACK: Next = Next::new(c"sigaltstack");
    // SAFETY: the program's own arguments.
    let result = unsafe {
        let real = |arguments| SIGALTSTACK.call(arguments) as c_int as isize;
        signal_stack::set_programs(ThreadState::current().timer.stack.get(), new, old, real)
    };
    result.map_or_else(libc::fail, |it| it as c_int)
}

arch::checked_longjmp!(choose_longjmp);

/// Where a fortified `longjmp` leads. The real one may leave a higher stack only if the kernel has that
/// for the signal stack.
extern "C" fn choose_longjmp(stack_pointer: usize) -> usize {
    static CHECKED: Next = Next::new(c"__longjmp_chk");
    static UNCHECKED: Next = Next::new(c"siglongjmp");
    let is_on_it =
        ThreadState::current().timer.stack.get().is_some_and(|it| it.is_on_the_programs(stack_pointer));
    if is_on_it { &UNCHECKED } else { &CHECKED }.resolve()
}
