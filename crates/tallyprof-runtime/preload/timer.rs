//! The timer sampler: a CPU timer per thread, whose handler copies the registers and the stack.

use core::cell::Cell;
use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::arch::{self, SignalContext, Syscall};
use crate::kernel::{
    self, CLOCK_THREAD_CPU, CLOCK_THREAD_TICKS, CLOCK_THREAD_USER_TICKS, SignalAction, call, input, output,
};
use crate::layout::{self, Sample};
use crate::libc::Next;
use crate::linkage::cancel_signal;
use crate::session::Session;
use crate::signal_stack::{self, Relayed, SignalStack};
use crate::thread::{self, ThreadState, TimerState};
use crate::{clock, identity};

const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;
/// Once a thread has had this many ticks, only one in so many is reported where another sampler sees it too.
const TICKS_PER_CHECK: u64 = 6;
const BACKLOG_TO_WAKE: u64 = 4 << 20;
const BACKLOG_TO_DROP: u64 = 64 << 20;
const NEEDED_CALLS: [Syscall; 5] = [
    Syscall::Sigreturn,
    Syscall::Sigaction,
    Syscall::Sigaltstack,
    Syscall::TimerCreate,
    Syscall::TimerSettime,
];

/// The C library's handler, which gets every signal that is not from a timer.
static LIBRARY_HANDLER: AtomicUsize = AtomicUsize::new(0);
static HAS_CLAIMED: AtomicBool = AtomicBool::new(false);

impl TimerState {
    /// The time that the kernel's ticks have found the thread running since the last call: all, and in user code.
    fn advance(&self) -> (u64, u64) {
        let since = |last: &Cell<u64>, clock| {
            let now = kernel::clock_ns(clock);
            now.saturating_sub(last.replace(now))
        };
        (since(&self.ticks_ns, CLOCK_THREAD_TICKS), since(&self.user_ticks_ns, CLOCK_THREAD_USER_TICKS))
    }

    /// The time on the timer's clock since it was started. 0 if that may not be read.
    fn age_ns(&self, session: Session) -> u64 {
        kernel::clock_ns(clock_of(session)).saturating_sub(self.start_ns.get())
    }
}

/// `struct sigevent`, aimed at one thread.
#[repr(C)]
struct SignalEvent {
    value: usize,
    signal: i32,
    notify: i32,
    tid: i32,
    padding: [i32; 11],
}

/// The start of `siginfo_t`, for a timer.
#[repr(C)]
pub struct SignalInfo {
    signal_and_error: [i32; 2],
    code: i32,
    timer_and_overrun: [i32; 3],
    thread: *const ThreadState,
}

pub fn signal_bit() -> u64 {
    1 << (cancel_signal() - 1)
}

fn is_user_only(session: Session) -> bool {
    session.header.timer_user_only.load(Relaxed) != 0
}

fn clock_of(session: Session) -> i32 {
    if is_user_only(session) { CLOCK_THREAD_USER_TICKS } else { CLOCK_THREAD_CPU }
}

fn claim_signal() -> Option<()> {
    let (ours, present) = (on_timer_signal as *const (), kernel::signal_handler(cancel_signal())?);
    if present != ours as usize {
        LIBRARY_HANDLER.store(present, SeqCst);
        // SAFETY: the handler takes no lock and makes only system calls.
        unsafe { kernel::set_signal_handler(cancel_signal(), ours)? };
    }
    HAS_CLAIMED.store(true, Relaxed);
    Some(())
}

/// Stands for `rt_sigaction` if that is for the timer's signal, as in a loop that resets them all.
///
/// # Safety
/// The pointers must be null or valid.
pub unsafe fn keep_signal(signal: usize, new: *const SignalAction, old: *mut SignalAction) -> Option<isize> {
    (signal as c_int == cancel_signal() && HAS_CLAIMED.load(Relaxed)).then_some(())?;
    // A child of `vfork` has handlers of its own, but not its own memory.
    let thread = ThreadState::current();
    (thread.record.get().is_none() || identity::own_record(thread).is_some()).then_some(())?;
    let mut before = SignalAction::default();
    // SAFETY: passed on to the caller.
    unsafe {
        before.handler =
            new.as_ref().map_or(LIBRARY_HANDLER.load(SeqCst), |it| LIBRARY_HANDLER.swap(it.handler, SeqCst));
        old.as_mut().into_iter().for_each(|old| *old = core::mem::take(&mut before));
    }
    Some(0)
}

/// In musl, and from glibc 2.34 on, the first call installs the C library's handler.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cancel(thread: usize) -> c_int {
    static CANCEL: Next = Next::new(c"pthread_cancel");
    // SAFETY: the program's own argument.
    let result = unsafe { CANCEL.call([thread]) } as c_int;
    if HAS_CLAIMED.load(Relaxed) {
        claim_signal();
    }
    result
}

/// Starts the calling thread's timer, if the recorder wants one.
pub fn start(session: Session, thread: &ThreadState) {
    thread.timer.start_ns.set(0);
    let has_room = (signal_stack::IN_USE.load(Relaxed) as u64) < session.header.most_timers.load(Relaxed);
    let is_possible = has_room && NEEDED_CALLS.into_iter().all(kernel::allows);
    if session.wants_timer() && is_possible && arm(session, thread).is_none() {
        session.warn(layout::WARNING_NO_TIMER);
    }
}

fn arm(session: Session, thread: &ThreadState) -> Option<()> {
    const SIGEV_THREAD_ID: i32 = 4;
    let timer = &thread.timer;
    let stack = timer.stack.get().or_else(SignalStack::install)?;
    timer.stack.set(Some(stack));
    if !HAS_CLAIMED.load(Relaxed) {
        claim_signal()?;
    }
    let (period, tick) = (session.header.timer_period_ns.load(Relaxed), session.header.tick_ns.load(Relaxed));
    // A random phase, so that every moment of a thread's life is as likely to be sampled.
    let chance = clock::now_ns().wrapping_mul(SCRAMBLE) >> 24;
    let times = [period, 1 + chance % (period.saturating_sub(tick) + 1)].map(kernel::timespec);
    timer.signals.set(0);
    timer.is_slowed.set(false);
    timer.first_weight_ns.set(period.max(tick));
    timer.start_ns.set(kernel::clock_ns(clock_of(session)));
    timer.advance();
    let (value, tid) = (input(thread), kernel::tid() as i32);
    let event =
        SignalEvent { value, signal: cancel_signal(), notify: SIGEV_THREAD_ID, tid, padding: [0; 11] };
    let mut id = 0i32;
    // SAFETY: the structures have the kernel's layout, and the thread's state outlives its timer.
    unsafe {
        call(Syscall::TimerCreate, [clock_of(session) as usize, input(&event), output(&mut id)]).ok()?;
        stack.timer.store(id, SeqCst);
        call(Syscall::TimerSettime, [id as usize, 0, input(&times)]).ok().map(drop)
    }
}

fn stop(stack: &SignalStack) {
    if let id @ 0.. = stack.timer.swap(-1, SeqCst) {
        // SAFETY: takes no pointer.
        let _ = unsafe { call(Syscall::TimerDelete, [id as usize]) };
    }
}

pub fn stop_all() {
    signal_stack::all().for_each(stop);
}

/// Tells the recorder how long the calling thread has run and what it is called, as it is about to end.
pub fn note_age(thread: &ThreadState) {
    let session = Session::current().filter(|_| thread.timer.stack.get().is_some());
    if let Some((session, record)) = session.zip(identity::own_record(thread)) {
        thread::store_name(&record.name);
        record.last_age_ns.store(thread.timer.age_ns(session), Relaxed);
    }
}

/// A timer outlives its thread unless it is deleted.
pub fn end(thread: &ThreadState) {
    note_age(thread);
    if let Some(stack) = thread.timer.stack.take() {
        stop(stack);
        stack.remove();
    }
}

arch::relaying_handler!(on_timer_signal, on_signal);

/// Takes a sample, or returns the handler that is to run next.
///
/// # Safety
/// The kernel must have passed these to a handler whose stack pointer was `frame`.
#[unsafe(export_name = "tallyprof_own_timer_signal")]
pub unsafe extern "C" fn on_signal(
    _: c_int,
    info: &SignalInfo,
    context: &SignalContext,
    frame: usize,
) -> Relayed {
    const SI_TIMER: i32 = -2;
    if info.code == SI_TIMER {
        // SAFETY: `start` gave the timer this thread's state. Some programs borrow the thread pointer.
        let thread = unsafe { &*info.thread };
        match Session::current().filter(|session| !session.is_closed()) {
            Some(session) => sample(session, thread, context),
            None => thread.timer.stack.get().into_iter().for_each(stop),
        }
    } else if let handler @ 2.. = LIBRARY_HANDLER.load(SeqCst) {
        // It runs the program's cleanup handlers, so it gets the stack and the mask that it asked for.
        kernel::set_signal_mask(context.signal_mask | signal_bit());
        // SAFETY: passed on to the caller.
        return Relayed { handler, distance: unsafe { signal_stack::move_frame(frame, context, false) } };
    }
    Relayed { handler: 0, distance: 0 }
}

/// A timer that expires in the kernel is delivered where the thread returns to its own code. So a
/// long system call gives one sample, at the right place, that stands for all its time.
fn sample(session: Session, thread: &ThreadState, context: &SignalContext) {
    let signals = thread.timer.signals.replace(thread.timer.signals.get() + 1);
    let (is_mature, perf_sees) = (signals >= TICKS_PER_CHECK, session.header.perf_sees.load(Relaxed));
    let is_well_traced =
        thread.record.get().is_some_and(|record| record.is_well_traced.swap(0, Relaxed) != 0);
    set_pace(
        session,
        &thread.timer,
        is_mature && (is_well_traced || perf_sees & layout::PERF_SEES_KERNEL != 0),
    );
    let (all_ns, user_ns) = thread.timer.advance();
    let period_ns = session.header.timer_period_ns.load(Relaxed).max(session.header.tick_ns.load(Relaxed));
    let (weight_ns, in_kernel) = match all_ns {
        0 => (period_ns, context.is_leaving_system_call()),
        // The signal was blocked, or the timer slowed, so this is not where the time went.
        _ if user_ns > 3 * period_ns => (0, false),
        _ if is_user_only(session) => (user_ns, false),
        _ => (all_ns, user_ns * 2 < all_ns || context.is_leaving_system_call()),
    };
    let is_perfs = is_mature && perf_sees == layout::PERF_SEES_USER && !in_kernel;
    if !is_perfs || signals.is_multiple_of(TICKS_PER_CHECK) {
        post(session, thread, context, weight_ns, in_kernel);
    }
}

fn set_pace(session: Session, timer: &TimerState, is_slowed: bool) {
    if let Some(stack) = timer.stack.get().filter(|_| timer.is_slowed.replace(is_slowed) != is_slowed) {
        let period_ns = session.header.timer_period_ns.load(Relaxed);
        let slow_ns = TICKS_PER_CHECK * period_ns.max(session.header.tick_ns.load(Relaxed));
        let times = [kernel::timespec(if is_slowed { slow_ns } else { period_ns }); 2];
        // SAFETY: the times have the kernel's layout. A timer that was stopped has a number that is refused.
        let _ =
            unsafe { call(Syscall::TimerSettime, [stack.timer.load(Relaxed) as usize, 0, input(&times)]) };
    }
}

fn post(session: Session, thread: &ThreadState, context: &SignalContext, weight_ns: u64, in_kernel: bool) {
    let stack = StackRange::above(context.stack_pointer(), thread);
    let top = StackRange::under_handler(context.stack_pointer(), thread).filter(|_| !stack.is_the_threads);
    let has_room = session.header.unread_bytes.load(Relaxed) < BACKLOG_TO_DROP;
    let draft = has_room.then(|| {
        session.draft_for(
            thread,
            layout::MESSAGE_SAMPLE,
            size_of::<Sample>() + stack.bytes + top.as_ref().map_or(0, |top| top.bytes),
        )
    });
    let Some(draft) = draft.flatten() else {
        session.header.samples_lost.fetch_add(1, Relaxed);
        return;
    };
    // SAFETY: the body is ours and aligned, and has room for a sample and both stacks.
    let (sample, copied, top_bytes) = unsafe {
        let out = draft.body().add(size_of::<Sample>());
        let copied = stack.copy_to(out) & !7;
        let top = top.filter(|top| top.copy_to(out.add(copied)) == top.bytes);
        (&*draft.body().cast::<Sample>(), copied, top.map_or(0, |top| top.bytes))
    };
    draft.message.body_bytes.store((size_of::<Sample>() + copied + top_bytes) as u64, Relaxed);
    sample.top_bytes.store(top_bytes as u64, Relaxed);
    sample.weight_ns.store(weight_ns.max(thread.timer.first_weight_ns.take()), Relaxed);
    sample.age_ns.store(thread.timer.age_ns(session), Relaxed);
    sample.in_kernel.store(in_kernel.into(), Relaxed);
    thread::store_name(&sample.name);
    sample
        .registers
        .iter()
        .zip(context.dwarf_registers())
        .for_each(|(slot, value)| slot.store(value, Relaxed));
    if session.post(draft) > BACKLOG_TO_WAKE {
        session.wake_recorder();
    }
}

struct StackRange {
    start: usize,
    bytes: usize,
    is_the_threads: bool,
}

impl StackRange {
    fn above(start: usize, thread: &ThreadState) -> StackRange {
        let extent = [thread.stack_top.get(), thread.stack_bytes.get()].map(|it| it as u64);
        let (bytes, is_the_threads) = layout::stack_to_copy(start as u64, extent);
        StackRange { start, bytes: bytes as usize, is_the_threads }
    }

    /// The top of the thread's own, if a handler of the program's has interrupted that.
    fn under_handler(stack_pointer: usize, thread: &ThreadState) -> Option<StackRange> {
        thread.timer.stack.get().filter(|stack| stack.is_on_the_programs(stack_pointer))?;
        // The C library keeps a part of a thread's stack for itself.
        let bytes = (layout::STACK_TOP_BYTES as usize).min(thread.stack_bytes.get() / 2) & !7;
        Some(StackRange { start: thread.stack_top.get() - bytes, bytes, is_the_threads: false })
    }

    /// Copies as much as is readable, and returns how much that was.
    ///
    /// # Safety
    /// `out` must have room for `self.bytes`.
    unsafe fn copy_to(&self, out: *mut u8) -> usize {
        let (to, from) = ([out as usize, self.bytes], [self.start, self.bytes]);
        // SAFETY: the kernel stops at the first page that cannot be read, where a plain copy would fault.
        match unsafe {
            call(Syscall::ProcessVmReadv, [kernel::tid() as usize, input(&to), 1, input(&from), 1])
        } {
            Ok(copied) => copied,
            // Some containers and filters deny that call.
            Err(error) if error != kernel::EFAULT => {
                // The recorder reads any other from the running program.
                let bytes = if self.is_the_threads { self.bytes } else { 0 };
                // SAFETY: a thread's own stack is mapped from its stack pointer to its top.
                unsafe { out.copy_from_nonoverlapping(self.start as *const u8, bytes) };
                bytes
            }
            Err(_) => 0,
        }
    }
}
