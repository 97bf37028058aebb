//! What happens before and after a call of an allocator.
//!
//! A block is let go before the call that frees it, since another thread may get its address right after.

use core::cell::Cell;
use core::mem::MaybeUninit;

use crate::allocator_layout::Signature;
use crate::arch::{self, IS_INTERPOSED};
use crate::frames::EntryStack;
use crate::heap::{self, Block};
use crate::kernel;
use crate::libc::Next;
use crate::memory::{self, Origin, Released};
use crate::probe_state::{self, Muting, ProbeState};

const MAP_FAILED: u64 = u64::MAX;

/// What the tracker has put on the stack.
#[repr(C)]
pub struct AllocatorCall {
    /// What a call that may fail has let go of.
    released: MaybeUninit<(Option<Block>, Option<Released>)>,
    is_nested: MaybeUninit<bool>,
    /// A [`Signature`], perhaps with [`IS_INTERPOSED`].
    kind: u64,
    /// If it is interposed, this is at first the address of its [`Next`].
    function: u64,
    arguments: [u64; 6],
    pub caller: EntryStack,
}

/// The address of the thread's outermost [`AllocatorCall`], or 0. What an allocator does to serve that is not counted.
struct Outermost(Cell<u64>);

arch::per_thread!(Outermost, const 0);

impl AllocatorCall {
    #[inline]
    fn signature(&self) -> Signature {
        // SAFETY: the jump that led here has put one there.
        unsafe { core::mem::transmute::<u8, Signature>(self.kind as u8) }
    }

    #[inline]
    fn origin(&self) -> Origin<'_> {
        Origin { caller: &self.caller, is_interposed: self.kind & IS_INTERPOSED != 0 }
    }

    #[inline]
    fn release(&self, block: u64) -> (Option<Block>, Option<Released>) {
        (heap::remove(block), memory::is_active().then(|| memory::release(self.origin(), block)).flatten())
    }

    #[inline]
    fn add(&self, block: u64, bytes: u64, is_zeroed: bool, before: Option<&Released>) {
        if block != 0 {
            heap::add(&self.caller, block, bytes);
            memory::is_active()
                .then(|| memory::add_block(self.origin(), block..block + bytes, is_zeroed, before));
        }
    }
}

/// Returns whether [`after`] is to follow.
#[unsafe(export_name = "tallyprof_own_before_allocator")]
pub extern "C" fn before(call: &mut AllocatorCall) -> bool {
    if call.kind & IS_INTERPOSED != 0 {
        // SAFETY: the jump has put it there.
        call.function = unsafe { &*(call.function as *const Next) }.resolve() as u64;
    }
    let ([first, second, ..], outermost) = (call.arguments, &Outermost::current().0);
    // One that lies no higher was left by `longjmp`.
    let is_nested = outermost.get() > core::ptr::from_mut(call) as u64;
    let released = match call.signature() {
        Signature::Free => {
            heap::free(first);
            memory::is_active().then(|| memory::release(call.origin(), first));
            if is_nested || !probe_state::has_probes() {
                return false;
            }
            (None, None)
        }
        Signature::Munmap | Signature::Mremap => {
            (None, memory::is_active().then(|| memory::unmap(first, second)).flatten())
        }
        Signature::Mmap => (None, None),
        _ if is_nested => return false,
        Signature::Realloc | Signature::Reallocarray | Signature::Xallocx => call.release(first),
        _ => (None, None),
    };
    if call.signature() == Signature::Munmap && !is_nested {
        heap::unmap(first, second);
    }
    call.released.write(released);
    call.is_nested.write(is_nested);
    if !is_nested {
        outermost.set(core::ptr::from_mut(call) as u64);
        probe_state::has_probes().then(memory::enter_allocator);
    }
    true
}

#[inline]
fn leave() {
    Outermost::current().0.set(0);
    if probe_state::has_probes() {
        ProbeState::current().mute(Muting::Allocator, false);
    }
}

/// Returns the result.
#[unsafe(export_name = "tallyprof_own_after_allocator")]
pub extern "C" fn after(call: &AllocatorCall, result: u64) -> u64 {
    // SAFETY: `before` has written both.
    let ((old, released), is_nested) =
        unsafe { (call.released.assume_init_ref(), call.is_nested.assume_init()) };
    let [first, second, third, ..] = call.arguments;
    (!is_nested).then(leave);
    let resize = |has_failed: bool, block: u64, bytes: u64| match has_failed {
        true => {
            old.iter().for_each(|&old| heap::restore(first, old));
            released.iter().for_each(Released::restore);
        }
        false => {
            old.iter().for_each(|&old| heap::count_free(first, old));
            call.add(block, bytes, false, released.as_ref());
        }
    };
    match call.signature() {
        Signature::Malloc => call.add(result, first, false, None),
        Signature::Realloc => resize(result == 0 && second != 0, result, second),
        Signature::Zalloc => call.add(result, first, true, None),
        Signature::Calloc => call.add(result, first.wrapping_mul(second), true, None),
        Signature::Memalign => call.add(result, second, false, None),
        Signature::PosixMemalign if result as u32 == 0 => {
            // SAFETY: the allocator has just written the block's address there.
            call.add(unsafe { *(first as *const u64) }, third, false, None)
        }
        Signature::Pvalloc => call.add(
            result,
            first.checked_next_multiple_of(kernel::page_bytes() as u64).unwrap_or(0),
            false,
            None,
        ),
        Signature::Strdup if result != 0 => {
            // SAFETY: it is a string. Volatile, or the loop becomes a call of the C library.
            let end = (result..).find(|&at| unsafe { (at as *const u8).read_volatile() } == 0);
            call.add(result, end.unwrap_or(result) + 1 - result, false, None);
        }
        Signature::Reallocarray => {
            let bytes = second.saturating_mul(third);
            resize(result == 0 && bytes != 0, result, bytes);
        }
        Signature::Xallocx => resize(result < second, first, result.min(second.saturating_add(third))),
        Signature::Munmap => released.iter().filter(|_| result as u32 != 0).for_each(Released::restore),
        Signature::Mremap if result == MAP_FAILED => released.iter().for_each(Released::restore),
        Signature::Mmap | Signature::Mremap if result != MAP_FAILED => {
            mapped(call, result, released.as_ref(), is_nested)
        }
        Signature::PosixMemalign
        | Signature::Strdup
        | Signature::Free
        | Signature::Mmap
        | Signature::Mremap => {}
    }
    result
}

fn mapped(call: &AllocatorCall, start: u64, before: Option<&Released>, is_nested: bool) {
    const FIXED: u64 = 0x10;
    const ANONYMOUS: u64 = 0x20;
    let ([old_start, size, new_size, flags, ..], is_new) =
        (call.arguments, call.signature() == Signature::Mmap);
    let bytes = start..start + if is_new { size } else { new_size };
    match (is_nested, is_new) {
        (true, _) => {}
        (false, false) => heap::map(&call.caller, old_start..old_start + size, bytes.clone()),
        (false, true) if flags & ANONYMOUS != 0 => heap::map(&call.caller, 0..0, bytes.clone()),
        (false, true) if flags & FIXED != 0 => heap::unmap(start, size),
        (false, true) => {}
    }
    memory::is_active().then(|| memory::add_mapping(call.origin(), bytes, before));
}

/// The personality routine of the tracker's frame, which `operator new` leaves by an exception.
pub extern "C" fn unwind_through(_version: i32, actions: u32) -> u32 {
    const CLEANUP_PHASE: u32 = 2;
    const CONTINUE_UNWIND: u32 = 8;
    (actions & CLEANUP_PHASE != 0).then(leave);
    CONTINUE_UNWIND
}
