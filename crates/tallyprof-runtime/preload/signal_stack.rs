//! Gives each sampled thread a signal stack, so that the timer's signal takes none of the program's.
//!
//! The kernel knows one such stack for a thread. So the program's own is only noted, and the frame of a
//! signal that asks for it is moved there before the program's handler runs.

use core::cell::Cell;
use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};

use crate::arch::{self, AltStack, SignalContext, Syscall};
use crate::kernel::{self, Pages, call, input, output};
use crate::link::{Link, list_nodes};
use crate::lock_free::FreeList;

/// It also serves Go, and the handlers that are set without the C library. No other has this size.
const STACK_BYTES: usize = SLOT_BYTES - 0x50;
const SLOT_BYTES: usize = 40 << 10;
/// Stacks are mapped in groups, and without guards, so as to take few of the process's mappings.
const MOST_AT_ONCE: usize = 64;
const ON_STACK: c_int = 1;
const DISABLED: c_int = 2;
/// No such flag exists, so the kernel keeps our stack when a handler returns with this in its context.
const NOT_TO_BE_RESTORED: c_int = 1 << 30;
const AUTODISARM: c_int = 1 << 31;

impl AltStack {
    const NONE: AltStack = AltStack { start: 0, flags: DISABLED, bytes: 0 };

    fn holds(&self, stack_pointer: usize) -> bool {
        stack_pointer.wrapping_sub(self.start).wrapping_sub(1) < self.bytes
    }

    fn end(&self) -> usize {
        self.start + self.bytes
    }
}

/// Lies just above its stack. A thread that starts takes over that of one that has ended.
#[repr(C)]
pub struct SignalStack {
    next: Link<SignalStack>,
    next_free: AtomicU64,
    /// That of the thread's timer, or negative. It is here since any thread may have to stop them all.
    pub timer: AtomicI32,
    /// The program's own, unless it has taken the kernel's setting over. Only the stack's thread uses this.
    programs: Cell<Option<AltStack>>,
}

list_nodes!(SignalStack);

// SAFETY: other threads use only the atomic fields.
unsafe impl Sync for SignalStack {}

static STACKS: Link<SignalStack> = Link::new();
static FREE: FreeList<1, 48> = FreeList(AtomicU64::new(0));
pub static HAS_GO: AtomicBool = AtomicBool::new(false);
static MADE: AtomicUsize = AtomicUsize::new(0);
pub static IN_USE: AtomicUsize = AtomicUsize::new(0);

pub fn all() -> impl Iterator<Item = &'static SignalStack> {
    STACKS.iter()
}

/// Returns the setting as it was.
fn set(new: Option<&AltStack>) -> Option<AltStack> {
    let mut old = AltStack::default();
    // SAFETY: both have the kernel's layout. Our stacks are never unmapped.
    unsafe { call(Syscall::Sigaltstack, [new.map_or(0, input), output(&mut old)]) }.ok().map(|_| old)
}

impl SignalStack {
    /// Gives the calling thread one.
    pub fn install() -> Option<&'static SignalStack> {
        let stack = SignalStack::take_free().or_else(SignalStack::make)?;
        let old = set(Some(&stack.extent()));
        stack.programs.set(old);
        IN_USE.fetch_add(1, Relaxed);
        if old.is_none() {
            stack.release();
        }
        old.map(|_| stack)
    }

    fn take_free() -> Option<&'static SignalStack> {
        // SAFETY: the list holds only stacks, which are never unmapped.
        let at = |address: u64| unsafe { (address as *const SignalStack).as_ref() };
        FREE.pop(|address| Some(&at(address)?.next_free)).and_then(at)
    }

    fn put_free(&self) {
        FREE.push(input(self) as u64, &self.next_free);
    }

    fn release(&self) {
        IN_USE.fetch_sub(1, Relaxed);
        self.put_free();
    }

    fn make() -> Option<&'static SignalStack> {
        let count = (MADE.load(Relaxed) / 8).clamp(1, MOST_AT_ONCE);
        let (start, _) = Pages::new(count * SLOT_BYTES)?.into_raw();
        MADE.fetch_add(count, Relaxed);
        // SAFETY: the pages are ours, zeroed and aligned.
        let stack =
            |index: usize| unsafe { &*start.add(index * SLOT_BYTES + STACK_BYTES).cast::<SignalStack>() };
        (0..count).map(stack).for_each(SignalStack::list);
        (1..count).map(stack).for_each(SignalStack::put_free);
        Some(stack(0))
    }

    fn list(&'static self) {
        self.timer.store(-1, Relaxed);
        STACKS.push(self);
    }

    fn extent(&self) -> AltStack {
        AltStack { start: input(self) - STACK_BYTES, flags: 0, bytes: STACK_BYTES }
    }

    pub fn is_on_the_programs(&self, stack_pointer: usize) -> bool {
        self.programs.get().is_some_and(|stack| stack.holds(stack_pointer))
    }

    /// Puts the program's own back, in a thread that is ending.
    pub fn remove(&self) {
        let is_in_use = |now: AltStack| now.start == self.extent().start;
        if set(None).is_some_and(|now| !is_in_use(now) || set(self.programs.get().as_ref()).is_some()) {
            self.release();
        }
    }

    /// In the child of a fork, where the other threads and all timers are gone.
    pub fn forget_all_but(own: Option<&'static SignalStack>) {
        STACKS.take();
        FREE.0.store(0, Relaxed);
        IN_USE.store(own.is_some().into(), Relaxed);
        own.into_iter().for_each(SignalStack::list);
    }
}

const _: () = assert!(size_of::<SignalStack>() <= SLOT_BYTES - STACK_BYTES);

/// A handler, and the distance by which its frame was moved.
#[repr(C)]
pub struct Relayed {
    pub handler: usize,
    pub distance: usize,
}

/// Moves a signal's frame from the top of our stack to where the kernel would have put it without us.
/// Returns the distance. It stays if it does not fit in the signal stack that it asks for.
///
/// # Safety
/// `frame` must be the stack pointer at the handler's entry.
pub unsafe fn move_frame(frame: usize, context: *const SignalContext, wants_one: bool) -> usize {
    // SAFETY: only the kernel passes a context that lies there. Our stacks have their record on top.
    unsafe {
        let is_from_kernel = context as usize == frame + arch::SIGNAL_CONTEXT_OFFSET;
        let Some(context) = is_from_kernel.then(|| &*context) else { return 0 };
        let (ours, interrupted) = (context.signal_stack, context.stack_pointer());
        if ours.bytes != STACK_BYTES || !ours.holds(frame) || ours.holds(interrupted) {
            return 0;
        }
        let programs = (*(ours.end() as *const SignalStack)).programs.get().unwrap_or(AltStack::NONE);
        // Go asks the kernel, and so takes our stack for the thread's own.
        let wants_one = wants_one && (programs.bytes != 0 || HAS_GO.load(Relaxed));
        let top = if !wants_one || programs.holds(interrupted) {
            interrupted - arch::RED_ZONE_BYTES
        } else {
            programs.end()
        };
        let distance = top.wrapping_sub(ours.end()) & !(arch::SIGNAL_FRAME_ALIGNMENT - 1);
        let moved = frame.wrapping_add(distance);
        if wants_one && !programs.holds(moved) {
            return 0;
        }
        (moved as *mut u8).copy_from_nonoverlapping(frame as *const u8, ours.end() - frame);
        let context = &mut *((moved + arch::SIGNAL_CONTEXT_OFFSET) as *mut SignalContext);
        context.note_move(distance);
        context.signal_stack = AltStack { flags: programs.flags | NOT_TO_BE_RESTORED, ..programs };
        distance
    }
}

/// Does what `sigaltstack` would, in a thread that has `ours`. Returns 0, a result of `real`, or an error's number.
///
/// # Safety
/// As for that.
pub unsafe fn set_programs(
    ours: Option<&SignalStack>,
    new: *const AltStack,
    old: *mut AltStack,
    real: impl FnOnce([usize; 2]) -> isize,
) -> Result<isize, usize> {
    // SAFETY: passed on to the caller.
    unsafe {
        let Some((noted, present)) = ours.and_then(|it| Some((&it.programs, it.programs.get()?))) else {
            return Ok(real([new as usize, old as usize]));
        };
        if [new as usize, old as usize].into_iter().any(|it| it != 0 && !kernel::is_readable(it)) {
            return Err(kernel::EFAULT);
        }
        let is_on_it = present.holds(input(&present));
        match new.as_ref().copied() {
            None => {}
            Some(_) if is_on_it => return Err(kernel::EPERM),
            Some(AltStack { flags: DISABLED, .. }) => noted.set(Some(AltStack::NONE)),
            Some(AltStack { flags: 0 | ON_STACK, bytes: ..arch::SMALLEST_SIGNAL_STACK, .. }) => {
                return Err(kernel::ENOMEM);
            }
            Some(new @ AltStack { flags: 0 | ON_STACK, .. }) => noted.set(Some(AltStack { flags: 0, ..new })),
            // Only the kernel can disarm a stack for the time of a handler, or say what is wrong with the flags.
            Some(new) => match real([input(&new), 0]) {
                0 => noted.set(noted.get().filter(|_| new.flags & AUTODISARM == 0)),
                failure => return Ok(failure),
            },
        }
        if let Some(old) = old.as_mut() {
            *old = AltStack { flags: if is_on_it { ON_STACK } else { present.flags }, ..present };
        }
    }
    Ok(0)
}
