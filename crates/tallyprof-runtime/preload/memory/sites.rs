//! Finds the location in the user's own code that an allocation comes from.
//!
//! The recorder is asked once about each return address: whose code it is, and how to leave its frame.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::access_layout::{ADDRESS_BITS, CallSite, CodeKind, PAGE_BYTES, Site};
use crate::arch::Syscall;
use crate::layout::QUESTION_CALL_SITE;
use crate::session::Session;
use crate::tables::HashTrie;
use crate::thread::ThreadState;
use crate::{kernel, modules, process};

const MOST_FRAMES: usize = 64;

/// Packed, by the address of the call.
static CALL_SITES: HashTrie<AtomicU64> = HashTrie::new();
/// Part of every key, since other code may take the place of what is unloaded.
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// The top of a stack, as a function that was just called finds it.
#[repr(C)]
pub struct EntryStack {
    frame_pointer: u64,
    returns_to: u64,
}

pub fn forget_call_sites() {
    UNLOADS.fetch_add(1, Relaxed);
}

pub fn ask(session: Session, question: u64, address: u64) -> CallSite {
    let mut site = CallSite::UNKNOWN;
    modules::with_code_at(address, |record, bias| {
        let answer = session.ask(record, question, address.wrapping_sub(bias));
        site = answer.map_or(CallSite::UNKNOWN, CallSite::unpack);
    });
    site
}

#[inline]
fn call_site(call: u64) -> Option<CallSite> {
    let known = CALL_SITES.slot(call | UNLOADS.load(Relaxed) << ADDRESS_BITS)?;
    if known.load(Relaxed) == 0 {
        process::with_session(|session, _| {
            known.store(ask(session, QUESTION_CALL_SITE, call).pack(), Relaxed)
        });
    }
    Some(known.load(Relaxed)).filter(|&word| word != 0).map(CallSite::unpack)
}

/// The first location on the stack of the highest [`CodeKind`], and whether code without hooks lies on the way.
#[inline]
pub fn location(entry: &EntryStack) -> (u32, bool) {
    walk(entry, call_site)
}

#[inline]
fn walk(entry: &EntryStack, call_site: impl Fn(u64) -> Option<CallSite>) -> (u32, bool) {
    let (mut frame_pointer, mut returns_to) = (entry.frame_pointer, entry.returns_to);
    let mut stack_pointer = core::ptr::from_ref(entry).wrapping_add(1) as u64;
    let mut stack = StackReader::from(stack_pointer - 8);
    let (mut best, mut lacks_hooks) = (CallSite::UNKNOWN, false);
    for _ in 0..MOST_FRAMES {
        let Some(call) = returns_to.checked_sub(1).and_then(&call_site) else { break };
        lacks_hooks |= call.lacks_hooks;
        if call.code_kind > best.code_kind || best.location == Site::NOWHERE {
            best = call;
        }
        let base = if call.is_from_frame_pointer { frame_pointer } else { stack_pointer };
        let above = base.wrapping_add(call.size.into());
        let is_sane = above > stack_pointer && above - stack_pointer <= CallSite::LARGEST_SIZE.into();
        if call.code_kind == CodeKind::OwnCode || call.size == 0 || !is_sane {
            break;
        }
        if call.frame_pointer_slot != 0 {
            frame_pointer =
                stack.word(above.wrapping_add_signed(call.frame_pointer_slot.into())).unwrap_or(0);
        }
        returns_to = stack.word(above - 8).unwrap_or(0);
        stack_pointer = above;
    }
    (best.location, lacks_hooks)
}

/// Reads a stack without faulting. Unwinding rules may lead off it: nothing says where a coroutine's ends,
/// and assembly may have the wrong ones.
struct StackReader {
    readable: Range<u64>,
}

impl StackReader {
    /// `address` is in use on the stack that the thread is on.
    #[inline]
    fn from(address: u64) -> StackReader {
        let thread = ThreadState::current();
        let top = thread.stack_top.get() as u64;
        // The C library keeps a part of a thread's stack for itself, so the far end may be other memory.
        let is_own = top.wrapping_sub(address) <= thread.stack_bytes.get() as u64 / 2;
        StackReader { readable: if is_own { address..top } else { page_around(address) } }
    }

    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        address.is_multiple_of(8).then_some(())?;
        if !self.readable.contains(&address) {
            (kernel::allows(Syscall::Sigprocmask) && kernel::is_readable(address as usize)).then_some(())?;
            self.readable = page_around(address);
        }
        // SAFETY: the word is aligned, and lies in the thread's own stack or in a page that has just been read.
        Some(unsafe { (address as *const u64).read_volatile() })
    }
}

fn page_around(address: u64) -> Range<u64> {
    let start = address - address % PAGE_BYTES;
    start..start + PAGE_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{Pages, call};

    const OWN: u64 = 0x2000;

    /// Walks from the bottom of a stack of two pages, which lies below a guard. Its last word returns to own code.
    fn walk_with(library: CallSite, frame_pointer: impl Fn(u64) -> u64) -> u32 {
        crate::testing::session();
        let mut pages = Pages::new(3 * PAGE_BYTES as usize).unwrap();
        let start = pages.bytes().as_mut_ptr() as u64;
        let top = start + 2 * PAGE_BYTES;
        // SAFETY: the pages are ours.
        let entry = unsafe {
            call(Syscall::Mprotect, [top as usize, PAGE_BYTES as usize, 0]).unwrap();
            ((top - 8) as *mut u64).write(OWN + 1);
            (start as *mut EntryStack).write(EntryStack { frame_pointer: frame_pointer(top), returns_to: 1 });
            &*(start as *const EntryStack)
        };
        let own = CallSite { location: 20, code_kind: CodeKind::OwnCode, ..CallSite::UNKNOWN };
        walk(entry, |call| Some(if call == OWN { own } else { library })).0
    }

    fn library(size: u64) -> CallSite {
        CallSite { location: 10, code_kind: CodeKind::Library, size: size as u32, ..CallSite::UNKNOWN }
    }

    #[test]
    fn a_walk_follows_a_coroutines_stack_to_its_last_word() {
        assert_eq!(walk_with(library(2 * PAGE_BYTES - 16), |_| 0), 20);
        assert_eq!(walk_with(CallSite { is_from_frame_pointer: true, ..library(16) }, |top| top - 16), 20);
    }

    #[test]
    fn a_rule_that_leads_off_the_stack_ends_the_walk() {
        assert_eq!(walk_with(library(2 * PAGE_BYTES - 8), |_| 0), 10);
        assert_eq!(walk_with(library(2 * PAGE_BYTES - 12), |_| 0), 10);
        assert_eq!(walk_with(CallSite { is_from_frame_pointer: true, ..library(16) }, |top| top + 64), 10);
        assert_eq!(walk_with(CallSite { frame_pointer_slot: 8192, ..library(32) }, |_| 0), 10);
    }
}
