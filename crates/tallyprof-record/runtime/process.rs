//! The life of a process: start, `fork`, and pausing.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use crate::arch::{self, Call};
use crate::kernel::{self, call, input};
use crate::layout::{self, MESSAGE_PAUSE, MESSAGE_RESUME};
use crate::libc::{Next, Strings};
use crate::session::Session;
use crate::thread::{self, Inside};
use crate::{counting, exec, libc, loader, memory, modules, preload, spawn, timer, unwinding};

/// A page that the kernel clears in the child of any kind of fork. So a child cannot count into
/// its parent's tables, even if it was made by a bare system call.
#[repr(C, align(4096))]
pub struct Gate {
    /// [`arch::thread_state_offset`] while hooks may count, else 0: one load serves as both.
    open: AtomicUsize,
    /// 0 until this process has told the recorder of itself.
    pub process: AtomicU64,
    pub pid: AtomicU64,
}

pub static GATE: Gate =
    Gate { open: AtomicUsize::new(0), process: AtomicU64::new(0), pid: AtomicU64::new(0) };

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
static CONSTRUCTOR: extern "C" fn(c_int, Strings) = start;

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

/// Runs before every other library's constructor, the C library's included.
#[unsafe(export_name = "tallyprof_own_start")]
extern "C" fn start(_: c_int, arguments: Strings) {
    static REGISTER_ATFORK: Next = Next::new(c"__register_atfork");
    let early_calls = counting::EARLY_COUNT.load(Relaxed);
    // SAFETY: no other thread can be changing it. The C library's constructor sets it.
    let is_first = unsafe { libc::environ }.is_null();
    // The first frame starts at the word before the arguments.
    memory::prepare(arguments as u64 - 8);
    exec::prepare();
    unwinding::prepare();
    let is_glibc = libc::lookup(c"gnu_get_libc_version").is_some();
    let Some(session) = is_glibc.then(Session::open).flatten().filter(|session| !session.is_closed()) else {
        return switch_off();
    };
    if !is_first && session.header.patches_entries.load(Relaxed) != 0 {
        session.note_mishap(layout::MISHAP_STARTED_LATE);
    }
    crate::clock::prepare();
    preload::prepare();
    spawn::prepare(session);
    if let Some(inside) = Inside::enter(thread::current()) {
        // SAFETY: the gate is one whole page of ours; the handler takes no arguments and is never unloaded.
        unsafe {
            let _ = call(Call::Madvise, [input(&GATE), arch::PAGE_BYTES, kernel::MADV_WIPEONFORK]);
            REGISTER_ATFORK.call([0, 0, after_fork as *const () as usize, 0]);
        }
        // The arguments lie just above the first frame.
        inside.thread.set_stack(arguments as usize, MAIN_STACK_BYTES);
        // First, so that the time spent patching is sampled too.
        timer::start(session, inside.thread);
        // SAFETY: glibc passes the program's own `argv` to constructors.
        unsafe { loader::start(session, arguments) };
        announce(session, &inside);
        modules::for_each_object(|object| memory::note_module(session, object));
    }
    enter(Mode::Counting);
    counting::count_early_calls(session, early_calls);
}

fn announce(session: Session, inside: &Inside<'_>) {
    GATE.process.store(session.header.last_process.fetch_add(1, Relaxed) + 1, Relaxed);
    GATE.pid.store(kernel::pid(), Relaxed);
    modules::post(session);
    thread::register(session, inside);
    if is_in(Mode::Paused) {
        post_pause(session, true);
    }
}

/// In the child of a fork, leaves the parent's tables behind and announces the new process.
pub fn notice_fork(session: Session, inside: &Inside<'_>) {
    if GATE.process.load(Relaxed) == 0 && !is_in(Mode::Starting) {
        inside.forget_tables();
        memory::Books::leave();
        announce(session, inside);
        timer::start(session, inside.thread);
        refresh_gate();
    }
}

/// Runs `work` as the runtime's own, in a process that the recorder knows of.
pub fn with_session(work: impl FnOnce(Session, &Inside<'_>)) {
    let Some(session) = Session::current().filter(|_| !is_in(Mode::Off)) else { return };
    if session.is_closed() {
        return switch_off();
    }
    if let Some(inside) = Inside::enter(thread::current()) {
        notice_fork(session, &inside);
        work(session, &inside);
    }
}

extern "C" fn after_fork() {
    // Kernels before 4.14 do not clear the gate.
    if GATE.pid.load(Relaxed) != kernel::pid() {
        GATE.open.store(0, SeqCst);
        GATE.process.store(0, Relaxed);
    }
    spawn::forget_starting_threads();
    with_session(|_, _| {});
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
                memory::Books::empty_caches();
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
