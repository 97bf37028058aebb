//! The runtime's side of the shared memory: blocks, messages, and waiting for the recorder.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use crate::arch::{PAGE_BYTES, Syscall};
use crate::kernel::{self, Descriptor, FORBIDDEN, Pages, call};
use crate::layout::{self, BlockList, FIRST_VIEW_BYTES, Header, Message, PATH_BYTES, PATHS_MARKER, Query};
use crate::tables::Zeroed;
use crate::thread::ThreadState;
use crate::{clock, gate, lock_free};

/// A recorder that finishes no round for this long is taken for stopped.
const TIMEOUT_NS: u64 = 2_000_000_000;
/// What is mapped at once if a filter is going to forbid mapping more.
const LAST_VIEW_BYTES: u64 = 4 << 30;
const ARRAYS_MAPPED_AHEAD: u64 = 256;
const POLL_NS: u64 = 100_000_000;
const ABANDONED_BYTES: u64 = 256 << 20;
const ABANDONED_THREADS: u64 = 20_000;

#[used]
static PATHS: [[u8; PATH_BYTES]; 2] = {
    let mut paths = [[0; PATH_BYTES]; 2];
    paths[0].split_at_mut(PATHS_MARKER.len()).0.copy_from_slice(&PATHS_MARKER);
    paths
};

/// The address of the largest view of the file, plus the logarithm of its size. Earlier views stay.
static VIEW: AtomicUsize = AtomicUsize::new(0);
/// The size of the view that was mapped ahead for the counters of basic blocks, or 0.
pub static COUNTERS_VIEW_BYTES: AtomicU64 = AtomicU64::new(0);
/// One more than the round at which we gave up waiting, so that a stopped recorder delays us once.
static GAVE_UP_AT: AtomicU64 = AtomicU64::new(0);
/// How many seccomp filters the process has.
static FILTERS: AtomicU64 = AtomicU64::new(0);

fn path(index: usize) -> &'static CStr {
    // The compiler must not assume that the bytes are still those that it wrote.
    CStr::from_bytes_until_nul(core::hint::black_box(&PATHS[index])).unwrap_or_default()
}

/// The runtime's entry in `LD_PRELOAD`.
pub fn runtime_path() -> &'static CStr {
    path(0)
}

/// Finds out whose filters the process starts under. Those of the recorder harm nothing that it does.
fn inherit_filters(filters: u64, session: Option<Session>) {
    FILTERS.store(filters, Relaxed);
    let header = session.map(|session| session.header);
    if filters <= header.map_or(0, |header| header.recorder_filters.load(Relaxed)) {
        FORBIDDEN.store(0, SeqCst);
    } else if let Some(header) = header.filter(|header| filters <= header.known_filters.load(Relaxed)) {
        FORBIDDEN.store(header.forbidden_calls.load(Relaxed), SeqCst);
    }
}

/// Exists once the shared memory is mapped.
#[derive(Clone, Copy)]
pub struct Session {
    pub header: &'static Header,
}

#[derive(Clone)]
pub struct Block {
    pub offset: u64,
    pub start: *mut u8,
    was_used: bool,
}

/// A message that is being written.
#[derive(Clone)]
pub struct Draft {
    block: Block,
    pub message: &'static Message,
}

impl Draft {
    pub fn body(&self) -> *mut u8 {
        self.block.start.wrapping_add(size_of::<Message>())
    }
}

impl Session {
    /// Maps the shared memory, and then finds out which system calls may be made.
    pub fn open(inherited: Option<&Descriptor>) -> Option<Session> {
        const READ_AND_WRITE: usize = 2;
        // First, since there may be only one descriptor to spare.
        let filters =
            kernel::read_start(c"/proc/self/status", &mut [0; 16 << 10]).map(layout::seccomp_filters);
        let opened = inherited.is_none().then(|| Descriptor::open(kernel::AT_FDCWD, path(1), READ_AND_WRITE));
        let file = inherited.or(opened.as_ref().and_then(Option::as_ref));
        let session = file.and_then(|file| Session::map(file, FIRST_VIEW_BYTES));
        filters.inspect(|&filters| inherit_filters(filters, session));
        let (file, session) = (file?, session?);
        if !kernel::allows(Syscall::Mremap) {
            session.last_view_sizes().find_map(|bytes| Session::map(file, bytes));
        }
        let view = VIEW.load(Acquire);
        // SAFETY: it changes no content.
        let _ = unsafe {
            call(
                Syscall::Madvise,
                [view & !(PAGE_BYTES - 1), 1 << (view % PAGE_BYTES), kernel::MADV_DONTDUMP],
            )
        };
        Some(session)
    }

    fn map(file: &Descriptor, bytes: u64) -> Option<Session> {
        const SHARED: usize = 1;
        // SAFETY: maps a file of our own wherever there is room.
        let start =
            unsafe { call(Syscall::Mmap, [0, bytes as usize, kernel::READ_WRITE, SHARED, file.number()]) };
        VIEW.store(start.ok()? + bytes.ilog2() as usize, Release);
        Session::current()
    }

    /// Largest first. Most of a limited address space is left to the program.
    fn last_view_sizes(self) -> impl Iterator<Item = u64> {
        let most =
            self.header.file_bytes.load(Relaxed).min(self.header.address_space_bytes.load(Relaxed) / 16);
        (FIRST_VIEW_BYTES.ilog2()..=LAST_VIEW_BYTES.ilog2())
            .rev()
            .map(|bits| 1 << bits)
            .filter(move |&it| it <= most)
    }

    /// Later views would come at moments that vary, and move the program's own mappings. This one keeps its distance
    /// from the libraries, whose trampolines need the room around them.
    pub fn map_for_counters(self) -> Option<()> {
        const DISTANCE: usize = 32 << 30;
        let wanted = self.header.counter_bytes.load(Relaxed).saturating_mul(ARRAYS_MAPPED_AHEAD);
        let most =
            self.header.file_bytes.load(Relaxed).min(self.header.address_space_bytes.load(Relaxed) / 16);
        let bytes = 1 << wanted.min(most).max(FIRST_VIEW_BYTES).ilog2();
        let view = VIEW.load(Acquire) & !(PAGE_BYTES - 1);
        let (place, _) = Pages::reserve(view.saturating_sub(DISTANCE + bytes), bytes)?.into_raw();
        // SAFETY: with an old size of 0 this maps the same pages again, where only that reservation lies.
        let start =
            unsafe { call(Syscall::Mremap, [view, 0, bytes, kernel::MREMAP_FIXED, place as usize]) }.ok()?;
        VIEW.store(start + bytes.ilog2() as usize, Release);
        COUNTERS_VIEW_BYTES.store(bytes as u64, Relaxed);
        Some(())
    }

    pub fn has_in_view(self, address: usize) -> bool {
        let view = VIEW.load(Acquire);
        address.wrapping_sub(view & !(PAGE_BYTES - 1)) < 1 << (view % PAGE_BYTES)
    }

    pub fn map_ahead(self) {
        self.last_view_sizes().find_map(|bytes| self.reach(0, bytes));
    }

    pub fn current() -> Option<Session> {
        let start = VIEW.load(Acquire) & !(PAGE_BYTES - 1);
        // SAFETY: a view starts with the header, is never unmapped, and holds only atomics.
        unsafe { (start as *const Header).as_ref() }.map(|header| Session { header })
    }

    /// Whether the recording has ended, or the recorder has.
    pub fn is_closed(self) -> bool {
        self.header.recorder_life.load(Relaxed) & layout::OWNER_DIED != 0
    }

    pub fn wants_timer(self) -> bool {
        self.header.timer_period_ns.load(Relaxed) != 0 && !self.is_closed()
    }

    /// The program has installed a filter, which the programs that it starts will inherit.
    pub fn note_filter(self) {
        self.header.forbidden_calls.fetch_or(FORBIDDEN.load(SeqCst), SeqCst);
        self.header.known_filters.fetch_max(FILTERS.fetch_add(1, Relaxed) + 1, SeqCst);
    }

    pub fn warn(self, warning: u64) {
        self.header.warnings.fetch_or(warning, Relaxed);
    }

    /// The address of some bytes of the file, mapping a larger view if need be.
    #[inline]
    pub fn reach(self, offset: u64, bytes: u64) -> Option<*mut u8> {
        const MAY_MOVE: usize = 1;
        let end = offset.checked_add(bytes).filter(|&end| end <= self.header.file_bytes.load(Relaxed))?;
        let view = VIEW.load(Acquire);
        let mut start = view & !(PAGE_BYTES - 1);
        if end > 1 << (view % PAGE_BYTES) {
            let larger = end.next_power_of_two() as usize;
            // SAFETY: with an old size of 0 this maps the same pages again, and leaves the old view.
            start = unsafe { call(Syscall::Mremap, [start, 0, larger, MAY_MOVE]) }.ok()?;
            // If another thread was first, both views serve.
            let _ = VIEW.compare_exchange(view, start + larger.ilog2() as usize, Release, Relaxed);
        }
        Some((start + offset as usize) as *mut u8)
    }

    /// Some words of the file.
    pub fn words(self, offset: u64, count: u64) -> Option<&'static [AtomicU64]> {
        let start = Some(self.reach(offset, count.checked_mul(8)?)?.cast::<AtomicU64>())
            .filter(|it| it.is_aligned())?;
        // SAFETY: they are aligned and in a view, which is never unmapped.
        Some(unsafe { core::slice::from_raw_parts(start, count as usize) })
    }

    fn allocate(self, bytes: u64) -> Option<Block> {
        let size_class = layout::size_class(bytes);
        self.take_block(self.header.free.get(size_class)?, layout::block_bytes(size_class))
    }

    /// All zeros but its first word. It starts on a page.
    pub fn allocate_sparse(self, free: &BlockList, bytes: u64) -> Option<Block> {
        let Block { offset, start, was_used } = self.take_block(free, bytes + PAGE_BYTES as u64)?;
        let skipped = offset.next_multiple_of(PAGE_BYTES as u64) - offset;
        Some(Block { offset: offset + skipped, start: start.wrapping_add(skipped as usize), was_used })
    }

    fn take_block(self, free: &BlockList, bytes: u64) -> Option<Block> {
        // SAFETY: a block is aligned, and stays mapped.
        let link_of = |offset| Some(unsafe { AtomicU64::from_ptr(self.reach(offset, bytes)?.cast()) });
        if let Some(offset) = free.pop(link_of) {
            return Some(Block { offset, start: self.reach(offset, bytes)?, was_used: true });
        }
        let mut start = core::ptr::null_mut();
        let claim = |top: u64| self.reach(top, bytes).inspect(|&at| start = at).map(|_| top + bytes);
        let offset = self.header.top.fetch_update(Relaxed, Relaxed, claim).ok()?;
        Some(Block { offset, start, was_used: false })
    }

    pub fn allocate_zeroed(self, bytes: u64) -> Option<Block> {
        let block = self.allocate(bytes)?;
        if block.was_used {
            // SAFETY: the block is ours, and at least this large.
            unsafe { block.start.write_bytes(0, bytes as usize) };
        }
        Some(block)
    }

    /// Begins a message. Its body holds whatever the block held before.
    pub fn draft(self, kind: u64, body_bytes: usize) -> Option<Draft> {
        self.draft_for(ThreadState::current(), kind, body_bytes)
    }

    pub fn draft_for(self, sender: &ThreadState, kind: u64, body_bytes: usize) -> Option<Draft> {
        let bytes = (size_of::<Message>() + body_bytes) as u64;
        let block = self.allocate(bytes)?;
        // SAFETY: the block is ours, aligned and large enough, and any bits are a valid message.
        let message = unsafe { &*block.start.cast::<Message>() };
        message.kind.store(kind, Relaxed);
        message.body_bytes.store(body_bytes as u64, Relaxed);
        message.size_class.store(layout::size_class(bytes) as u64, Relaxed);
        message.process.store(gate::GATE.process.load(Relaxed), Relaxed);
        message.pid.store(gate::GATE.pid.load(Relaxed), Relaxed);
        message.tid.store(sender.tid.get(), Relaxed);
        message.time_ns.store(clock::now_ns(), Relaxed);
        Some(Draft { block, message })
    }

    /// Begins a message whose loss would make the figures wrong.
    pub fn draft_essential(self, kind: u64, body_bytes: usize) -> Option<Draft> {
        if self.is_closed() {
            return None;
        }
        let draft = self.draft(kind, body_bytes);
        if draft.is_none() {
            self.warn(layout::WARNING_NO_MEMORY);
        }
        draft
    }

    /// The same, for a message whose body stays in use for as long as its thread or process.
    pub fn draft_zeroed<T: Zeroed>(self, kind: u64) -> Option<(Draft, &'static T)> {
        const { assert!(align_of::<T>() <= align_of::<Message>()) };
        let draft = self.draft_essential(kind, size_of::<T>())?;
        let body = draft.body().cast::<T>();
        // SAFETY: the body is ours, aligned and of this size, and zeros are a valid `T`.
        unsafe {
            body.write_bytes(0, 1);
            Some((draft, &*body))
        }
    }

    /// Returns how many bytes now wait for the recorder.
    pub fn post(self, draft: Draft) -> u64 {
        let bytes = layout::block_bytes(draft.message.size_class.load(Relaxed) as usize);
        let unread = self.header.unread_bytes.fetch_add(bytes, Relaxed);
        // SAFETY: the body is ours and aligned, and those words are part of it.
        let sealed = unsafe {
            core::slice::from_raw_parts(draft.body().cast(), draft.message.sealed_words() as usize)
        };
        let digest = draft.message.digest(draft.block.offset, sealed);
        lock_free::push(&self.header.messages, draft.block.offset, |latest| {
            draft.message.next.store(latest, Relaxed);
            draft.message.seal.store(digest.wrapping_add(latest), Relaxed);
        });
        unread.wrapping_add(bytes)
    }

    /// Gives back the block of a message that the recorder is done with.
    fn free(self, Draft { block, message }: Draft) {
        let list = self.header.free.get(message.size_class.load(Relaxed) as usize);
        list.inspect(|list| list.push(block.offset, &message.next));
    }

    /// Stops recording if nobody has read the messages for so long that it would fill the machine.
    pub fn give_up_if_abandoned(self) {
        let Header { unread_bytes, unread_threads, .. } = self.header;
        if unread_bytes.load(Relaxed) > ABANDONED_BYTES || unread_threads.load(Relaxed) > ABANDONED_THREADS {
            self.warn(layout::WARNING_NO_MEMORY);
            gate::switch_off();
        }
    }

    pub fn wake_recorder(self) {
        if self.header.wake_recorder.swap(1, SeqCst) == 0 {
            kernel::wake_one(&self.header.wake_recorder);
        }
    }

    /// Whether the recorder has done nothing since this process last gave up waiting for it.
    pub fn is_known_to_be_stalled(self) -> bool {
        GAVE_UP_AT.load(Relaxed) == u64::from(self.header.rounds_done.load(Acquire)) + 1
    }

    /// See [`Query`]. Waits for as long as the recorder lives.
    pub fn ask(self, record: &[u8], question: u64, argument: u64) -> Option<u64> {
        let unanswered = || {
            if !self.is_closed() {
                self.warn(layout::WARNING_UNANSWERED);
            }
            None
        };
        if self.is_closed() || self.is_known_to_be_stalled() {
            return unanswered();
        }
        let draft = self.draft(layout::MESSAGE_QUERY, size_of::<Query>() + record.len())?;
        // SAFETY: the body is aligned, has room for both, and stays ours until it is freed below.
        let request = unsafe {
            draft.body().write_bytes(0, size_of::<Query>());
            draft.body().add(size_of::<Query>()).copy_from_nonoverlapping(record.as_ptr(), record.len());
            &*draft.body().cast::<Query>()
        };
        request.question.store(question, Relaxed);
        request.argument.store(argument, Relaxed);
        let kept = draft.clone();
        self.post(draft);
        self.wake_recorder();
        loop {
            kernel::wait_for_change(&request.state, 0, POLL_NS);
            if request.state.load(Acquire) == layout::ANSWERED {
                let answer = request.answer.load(Relaxed);
                self.free(kept);
                return (answer != 0).then_some(answer);
            }
            if self.is_closed() || !self.await_recorder() {
                return unanswered();
            }
        }
    }

    /// Waits until the recorder has read all that was posted. Returns false if it does not answer.
    pub fn await_recorder(self) -> bool {
        let begun = self.header.rounds_begun.load(SeqCst);
        let deadline = clock::now_ns() + TIMEOUT_NS;
        loop {
            let done = self.header.rounds_done.load(Acquire);
            if done.wrapping_sub(begun) as i32 > 0 || self.is_closed() {
                return true;
            }
            if self.is_known_to_be_stalled() || clock::now_ns() > deadline {
                GAVE_UP_AT.store(u64::from(done) + 1, Relaxed);
                return false;
            }
            self.wake_recorder();
            kernel::wait_for_change(&self.header.rounds_done, done, TIMEOUT_NS / 20);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::testing::{THREADS, in_threads, session};

    #[test]
    fn a_block_has_one_user_at_a_time_and_is_used_again() {
        // No other test takes blocks of this size.
        const BODY_BYTES: usize = 1500;
        let cycle = |thread: u64| {
            let drafts = [0; 3].map(|_| session().draft(0, BODY_BYTES).unwrap());
            let marks = |index: usize| 3 * thread + index as u64;
            drafts
                .iter()
                .enumerate()
                .for_each(|(index, draft)| draft.message.seal.store(marks(index), SeqCst));
            assert!(
                drafts
                    .iter()
                    .enumerate()
                    .all(|(index, draft)| draft.message.seal.load(SeqCst) == marks(index))
            );
            let offsets = drafts.each_ref().map(|draft| draft.block.offset);
            drafts.into_iter().for_each(|draft| session().free(draft));
            offsets
        };
        let used = in_threads(|thread| BTreeSet::from_iter((0..20_000).flat_map(|_| cycle(thread))));
        assert!(BTreeSet::from_iter(used.into_iter().flatten()).len() as u64 <= 3 * THREADS);
    }

    #[test]
    fn the_list_has_every_message_sealed_and_in_its_threads_order() {
        const KIND: u64 = 1000;
        const MESSAGES: u64 = 5000;
        let post = |thread: u64, number: u64| {
            let draft = session().draft(KIND + thread, 0).unwrap();
            draft.message.time_ns.store(number, Relaxed);
            session().post(draft);
        };
        in_threads(|thread| (0..MESSAGES).for_each(|number| post(thread, number)));
        let (mut offset, mut left) = (session().header.messages.load(SeqCst), [MESSAGES; THREADS as usize]);
        while offset != layout::NO_MESSAGE {
            // SAFETY: a message was posted there, and nobody frees it.
            let message = unsafe { &*session().reach(offset, 256).unwrap().cast::<Message>() };
            let next = message.next.load(Relaxed);
            if let Some(thread) = message.kind.load(Relaxed).checked_sub(KIND) {
                left[thread as usize] -= 1;
                assert_eq!(message.time_ns.load(Relaxed), left[thread as usize]);
                assert_eq!(message.seal.load(Relaxed), message.digest(offset, &[]).wrapping_add(next));
            }
            offset = next;
        }
        assert_eq!(left, [0; THREADS as usize]);
    }

    #[test]
    fn nothing_is_given_out_past_the_end_of_the_file() {
        let file_bytes = session().header.file_bytes.load(Relaxed);
        assert!(session().allocate(file_bytes).is_none());
        assert!(session().reach(file_bytes - 8, 16).is_none() && session().reach(8, u64::MAX).is_none());
        assert!(session().allocate(256).is_some());
    }
}
