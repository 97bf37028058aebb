//! Stands in front of the functions that make threads. See `thread_start`.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::Relaxed;

use crate::kernel::output;
use crate::libc::Next;
use crate::thread::{HAS_MADE_THREADS, ThreadState};
use crate::thread_start::{self, Start};
use crate::{gs_base, heap, linkage, memory, process, startup};

/// In glibc, every thread's stack is at least this large, unless its attributes say otherwise.
const DEFAULT_STACK_BYTES: usize = 2 << 20;

static PTHREAD_CREATE: Next = Next::new(c"pthread_create");
static CLONE: Next = Next::new(c"clone");
static THRD_CREATE: Next = Next::new(c"thrd_create");
static ATTRIBUTES_INIT: Next = Next::new(c"pthread_attr_init");
static GET_STACK: Next = Next::new(c"pthread_attr_getstack");
static GET_STACK_SIZE: Next = Next::new(c"pthread_attr_getstacksize");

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
    startup::ensure_started();
    HAS_MADE_THREADS.store(true, Relaxed);
    // After a bare fork, this thread must drop its parent's tables before another opens the gate.
    process::notice_bare_fork();
    if !thread_start::is_timed() && !memory::is_active() && !heap::is_wanted() && !gs_base::counts_blocks() {
        return create(start.routine, start.argument) as c_int;
    }
    let mut stack_bytes = DEFAULT_STACK_BYTES;
    // SAFETY: passed on to the caller.
    let made_stack = ThreadState::current().uncounted(|| unsafe {
        if !attributes.is_null() {
            GET_STACK_SIZE.call([attributes as usize, output(&mut stack_bytes)]);
        } else if linkage::is_musl() {
            stack_bytes = stack_to_make(attributes).unwrap_or(0);
        }
        memory::is_active().then(|| stack_to_make(attributes))
    });
    thread_start::create(start, stack_bytes, made_stack.flatten().unwrap_or(0), create)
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
    if flags & SETTLS != 0 || flags & (VM | VFORK) == VM {
        thread_start::note_bare_thread(flags & SETTLS != 0);
    }
    // SAFETY: the program's own arguments. The kernel looks at the last three only as the flags say.
    unsafe { core::mem::transmute::<usize, Clone>(CLONE.resolve())(a, b, flags, d, e, f, g) }
}
