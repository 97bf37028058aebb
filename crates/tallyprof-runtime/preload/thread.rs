//! What the runtime keeps for each thread.

use core::cell::Cell;
use core::mem::{offset_of, size_of};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU64, compiler_fence};

use crate::arch::{self, Syscall};
use crate::identity;
use crate::kernel::{self, call, output};
use crate::layout::{self, ArcSlot, Thread};
use crate::memory::MemoryState;
use crate::preload::Scratch;
use crate::process::GATE;
use crate::session::Session;
use crate::timer::{self, TimerState};
use crate::unwinding::TableSpace;

/// Past these numbers of new threads, the recorder is woken, and then awaited, to reuse the old ones.
const THREADS_TO_WAKE: u64 = 32;
const THREADS_TO_WAIT: u64 = 128;

/// The table of a thread that has none: one free slot that it has no room to fill.
pub static NO_TABLE: [u64; 4] = [0; 4];

/// Starts as zeros, but for `table` and the cache of `memory`.
#[repr(C)]
pub struct ThreadState {
    pub table: Cell<*const ArcSlot>,
    /// Turns a hash into the byte offset of a slot.
    pub mask: Cell<u64>,
    /// How many more arcs the table takes.
    pub room: Cell<i64>,
    /// How many more calls may miss their first slot before a sparser table is worth its memory.
    pub misses_left: Cell<i64>,
    pub record: Cell<Option<&'static Thread>>,
    /// As the recorder knows it. 0 until the thread has a record.
    pub tid: Cell<u64>,
    is_in_runtime: Cell<bool>,
    pub stack_top: Cell<usize>,
    pub stack_bytes: Cell<usize>,
    pub memory: MemoryState,
    pub timer: TimerState,
    pub marks: crate::marks::Log,
    pub unwinding_table: TableSpace,
    pub environment: Scratch,
}

#[derive(Clone, Copy)]
pub struct ArcTable {
    pub slots: *const ArcSlot,
    pub mask: u64,
    pub room: i64,
}

impl ArcTable {
    fn none() -> ArcTable {
        ArcTable { slots: NO_TABLE.as_ptr().cast(), mask: 0, room: 0 }
    }
}

pub fn current() -> &'static ThreadState {
    // SAFETY: the loader gives every thread this storage, and `Cell` keeps it from other threads.
    unsafe { &*(arch::thread_pointer().wrapping_add(arch::thread_state_offset()) as *const ThreadState) }
}

impl ThreadState {
    pub fn set_stack(&self, top: usize, bytes: usize) {
        self.stack_top.set(top);
        self.stack_bytes.set(bytes);
    }

    /// `None` in a child of `vfork`, which has its parent's state.
    pub fn own_record(&self) -> Option<&'static Thread> {
        let is_own = |record: &&Thread| record.own_tid.load(Relaxed) == kernel::tid() as u32;
        self.record.get().filter(|_| GATE.process.load(Relaxed) != 0).filter(is_own)
    }

    fn swap_table(&self, table: ArcTable) -> ArcTable {
        compiler_fence(SeqCst);
        let (slots, mask, room) = (&self.table, &self.mask, &self.room);
        let before = ArcTable {
            slots: slots.replace(table.slots),
            mask: mask.replace(table.mask),
            room: room.replace(table.room),
        };
        compiler_fence(SeqCst);
        before
    }
}

/// While this lives, the thread does the runtime's work: its table is put aside, so that any `-pg`
/// code that the work reaches is not taken for the program's doing.
pub struct InRuntime<'a> {
    pub thread: &'a ThreadState,
    pub table: Cell<ArcTable>,
}

impl InRuntime<'_> {
    /// `None` if the thread is inside already. It must be on a stack of the runtime's, with signals blocked.
    pub fn enter(thread: &ThreadState) -> Option<InRuntime<'_>> {
        if thread.is_in_runtime.get() {
            return None;
        }
        thread.is_in_runtime.set(true);
        Some(InRuntime { thread, table: Cell::new(thread.swap_table(ArcTable::none())) })
    }

    pub fn forget_tables(&self) {
        self.table.set(ArcTable::none());
        self.thread.record.set(None);
        self.thread.tid.set(0);
    }
}

impl Drop for InRuntime<'_> {
    fn drop(&mut self) {
        self.thread.swap_table(self.table.get());
        self.thread.is_in_runtime.set(false);
    }
}

pub fn store_name(name: &layout::ThreadName) {
    name.iter().zip(kernel::thread_name()).for_each(|(word, text)| word.store(text, Relaxed));
}

/// Returns the thread's record, announcing the thread first if it has none.
pub fn register(session: Session, in_runtime: &InRuntime<'_>) -> Option<&'static Thread> {
    if let Some(record) = in_runtime.thread.record.get() {
        return Some(record);
    }
    if in_runtime.thread.tid.get() == 0 {
        identity::learn(session, in_runtime.thread);
    }
    let draft = session.draft_essential(layout::MESSAGE_THREAD, size_of::<Thread>())?;
    // SAFETY: the body is ours, aligned and of this size, and stays so until the thread has ended.
    let record = unsafe {
        draft.body().write_bytes(0, size_of::<Thread>());
        &*draft.body().cast::<Thread>()
    };
    store_name(&record.name);
    let tid = kernel::tid() as u32;
    record.life.store(tid, Relaxed);
    record.own_tid.store(tid, Relaxed);
    record.process_word.store(GATE.process.as_ptr() as u64, Relaxed);
    record.stack[0].store(in_runtime.thread.stack_top.get() as u64, Relaxed);
    record.stack[1].store(in_runtime.thread.stack_bytes.get() as u64, Relaxed);
    record.start_ns.store(in_runtime.thread.timer.start_ns.get(), Relaxed);
    record.has_timer.store(in_runtime.thread.timer.is_running().into(), Relaxed);
    link_robust_futex(record);
    in_runtime.thread.record.set(Some(record));
    let unread = session.header.unread_threads.fetch_add(1, Relaxed);
    session.post(draft);
    if unread >= THREADS_TO_WAIT && !session.await_recorder() {
        session.give_up_if_abandoned();
    } else if unread == THREADS_TO_WAKE
        || (timer::is_wanted(session) && !in_runtime.thread.timer.is_running())
    {
        session.wake_recorder();
    }
    Some(record)
}

/// Has the kernel mark the record when this thread ends. This is what locking a robust mutex does,
/// but a hook cannot call the C library. An unlinked record is read when the recording ends.
pub fn link_robust_futex(record: &Thread) {
    #[repr(C)]
    struct Head {
        first: AtomicU64,
        futex_offset: isize,
    }
    let (mut head, mut head_bytes) = (arch::thread_pointer() + arch::ROBUST_LIST_OFFSET, 0usize);
    // SAFETY: the call writes two words; the head that it names is the C library's, for this thread.
    let head = unsafe {
        let _ = call(Syscall::GetRobustList, [0, output(&mut head), output(&mut head_bytes)]);
        (head as *const Head).as_ref()
    };
    let futex_offset = offset_of!(Thread, life) as isize - offset_of!(Thread, robust_next) as isize;
    let Some(head) = head.filter(|head| head.futex_offset == futex_offset) else { return };
    let (entry, first) = (record.robust_next.as_ptr() as u64, head.first.load(Relaxed));
    record.robust_next.store(first, Relaxed);
    record.robust_previous.store(head.first.as_ptr() as u64, Relaxed);
    // SAFETY: every link of the list, and its head, has its back link in the word before it.
    // The low bit is a flag.
    unsafe { ((first & !1) as *mut u64).sub(1).write(entry) };
    head.first.store(entry, SeqCst);
}
