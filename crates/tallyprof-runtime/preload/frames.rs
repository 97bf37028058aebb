//! Steps from a frame of the calling thread to its caller's, by rules that the recorder reads from the module.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::access_layout::{ADDRESS_BITS, PAGE_BYTES};
use crate::arch::{self, Syscall};
use crate::frame_layout::{CHUNK_BYTES, FrameRule, Top};
use crate::heap_layout::FILE_SHIFT;
use crate::layout::{QUESTION_FRAME_RULE, QUESTION_FRAME_RULES, Segment};
use crate::link::address_of;
use crate::session::Session;
use crate::tables::{self, HashTrie, PageMap};
use crate::thread::ThreadState;
use crate::{kernel, modules, process};

/// The address of a [`Chunk`], for each page of code that has been asked about.
static CHUNKS: PageMap = PageMap::new();
/// The rows of calls that no table covers, by [`key_of`].
static UNLISTED: HashTrie<AtomicU64> = HashTrie::new();
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// The offset of the recorder's answer, and the module's bias.
type Chunk = [AtomicU64; 2];

/// The top of a stack, as a function that was just called finds it.
#[repr(C)]
pub struct EntryStack {
    frame_pointer: u64,
    returns_to: u64,
}

/// A frame, at the call that it is making.
#[derive(Clone, Copy)]
pub struct Frame {
    pub stack_pointer: u64,
    pub frame_pointer: u64,
    pub returns_to: u64,
    /// Where that is saved.
    pub return_slot: u64,
}

impl EntryStack {
    #[inline]
    pub fn caller(&self) -> (Frame, StackReader) {
        let stack_pointer = core::ptr::from_ref(self).wrapping_add(1) as u64;
        let EntryStack { frame_pointer, returns_to } = *self;
        let frame = Frame { stack_pointer, frame_pointer, returns_to, return_slot: stack_pointer - 8 };
        (frame, StackReader::from(stack_pointer - 8))
    }
}

impl Frame {
    /// The frame must be one of the calling thread's.
    pub fn stack(self) -> StackReader {
        StackReader::from(self.stack_pointer)
    }

    /// With the address from which its frame pointer was read, or 0.
    #[inline(always)]
    pub fn caller(self, rule: FrameRule, stack: &mut StackReader) -> Option<(Frame, u64)> {
        let from = |base: u64| base.wrapping_add_signed(rule.distance.into());
        // Not a `match`, whose table of jumps is guessed wrong more often.
        let mut top =
            from(if rule.top == Top::AboveStackPointer { self.stack_pointer } else { self.frame_pointer });
        if rule.top == Top::Saved {
            top = stack.word(top)?;
        }
        matches!(rule.top, Top::AboveStackPointer | Top::AboveFramePointer | Top::Saved).then_some(())?;
        (top.wrapping_sub(self.stack_pointer + 1) < FrameRule::LARGEST_DISTANCE.into()).then_some(())?;
        let [return_slot, frame_pointer_slot] = rule.slots();
        let slot = match (rule.top, frame_pointer_slot) {
            (Top::Saved, _) => self.frame_pointer,
            (_, 0) => 0,
            (_, slot) => top.wrapping_add_signed(slot.into()),
        };
        let frame_pointer = if slot == 0 { self.frame_pointer } else { stack.word(slot)? };
        let return_slot = top.wrapping_add_signed(return_slot.into());
        let returns_to = arch::unsigned(stack.word(return_slot)?);
        Some((Frame { stack_pointer: top, frame_pointer, returns_to, return_slot }, slot))
    }
}

/// What is known of any address is void once this has changed.
#[inline]
pub fn unloads() -> u64 {
    UNLOADS.load(Relaxed)
}

/// Tells an address from the same one in code that was there earlier.
pub fn key_of(address: u64) -> u64 {
    address | unloads() << ADDRESS_BITS
}

pub fn note_unloading(segment: &Segment) {
    UNLOADS.fetch_add(1, Relaxed);
    CHUNKS.fill(segment.start.load(Relaxed) / PAGE_BYTES..segment.end.load(Relaxed).div_ceil(PAGE_BYTES), 0);
}

/// The recorder's answer to a question about code at `address`.
pub fn ask(session: Session, question: u64, address: u64) -> Option<u64> {
    let mut answer = None;
    modules::with_code_at(address, |segment, record| {
        answer = session.ask(record, question, address.wrapping_sub(segment.bias.load(Relaxed)));
    });
    answer
}

/// The place of the call that returns to an address, as `heap_layout` has it, and the rule for its frame.
pub fn describe(returns_to: u64) -> (u64, FrameRule) {
    find(returns_to.wrapping_sub(1)).unwrap_or((0, FrameRule::only(Top::Unknown)))
}

fn find(call: u64) -> Option<(u64, FrameRule)> {
    (call >> ADDRESS_BITS == 0).then_some(())?;
    if CHUNKS.get(call / PAGE_BYTES) == 0 {
        let mut is_code = false;
        modules::with_code_at(call, |_, _| is_code = true);
        is_code.then(|| process::with_session(|session, _| ask_for_chunk(session, call)))?;
    }
    // SAFETY: only `ask_for_chunk` writes anything but 0 there.
    let [offset, bias] = unsafe { (CHUNKS.get(call / PAGE_BYTES) as *const Chunk).as_ref() }?;
    let (session, offset) = (Session::current()?, offset.load(Acquire));
    let address = call.wrapping_sub(bias.load(Relaxed));
    let [file, count] = session.words(offset, 2)? else { return None };
    let rows = session.words(offset + 16, count.load(Relaxed))?;
    let started = rows.partition_point(|row| FrameRule::start_of(row.load(Relaxed)) <= address % CHUNK_BYTES);
    let mut rule = FrameRule::of(rows.get(started.wrapping_sub(1)).map_or(0, |row| row.load(Relaxed)));
    if rule.top == Top::Unlisted {
        let known = UNLISTED.slot(key_of(call))?;
        if known.load(Relaxed) == 0 {
            process::with_session(|it, _| {
                known.store(ask(it, QUESTION_FRAME_RULE, call).unwrap_or(0), Relaxed)
            });
        }
        rule = FrameRule::of(known.load(Relaxed));
    }
    Some((file.load(Relaxed).wrapping_add(1) << FILE_SHIFT | (address % (1 << FILE_SHIFT)), rule))
}

fn ask_for_chunk(session: Session, call: u64) {
    modules::with_code_at(call, |segment, record| {
        let bias = segment.bias.load(Relaxed);
        let first = call.wrapping_sub(bias) / CHUNK_BYTES * CHUNK_BYTES;
        let Some((offset, chunk)) =
            session.ask(record, QUESTION_FRAME_RULES, first).zip(tables::allocate::<Chunk>())
        else {
            return;
        };
        chunk[1].store(bias, Relaxed);
        chunk[0].store(offset, Release);
        let start = first.wrapping_add(bias).max(segment.start.load(Relaxed));
        let end = (first.wrapping_add(bias) + CHUNK_BYTES).min(segment.end.load(Relaxed));
        let slots = (start / PAGE_BYTES..end.div_ceil(PAGE_BYTES)).filter_map(|page| CHUNKS.slot(page));
        slots.for_each(|slot| slot.store(address_of(chunk), Release));
    });
}

/// Reads a stack without faulting. Unwinding rules may lead off it: nothing says where a coroutine's ends,
/// and assembly may have the wrong ones.
pub struct StackReader {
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
    pub fn word(&mut self, address: u64) -> Option<u64> {
        if !self.readable.contains(&address) || !address.is_multiple_of(8) {
            self.reach(address)?;
        }
        // SAFETY: the word is aligned, and lies in the thread's own stack or in a page that has just been read.
        Some(unsafe { (address as *const u64).read_volatile() })
    }

    #[cold]
    fn reach(&mut self, address: u64) -> Option<()> {
        let may_ask = address.is_multiple_of(8) && kernel::allows(Syscall::Sigprocmask);
        (may_ask && kernel::is_readable(address as usize)).then(|| self.readable = page_around(address))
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

    const LAST_WORD: u64 = 0x2000;

    /// Steps from the bottom of a stack of two pages, which lies below a guard.
    fn step(
        top: Top,
        distance: u64,
        frame_pointer_slot: i16,
        frame_pointer: impl Fn(u64) -> u64,
    ) -> Option<u64> {
        crate::testing::session();
        let mut pages = Pages::new(3 * PAGE_BYTES as usize).unwrap();
        let start = pages.bytes().as_mut_ptr() as u64;
        let end = start + 2 * PAGE_BYTES;
        // SAFETY: the pages are ours.
        let entry = unsafe {
            call(Syscall::Mprotect, [end as usize, PAGE_BYTES as usize, 0]).unwrap();
            ((end - 8) as *mut u64).write(LAST_WORD);
            ((end - 64) as *mut u64).write(end);
            (start as *mut EntryStack).write(EntryStack { frame_pointer: frame_pointer(end), returns_to: 1 });
            &*(start as *const EntryStack)
        };
        let rule = FrameRule::of(
            FrameRule { top, distance: distance as i32, packed_slots: frame_pointer_slot }.row(7),
        );
        let (frame, mut stack) = entry.caller();
        frame.caller(rule, &mut stack).map(|(caller, _)| caller.returns_to)
    }

    #[test]
    fn a_coroutines_stack_is_followed_to_its_last_word() {
        assert_eq!(step(Top::AboveStackPointer, 2 * PAGE_BYTES - 16, 0, |_| 0), Some(LAST_WORD));
        assert_eq!(step(Top::AboveFramePointer, 16, -16, |end| end - 16), Some(LAST_WORD));
        assert_eq!(step(Top::Saved, 8u64.wrapping_neg(), 0, |end| end - 56), Some(LAST_WORD));
    }

    #[test]
    fn a_rule_that_leads_off_the_stack_has_no_caller() {
        assert_eq!(step(Top::AboveStackPointer, 2 * PAGE_BYTES - 8, 0, |_| 0), None);
        assert_eq!(step(Top::AboveStackPointer, 2 * PAGE_BYTES - 12, 0, |_| 0), None);
        assert_eq!(step(Top::AboveFramePointer, 16, 0, |end| end + 64), None);
        assert_eq!(step(Top::AboveStackPointer, 32, 8192, |_| 0), None);
        assert_eq!(step(Top::Saved, 0, 0, |end| end), None);
    }
}
