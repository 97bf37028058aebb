//! The life of a process: start, `fork`, and pausing.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use crate::arch::{self, Syscall};
use crate::kernel::{self, call, input};
use crate::layout::{self, MESSAGE_PAUSE, MESSAGE_RESUME};
use crate::libc::{Next, Strings};
use crate::session::Session;
use crate::signal_stack::SignalStack;
use crate::thread::{self, InRuntime};
use crate::{clock, counting, exec, handover, identity, loader, lookup, memory, modules, preload, sandbox};
use crate::{spawn, system_call, timer, unwinding};

/// A page that the kernel clears in the child of any kind of fork. So a child cannot count into
/// its parent's tables, even if it was made by a bare system call.
#[repr(C, align(4096))]
pub struct Gate {
    /// [`arch::thread_state_offset`] while hooks may count, else 0: one load serves as both.
    open: AtomicUsize,
    /// 0 until this process has told the recorder of itself.
    pub process: AtomicU64,
    /// As the recorder knows it.
    pub pid: AtomicU64,
    /// A bit for each of the runtime's stacks that a thread is on.
    pub stacks: AtomicU64,
}

pub static GATE: Gate = Gate {
    open: AtomicUsize::new(0),
    process: AtomicU64::new(0),
    pid: AtomicU64::new(0),
    stacks: AtomicU64::new(0),
};

/// The hooks rely on this order.
#[derive(Clone, Copy)]
pub enum Mode {
    Starting,
    Counting,
    Paused,
    Off,
}

pub static MODE: AtomicU8 = AtomicU8::new(Mode::Starting as u8);

/// The largest stack that the main thread is assumed to have, whatever its limit.
const MAIN_STACK_BYTES: usize = 64 << 20;
/// A program that pauses and resumes in a tight loop waits for the recorder past this backlog.
const BACKLOG_BYTES: u64 = 1 << 20;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = ensure_started;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = at_exit;

pub fn is_in(mode: Mode) -> bool {
    MODE.load(SeqCst) == mode as u8
}

fn enter(mode: Mode) {
    MODE.store(mode as u8, SeqCst);
    refresh_gate();
}

pub fn refresh_gate() {
    loop {
        let counting = is_in(Mode::Counting);
        GATE.open.store(if counting { arch::thread_state_offset() } else { 0 }, SeqCst);
        if counting == is_in(Mode::Counting) {
            return;
        }
    }
}

pub fn switch_off() {
    enter(Mode::Off);
}

/// Runs `work` on a stack of the runtime's, with all signals blocked.
pub fn on_own_stack<F: FnOnce()>(work: F) {
    unsafe extern "C" fn run<F: FnOnce()>(work: usize) {
        // SAFETY: it is the closure below, which is not used again.
        unsafe { (work as *const F).read()() }
    }
    let work = core::mem::ManuallyDrop::new(work);
    // SAFETY: the closure outlives the call.
    unsafe { arch::call_on_own_stack(input(&work), run::<F>) };
}

/// The runtime asks the loader to be the first with its constructor. Only one library can be, and before
/// glibc 2.34 that is libpthread. But every other library calls this hook before its own constructors.
#[unsafe(export_name = "__gmon_start__")]
pub extern "C" fn ensure_started() {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if HAS_STARTED.load(Relaxed) || HAS_STARTED.swap(true, Relaxed) {
        return;
    }
    let early_calls = counting::EARLY_COUNT.load(Relaxed);
    on_own_stack(start);
    if let Some(session) = Session::current().filter(|_| !is_in(Mode::Off)) {
        enter(Mode::Counting);
        counting::count_early_calls(session, early_calls);
        if session.header.hides_filters.load(Relaxed) != 0 {
            sandbox::expect_unseen_filter();
        }
    }
}

/// No other thread is running yet, and no signal is blocked, since it is not known whether that is allowed.
fn start() {
    clock::prepare();
    unwinding::prepare();
    system_call::SYSCALL.resolve();
    // SAFETY: this is the start. glibc's loader has that variable, which holds the program's `argv`.
    let (files, arguments) =
        unsafe { (handover::inherited(), lookup::next(c"_dl_argv").map(|it| *(it as *const Strings))) };
    let session = arguments.and_then(|_| Session::open(files.as_ref().map(|[_, shared]| shared)));
    // The first frame starts at the word before the arguments.
    memory::prepare((arguments.unwrap_or_default() as u64).wrapping_sub(8));
    let Some(arguments) = arguments else { return switch_off() };
    if files.is_some() {
        // SAFETY: the kernel puts the environment after the null that ends the arguments.
        unsafe { preload::blank_own_entry(arguments.add(preload::as_slice(arguments).len() + 1)) };
    }
    match session.filter(|session| !session.is_closed()).zip(InRuntime::enter(thread::current())) {
        Some((session, in_runtime)) => join(session, &in_runtime, arguments),
        None => switch_off(),
    }
    // Also after the recording, when children must not look for the runtime any more.
    // SAFETY: see above.
    if unsafe { exec::hook_c_library() }.is_none() {
        session.inspect(|session| session.warn(layout::WARNING_NO_LOADER_HOOK));
    }
}

fn join(session: Session, in_runtime: &InRuntime<'_>, arguments: Strings) {
    static REGISTER_ATFORK: Next = Next::new(c"__register_atfork");
    let signal_mask = kernel::set_signal_mask(!0);
    preload::prepare();
    spawn::prepare(session);
    // SAFETY: the gate is one whole page of ours; the handler takes no arguments and is never unloaded.
    unsafe {
        let _ = call(Syscall::Madvise, [input(&GATE), arch::PAGE_BYTES, kernel::MADV_WIPEONFORK]);
        REGISTER_ATFORK.call([0, 0, after_fork as *const () as usize, 0]);
    }
    // The arguments lie just above the first frame.
    in_runtime.thread.set_stack(arguments as usize, MAIN_STACK_BYTES);
    identity::note_start(session);
    take_number(session, in_runtime);
    // Before patching, so that the time for that is sampled too.
    timer::start(session, in_runtime.thread);
    // SAFETY: these are the program's own arguments, and this is its only thread.
    unsafe { loader::start(session, arguments) };
    announce(session, in_runtime);
    modules::for_each_object(|object| memory::note_module(session, object));
    // glibc sees to the other threads.
    kernel::set_signal_mask(signal_mask & !timer::SIGNAL_BIT);
}

fn take_number(session: Session, in_runtime: &InRuntime<'_>) {
    GATE.process.store(session.header.last_process.fetch_add(1, Relaxed) + 1, Relaxed);
    GATE.pid.store(identity::learn(session, in_runtime.thread), Relaxed);
}

fn announce(session: Session, in_runtime: &InRuntime<'_>) {
    modules::post(session, modules::listed());
    thread::register(session, in_runtime);
    if is_in(Mode::Paused) {
        post_pause(session, true);
    }
}

/// In the child of a fork, leaves the parent's tables behind and announces the new process.
pub fn notice_fork(session: Session, in_runtime: &InRuntime<'_>) {
    if GATE.process.load(Relaxed) == 0 && !is_in(Mode::Starting) {
        in_runtime.forget_tables();
        memory::ProcessCounts::leave();
        SignalStack::forget_all_but(in_runtime.thread.timer.stack.get());
        identity::note_fork();
        take_number(session, in_runtime);
        timer::start(session, in_runtime.thread);
        announce(session, in_runtime);
        refresh_gate();
    }
}

/// For a fork that the C library was not told of.
pub fn notice_bare_fork() {
    if GATE.process.load(Relaxed) == 0 {
        with_session(|_, _| {});
    }
}

/// Runs `work` as the runtime's own, in a process that the recorder knows of.
pub fn with_session(work: impl FnOnce(Session, &InRuntime<'_>)) {
    if !is_in(Mode::Off) {
        on_own_stack(|| with_session_here(work));
    }
}

/// The same, for a thread that is on a stack of the runtime's.
pub fn with_session_here(work: impl FnOnce(Session, &InRuntime<'_>)) {
    let Some(session) = Session::current().filter(|_| !is_in(Mode::Off)) else { return };
    if session.is_closed() {
        return switch_off();
    }
    if let Some(in_runtime) = InRuntime::enter(thread::current()) {
        notice_fork(session, &in_runtime);
        work(session, &in_runtime);
    }
}

extern "C" fn after_fork() {
    // The kernel has not cleared the gate if it is older than 4.14, or a filter kept us from asking.
    [&GATE.process, &GATE.stacks].into_iter().for_each(|word| word.store(0, Relaxed));
    GATE.open.store(0, SeqCst);
    spawn::forget_starting_threads();
    with_session(|_, _| {});
}

extern "C" fn at_exit() {
    loader::at_exit();
    timer::note_age(thread::current());
}

fn post_pause(session: Session, paused: bool) {
    let Some(draft) = session.draft_essential(if paused { MESSAGE_PAUSE } else { MESSAGE_RESUME }, 0) else {
        return;
    };
    if session.post(draft) > BACKLOG_BYTES && !session.await_recorder() {
        session.give_up_if_abandoned();
    }
}

/// Pauses or resumes counts and samples for the whole process, as in glibc.
#[unsafe(no_mangle)]
extern "C" fn moncontrol(on: c_int) {
    let (from, to) = if on == 0 { (Mode::Counting, Mode::Paused) } else { (Mode::Paused, Mode::Counting) };
    if !is_in(from) {
        return;
    }
    with_session(|session, _| {
        if MODE.compare_exchange(from as u8, to as u8, SeqCst, SeqCst).is_ok() {
            refresh_gate();
            if on == 0 {
                memory::ProcessCounts::empty_caches();
            }
            post_pause(session, on == 0);
        }
    });
}

/// glibc's would start a timer, and write gmon.out at the end.
#[unsafe(no_mangle)]
extern "C" fn __monstartup(_low: usize, _high: usize) {
    const SIGPROF: i32 = 27;
    static HANDLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn ignore(_: c_int) {}
    ensure_started();
    // Alone, a `-pg` program has a handler for this signal, and so survives it.
    if !HANDLED.swap(true, Relaxed) {
        // SAFETY: the handler does nothing.
        unsafe { kernel::set_signal_handler(SIGPROF, ignore as *const ()) };
        with_session(|session, _| loader::speed_up_hooks(session));
    }
    moncontrol(1);
}

#[unsafe(no_mangle)]
extern "C" fn monstartup(low: usize, high: usize) {
    __monstartup(low, high);
}

/// Counting goes on, so that destructors are counted too.
#[unsafe(no_mangle)]
extern "C" fn _mcleanup() {}
