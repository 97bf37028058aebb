//! Gives each new thread its timer, and its stack a name.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::gate::{self, GATE};
use crate::kernel::{self, output};
use crate::libc::Next;
use crate::session::Session;
use crate::thread::{HAS_MADE_THREADS, ThreadState};
use crate::{arch, blocks, counting, environment, identity, layout, memory, process, timer};

/// Room, above a thread's routine, for the frames of the C library that started it.
const START_FRAMES_BYTES: usize = 1024;
const NO_KEY: u32 = u32::MAX;

static KEY_CREATE: Next = Next::new(c"pthread_key_create");
static SET_SPECIFIC: Next = Next::new(c"pthread_setspecific");
static EXIT_KEY: AtomicU32 = AtomicU32::new(NO_KEY);

/// What a starting thread is to run. A static pool, since the program's allocator is not ours to use.
pub struct PendingThread {
    is_taken: AtomicBool,
    routine: AtomicUsize,
    argument: AtomicUsize,
    stack_bytes: AtomicUsize,
    /// The exact size of a stack that the C library makes, if accesses are counted. Else 0.
    made_stack_bytes: AtomicUsize,
}

static PENDING: [PendingThread; 512] = [const {
    PendingThread {
        is_taken: AtomicBool::new(false),
        routine: AtomicUsize::new(0),
        argument: AtomicUsize::new(0),
        stack_bytes: AtomicUsize::new(0),
        made_stack_bytes: AtomicUsize::new(0),
    }
}; _];

#[repr(C)]
pub struct Start {
    pub routine: usize,
    pub argument: usize,
}

pub fn prepare(session: Session) {
    let (mut key, destructor) = (NO_KEY, end_by_key as *const () as usize);
    let counts_blocks = session.header.spare_counters.load(Relaxed) != 0;
    let needs_key = session.wants_timer() || counts_blocks;
    // SAFETY: the destructor is never unloaded.
    if needs_key && unsafe { KEY_CREATE.call([output(&mut key), destructor]) } as c_int == 0 {
        EXIT_KEY.store(key, Relaxed);
    }
}

arch::realigning!(end_by_key, end);

#[unsafe(export_name = "tallyprof_own_thread_end")]
pub extern "C" fn end() {
    timer::end(ThreadState::current());
    environment::Scratch::current().free();
    blocks::end_thread();
}

pub extern "C" fn after_fork() {
    // The kernel has not cleared the gate if it is older than 4.14, or a filter kept us from asking.
    [&GATE.process, &GATE.stacks].into_iter().for_each(|word| word.store(0, Relaxed));
    gate::close();
    // Threads that were starting do not exist in the child.
    let taken = PENDING.iter().filter(|pending| pending.is_taken.load(Relaxed));
    taken.for_each(|pending| pending.is_taken.store(false, Relaxed));
    process::with_session(|_, _| {});
}

fn take_pending() -> &'static PendingThread {
    loop {
        let take = |it: &&PendingThread| it.is_taken.compare_exchange(false, true, Acquire, Relaxed).is_ok();
        match PENDING.iter().find(take) {
            Some(pending) => return pending,
            None => kernel::yield_cpu(),
        }
    }
}

pub fn is_timed() -> bool {
    EXIT_KEY.load(Relaxed) != NO_KEY && Session::current().is_some_and(Session::wants_timer)
}

/// Has `create` make a thread that runs `start` once it is set up. That takes a routine and its argument.
pub fn create(
    start: Start,
    stack_bytes: usize,
    made_stack_bytes: usize,
    create: impl FnOnce(usize, usize) -> usize,
) -> c_int {
    let pending = take_pending();
    pending.made_stack_bytes.store(made_stack_bytes, Relaxed);
    pending.routine.store(start.routine, Relaxed);
    pending.argument.store(start.argument, Relaxed);
    pending.stack_bytes.store(stack_bytes, Relaxed);
    let error = create(begin_thread as *const () as usize, kernel::input(pending)) as c_int;
    if error != 0 {
        pending.is_taken.store(false, Release);
    }
    error
}

arch::thread_routine!(begin_thread, begin);

/// The first thing that a new thread runs.
#[unsafe(export_name = "tallyprof_own_thread_start")]
pub extern "C" fn begin(pending: &PendingThread, stack_pointer: usize) -> Start {
    let start = Start { routine: pending.routine.load(Relaxed), argument: pending.argument.load(Relaxed) };
    let (stack_bytes, made_stack_bytes) =
        (pending.stack_bytes.load(Relaxed), pending.made_stack_bytes.load(Relaxed));
    pending.is_taken.store(false, Release);
    process::with_session(|session, in_runtime| {
        in_runtime.thread.set_stack(stack_pointer + START_FRAMES_BYTES, stack_bytes);
        // SAFETY: a key that does not exist is refused. Its destructor runs for any value but null.
        if unsafe { SET_SPECIFIC.call([EXIT_KEY.load(Relaxed) as usize, 1]) } as c_int == 0 {
            timer::start(session, in_runtime.thread);
        }
        identity::register(session, in_runtime);
        if made_stack_bytes != 0 {
            memory::add_thread_stack(session, start.routine as u64, made_stack_bytes as u64);
        }
    });
    start
}

/// A thread that the C library does not know of has no table of its own to count in.
pub fn note_bare_thread(has_other_pointer: bool) {
    HAS_MADE_THREADS.store(true, Relaxed);
    if let Some(session) = Session::current().filter(|_| counting::has_counted()) {
        session.warn(layout::WARNING_BARE_THREAD);
        if has_other_pointer {
            gate::switch_off();
        }
    }
}
