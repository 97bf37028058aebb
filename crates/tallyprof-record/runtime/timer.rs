//! The timer sampler: a CPU timer per thread, whose handler copies the registers and the stack.

use core::cell::Cell;
use core::ffi::c_void;
use core::mem::size_of;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::arch::{Call, SignalContext};
use crate::kernel::{
    self, CLOCK_THREAD_CPU, CLOCK_THREAD_TICKS, CLOCK_THREAD_USER_TICKS, call, input, output,
};
use crate::layout::{self, STACK_COPY_BYTES, Sample};
use crate::session::Session;
use crate::thread::{self, ThreadState};

/// glibc keeps this signal for itself, to change user IDs in all threads. It does not let a program
/// block, handle or wait for it, so sampling survives whatever a program does with its signals.
const SIGNAL: i32 = 33;
/// How much is copied of a stack whose end is unknown, such as a coroutine's.
const FOREIGN_STACK_BYTES: usize = 64 << 10;
const SCRAMBLE: u64 = 0x9e37_79b9_7f4a_7c15;
const BACKLOG_TO_WAKE: u64 = 4 << 20;
const BACKLOG_TO_DROP: u64 = 64 << 20;

/// glibc's handler, which gets every signal that is not from a timer.
static LIBRARY_HANDLER: AtomicUsize = AtomicUsize::new(0);

pub struct TimerState {
    is_running: Cell<bool>,
    id: Cell<i32>,
    /// What the first sample stands for at least. It makes threads shorter than a tick count fairly.
    first_weight_ns: Cell<u64>,
    cpu_ns: Cell<u64>,
    ticks_ns: Cell<u64>,
    user_ticks_ns: Cell<u64>,
}

impl TimerState {
    /// The signals that must stay unblocked in this thread.
    pub fn signals_needed(&self) -> u64 {
        u64::from(self.is_running.get()) << (SIGNAL - 1)
    }

    /// The CPU time since the last call, and whether the kernel's ticks found most of it in the kernel.
    fn advance(&self) -> (u64, bool) {
        let since = |last: &Cell<u64>, clock| {
            let now = kernel::clock_ns(clock);
            now.saturating_sub(last.replace(now))
        };
        let all = since(&self.ticks_ns, CLOCK_THREAD_TICKS);
        let user = since(&self.user_ticks_ns, CLOCK_THREAD_USER_TICKS);
        (since(&self.cpu_ns, CLOCK_THREAD_CPU), user * 2 < all)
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
struct SignalInfo {
    signal_and_error: [i32; 2],
    code: i32,
    timer_and_overrun: [i32; 3],
    thread: *const ThreadState,
}

type Handler = extern "C" fn(i32, &SignalInfo, &SignalContext);

pub fn is_wanted(session: Session) -> bool {
    session.header.timer_period_ns.load(Relaxed) != 0 && !session.is_closed()
}

/// glibc installs its own handler when the first thread is made, so this is repeated after that.
pub fn claim_signal() {
    let (ours, present) = (on_signal as Handler as *const (), kernel::signal_handler(SIGNAL));
    if present != ours as usize {
        LIBRARY_HANDLER.store(present, SeqCst);
        // SAFETY: the handler takes no lock and makes only system calls.
        unsafe { kernel::set_signal_handler(SIGNAL, ours) };
    }
}

/// Starts the calling thread's timer, if the recorder wants one.
pub fn start(session: Session, thread: &ThreadState) {
    const SIGEV_THREAD_ID: i32 = 4;
    let timer = &thread.timer;
    timer.is_running.set(false);
    if !is_wanted(session) {
        return;
    }
    claim_signal();
    let (period, tick) = (session.header.timer_period_ns.load(Relaxed), session.header.tick_ns.load(Relaxed));
    // A random phase, so that every moment of a thread's life is as likely to be sampled.
    let chance = kernel::clock_ns(kernel::CLOCK_MONOTONIC).wrapping_mul(SCRAMBLE) >> 24;
    let times = [period, 1 + chance % (period.saturating_sub(tick) + 1)].map(kernel::timespec);
    timer.first_weight_ns.set(period.max(tick));
    timer.advance();
    let (value, tid) = (input(thread), kernel::tid() as i32);
    let event = SignalEvent { value, signal: SIGNAL, notify: SIGEV_THREAD_ID, tid, padding: [0; 11] };
    let mut id = 0i32;
    // SAFETY: the structures have the kernel's layout, and the thread's state outlives its timer.
    let started = unsafe {
        call(Call::TimerCreate, [CLOCK_THREAD_CPU as usize, input(&event), output(&mut id)])
            .and_then(|_| call(Call::TimerSettime, [id as usize, 0, input(&times)]))
    };
    timer.id.set(id);
    timer.is_running.set(started.is_ok());
    if started.is_err() {
        session.note_mishap(layout::MISHAP_NO_TIMER);
    }
}

fn stop(thread: &ThreadState) {
    if thread.timer.is_running.replace(false) {
        // SAFETY: takes no pointer.
        let _ = unsafe { call(Call::TimerDelete, [thread.timer.id.get() as usize]) };
    }
}

/// A timer outlives its thread unless it is deleted.
pub extern "C" fn on_thread_exit(_: *mut c_void) {
    stop(thread::current());
}

extern "C" fn on_signal(signal: i32, info: &SignalInfo, context: &SignalContext) {
    const SI_TIMER: i32 = -2;
    if info.code != SI_TIMER {
        if let handler @ 2.. = LIBRARY_HANDLER.load(SeqCst) {
            // SAFETY: it was this signal's handler, and is given what the kernel gave us.
            unsafe { core::mem::transmute::<usize, Handler>(handler)(signal, info, context) };
        }
        return;
    }
    // SAFETY: `start` gave the timer this thread's state. Some programs borrow the thread pointer.
    let thread = unsafe { &*info.thread };
    match Session::current().filter(|session| !session.is_closed()) {
        Some(session) => sample(session, thread, context),
        None => stop(thread),
    }
}

/// A timer that expires in the kernel is delivered where the thread returns to its own code. So a
/// long system call gives one sample, at the right place, that stands for all its time.
fn sample(session: Session, thread: &ThreadState, context: &SignalContext) {
    let (elapsed_ns, ticked_in_kernel) = thread.timer.advance();
    let weight_ns = elapsed_ns.max(thread.timer.first_weight_ns.take());
    let in_kernel = ticked_in_kernel || context.is_leaving_system_call();
    if !in_kernel && session.header.timer_kernel_only.load(Relaxed) != 0 {
        return;
    }
    let stack = Stack::above(context.stack_pointer(), thread);
    let has_room = session.header.unread_bytes.load(Relaxed) < BACKLOG_TO_DROP;
    let draft = has_room.then(|| session.draft(layout::MESSAGE_SAMPLE, size_of::<Sample>() + stack.bytes));
    let Some(draft) = draft.flatten() else {
        session.header.samples_lost.fetch_add(1, Relaxed);
        return;
    };
    // SAFETY: the body is ours and aligned, and has room for a sample and the stack.
    let (sample, copied) =
        unsafe { (&*draft.body().cast::<Sample>(), stack.copy_to(draft.body().add(size_of::<Sample>()))) };
    draft.message.body_bytes.store((size_of::<Sample>() + copied) as u64, Relaxed);
    sample.weight_ns.store(weight_ns, Relaxed);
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

struct Stack {
    start: usize,
    bytes: usize,
    is_the_threads: bool,
}

impl Stack {
    fn above(start: usize, thread: &ThreadState) -> Stack {
        let depth =
            thread.stack_top.get().checked_sub(start).filter(|&depth| depth <= thread.stack_bytes.get());
        let bytes = depth.unwrap_or(FOREIGN_STACK_BYTES).min(STACK_COPY_BYTES as usize);
        Stack { start, bytes, is_the_threads: depth.is_some() }
    }

    /// Copies as much as is readable, and returns how much that was.
    ///
    /// # Safety
    /// `out` must have room for `self.bytes`.
    unsafe fn copy_to(&self, out: *mut u8) -> usize {
        let (to, from) = ([out as usize, self.bytes], [self.start, self.bytes]);
        // SAFETY: the kernel stops at the first page that cannot be read, where a plain copy would fault.
        match unsafe { call(Call::ProcessVmReadv, [kernel::tid() as usize, input(&to), 1, input(&from), 1]) }
        {
            Ok(copied) => copied,
            // Some containers deny that call.
            Err(error) if error != kernel::EFAULT && self.is_the_threads => {
                // SAFETY: a thread's own stack is mapped from its stack pointer to its top.
                unsafe { out.copy_from_nonoverlapping(self.start as *const u8, self.bytes) };
                self.bytes
            }
            Err(_) => 0,
        }
    }
}
