//! Gives each new thread its timer and its stack a name, by standing in front of the functions that make threads.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use crate::kernel::{self, output};
use crate::libc::Next;
use crate::session::Session;
use crate::{arch, counting, layout, memory, process, thread, timer};

/// Room, above a thread's routine, for the frames of the C library that started it.
const START_FRAMES_BYTES: usize = 1024;
/// Every thread's stack is at least this large, unless its attributes say otherwise.
const DEFAULT_STACK_BYTES: usize = 2 << 20;
const NO_KEY: u32 = u32::MAX;

static PTHREAD_CREATE: Next = Next::new(c"pthread_create");
static CLONE: Next = Next::new(c"clone");
static THRD_CREATE: Next = Next::new(c"thrd_create");
static KEY_CREATE: Next = Next::new(c"pthread_key_create");
static SET_SPECIFIC: Next = Next::new(c"pthread_setspecific");
static ATTRIBUTES_INIT: Next = Next::new(c"pthread_attr_init");
static GET_STACK: Next = Next::new(c"pthread_attr_getstack");
static GET_STACK_SIZE: Next = Next::new(c"pthread_attr_getstacksize");
static HAS_MADE_THREADS: AtomicBool = AtomicBool::new(false);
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
    routine: usize,
    argument: usize,
}

pub fn prepare(session: Session) {
    let (mut key, destructor) = (NO_KEY, end as *const () as usize);
    // SAFETY: the destructor is never unloaded.
    if timer::is_wanted(session) && unsafe { KEY_CREATE.call([output(&mut key), destructor]) } as c_int == 0 {
        EXIT_KEY.store(key, Relaxed);
    }
}

#[unsafe(export_name = "tallyprof_own_thread_end")]
extern "C" fn end(_: *mut c_void) {
    timer::end(thread::current());
    thread::current().environment.free();
}

pub fn has_made_threads() -> bool {
    HAS_MADE_THREADS.load(Relaxed)
}

/// Threads that were starting when their process forked do not exist in the child.
pub fn forget_starting_threads() {
    let taken = PENDING.iter().filter(|pending| pending.is_taken.load(Relaxed));
    taken.for_each(|pending| pending.is_taken.store(false, Relaxed));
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

/// The size of the stack that these attributes ask for. `None` if they bring their own.
///
/// # Safety
/// They must be a thread's attributes, or null.
unsafe fn stack_to_make(attributes: *const c_void) -> Option<usize> {
    let (mut defaults, mut bottom, mut given, mut bytes) = ([0u64; 8], 0usize, 0usize, 0usize);
    // SAFETY: `defaults` is as large as attributes are, and holds nothing that has to be freed.
    unsafe {
        ATTRIBUTES_INIT.call([output(&mut defaults)]);
        let attributes = if attributes.is_null() { output(&mut defaults) } else { attributes as usize };
        GET_STACK.call([attributes, output(&mut bottom), output(&mut given)]);
        GET_STACK_SIZE.call([attributes, output(&mut bytes)]);
    }
    (bottom == 0 || bottom.wrapping_add(given) == 0).then_some(bytes)
}

/// `create` makes a thread that runs a routine on an argument, and returns 0 if it did.
///
/// # Safety
/// As for [`stack_to_make`].
unsafe fn create_sampled(
    start: Start,
    attributes: *const c_void,
    create: impl FnOnce(usize, usize) -> usize,
) -> c_int {
    process::ensure_started();
    HAS_MADE_THREADS.store(true, Relaxed);
    // After a bare fork, this thread must drop its parent's tables before another opens the gate.
    process::notice_bare_fork();
    let is_timed = EXIT_KEY.load(Relaxed) != NO_KEY && Session::current().is_some_and(timer::is_wanted);
    if !is_timed && !memory::is_active() {
        return create(start.routine, start.argument) as c_int;
    }
    let (pending, mut stack_bytes) = (take_pending(), DEFAULT_STACK_BYTES);
    // SAFETY: passed on to the caller.
    let made_stack = unsafe {
        if !attributes.is_null() {
            GET_STACK_SIZE.call([attributes as usize, output(&mut stack_bytes)]);
        }
        memory::is_active().then(|| stack_to_make(attributes))
    };
    pending.made_stack_bytes.store(made_stack.flatten().unwrap_or(0), Relaxed);
    pending.routine.store(start.routine, Relaxed);
    pending.argument.store(start.argument, Relaxed);
    pending.stack_bytes.store(stack_bytes, Relaxed);
    let error = create(arch::begin_thread as *const () as usize, kernel::input(pending)) as c_int;
    if error != 0 {
        pending.is_taken.store(false, Release);
    }
    error
}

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
        thread::register(session, in_runtime);
        if made_stack_bytes != 0 {
            memory::add_thread_stack(session, start.routine as u64, made_stack_bytes as u64);
        }
    });
    start
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    out: usize,
    attributes: *const c_void,
    routine: usize,
    argument: usize,
) -> c_int {
    // SAFETY: the program's own arguments, with a routine that ends in its own.
    let create =
        |routine, argument| unsafe { PTHREAD_CREATE.call([out, attributes as usize, routine, argument]) };
    // SAFETY: the program passed these as attributes.
    unsafe { create_sampled(Start { routine, argument }, attributes, create) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(out: usize, routine: usize, argument: usize) -> c_int {
    // SAFETY: as in `pthread_create`.
    let create = |routine, argument| unsafe { THRD_CREATE.call([out, routine, argument]) };
    // SAFETY: there are no attributes.
    unsafe { create_sampled(Start { routine, argument }, core::ptr::null(), create) }
}

/// A thread that the C library does not know of has no table of its own to count in.
#[unsafe(no_mangle)]
unsafe extern "C" fn clone(
    a: usize,
    b: usize,
    flags: c_int,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
) -> c_int {
    type Clone = unsafe extern "C" fn(usize, usize, c_int, usize, usize, usize, usize) -> c_int;
    const VM: c_int = 0x100;
    const VFORK: c_int = 0x4000;
    const SETTLS: c_int = 0x8_0000;
    let is_bare = flags & SETTLS != 0 || flags & (VM | VFORK) == VM;
    HAS_MADE_THREADS.fetch_or(is_bare, Relaxed);
    if let Some(session) = Session::current().filter(|_| is_bare && counting::has_counted()) {
        session.warn(layout::WARNING_BARE_THREAD);
        if flags & SETTLS != 0 {
            process::switch_off();
        }
    }
    // SAFETY: the program's own arguments. The kernel looks at the last three only as the flags say.
    unsafe { core::mem::transmute::<usize, Clone>(CLONE.resolve())(a, b, flags, d, e, f, g) }
}
