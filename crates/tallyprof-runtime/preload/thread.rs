//! What the runtime keeps for each thread.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, compiler_fence};

use crate::arch::{self, Syscall};
use crate::kernel::{self, call, output};
use crate::layout::{self, ArcSlot, Thread};
use crate::plan_layout::Counters;
use crate::probe_state::{self, Muting, ProbeState};
use crate::signal_stack::SignalStack;
use crate::{gs_base, linkage};

/// The table of a thread that has none: one free slot that it has no room to fill.
pub static NO_TABLE: [u64; 4] = [0; 4];

/// Starts as zeros, but for `table`.
#[repr(C, align(64))]
pub struct ThreadState {
    pub table: Cell<*const ArcSlot>,
    /// Turns a hash into the byte offset of a slot.
    pub mask: Cell<u64>,
    /// How many more arcs the table takes.
    pub room: Cell<i64>,
    /// How many more calls may miss their first slot before a sparser table is worth its memory.
    pub misses_left: Cell<i64>,
    /// The array that it counts in now.
    pub counters: Cell<Option<&'static Counters>>,
    /// The same, but none while it does the runtime's work. Call sites read this.
    pub reached: Cell<Option<&'static Counters>>,
    /// The first of its arrays, and its offset.
    pub first_counters: Cell<Option<(&'static Counters, u64)>>,
    pub record: Cell<Option<&'static Thread>>,
    /// As the recorder knows it. 0 until the thread has a record.
    pub tid: Cell<u64>,
    is_in_runtime: Cell<bool>,
    pub stack_top: Cell<usize>,
    pub stack_bytes: Cell<usize>,
    pub timer: TimerState,
    /// In a static program, what it last made writable. That tells the size of the stack of a thread that it makes.
    pub last_unprotected: Cell<[usize; 2]>,
}

arch::per_thread!(ThreadState, sym NO_TABLE);

pub static HAS_MADE_THREADS: AtomicBool = AtomicBool::new(false);

pub fn has_made_threads() -> bool {
    HAS_MADE_THREADS.load(Relaxed)
}

pub struct TimerState {
    pub stack: Cell<Option<&'static SignalStack>>,
    /// What the first sample stands for at least. It makes threads shorter than a period count fairly.
    pub first_weight_ns: Cell<u64>,
    pub start_ns: Cell<u64>,
    pub signals: Cell<u64>,
    pub is_slowed: Cell<bool>,
    pub ticks_ns: Cell<u64>,
    pub user_ticks_ns: Cell<u64>,
}

impl TimerState {
    pub fn is_running(&self) -> bool {
        self.stack.get().is_some_and(|stack| stack.timer.load(Relaxed) >= 0)
    }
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

impl ThreadState {
    pub fn set_stack(&self, top: usize, bytes: usize) {
        self.stack_top.set(top);
        self.stack_bytes.set(bytes);
    }

    /// Inside the runtime, blocks count there only once it is left.
    pub fn count_in(&self, counters: Option<&'static Counters>) {
        self.counters.set(counters);
        self.reach(counters.filter(|_| !self.is_in_runtime.get()));
    }

    fn reach(&self, counters: Option<&'static Counters>) {
        self.reached.set(counters);
        gs_base::point_to(counters);
        if probe_state::has_probes() {
            let is_uncounted = counters.is_none_or(|it| it.is_outside.load(Relaxed) != 0);
            ProbeState::current().mute(Muting::Uncounted, is_uncounted);
        }
    }

    /// Runs `work` without counting its basic blocks and direct calls.
    pub fn uncounted<T>(&self, work: impl FnOnce() -> T) -> T {
        self.reach(None);
        let result = work();
        self.count_in(self.counters.get());
        result
    }

    pub fn is_in_runtime(&self) -> bool {
        self.is_in_runtime.get()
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
        thread.reach(None);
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
        self.thread.reach(self.thread.counters.get());
    }
}

pub fn store_name(name: &layout::ThreadName) {
    name.iter().zip(kernel::thread_name()).for_each(|(word, text)| word.store(text, Relaxed));
}

/// musl has no list until a program shares a robust mutex. It then takes the place of this one.
fn link_alone(record: &Thread) {
    let head = kernel::input(&record.own_list);
    record.own_list[0].store(record.robust_next.as_ptr() as u64, Relaxed);
    record.own_list[1].store(layout::ROBUST_FUTEX_OFFSET as u64, Relaxed);
    record.robust_previous.store(0, Relaxed);
    record.robust_next.store(head as u64, Relaxed);
    // SAFETY: these three words have the kernel's layout, and stay until the thread has ended.
    let _ = unsafe { call(Syscall::SetRobustList, [head, 24]) };
}

/// Has the kernel mark the record when this thread ends. This is what locking a robust mutex does,
/// but a hook cannot call the C library. An unlinked record is read when the recording ends.
pub fn link_robust_futex(record: &Thread) {
    #[repr(C)]
    struct Head {
        first: AtomicU64,
        futex_offset: isize,
    }
    let (mut head, mut head_bytes) = (0usize, 0usize);
    // SAFETY: the call writes two words; the head that it names is the C library's, for this thread.
    let head = unsafe {
        let is_told = call(Syscall::GetRobustList, [0, output(&mut head), output(&mut head_bytes)]).is_ok();
        match head {
            // A new thread has yet to tell the kernel of it. It is near its number.
            0 if linkage::is_shared_glibc() => head = kernel::thread_id_place() + 16,
            0 if is_told => return link_alone(record),
            _ => {}
        }
        (head as *const Head).as_ref()
    };
    let Some(head) = head.filter(|head| head.futex_offset == layout::ROBUST_FUTEX_OFFSET) else { return };
    let (entry, first) = (record.robust_next.as_ptr() as u64, head.first.load(Relaxed));
    if first == entry {
        return;
    }
    record.robust_next.store(first, Relaxed);
    record.robust_previous.store(head.first.as_ptr() as u64, Relaxed);
    // SAFETY: every link of the list, and its head, has its back link in the word before it.
    // The low bit is a flag.
    unsafe { ((first & !1) as *mut u64).sub(1).write(entry) };
    head.first.store(entry, SeqCst);
}
