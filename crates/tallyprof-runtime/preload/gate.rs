//! Whether the hooks may count, and whether this process is the one that set them up.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use crate::thread::ThreadState;

/// A page that the kernel clears in the child of any kind of fork. So a child cannot count into
/// its parent's tables, even if it was made by a bare system call.
#[repr(C, align(4096))]
#[cfg_attr(target_arch = "aarch64", repr(align(65536)))]
pub struct Gate {
    /// [`ThreadState::offset`] while hooks may count, else 0: one load serves as both.
    pub open: AtomicUsize,
    /// All ones while `open` is not 0.
    pub mask: AtomicUsize,
    /// Whether the thread that forked has counters that are not its parent's.
    pub has_own_counters: AtomicBool,
    /// 0 until this process has told the recorder of itself.
    pub process: AtomicU64,
    /// As the recorder knows it.
    pub pid: AtomicU64,
    /// A bit for each of the runtime's stacks that a thread is on.
    pub stacks: AtomicU64,
}

pub static GATE: Gate = Gate {
    open: AtomicUsize::new(0),
    mask: AtomicUsize::new(0),
    has_own_counters: AtomicBool::new(false),
    process: AtomicU64::new(0),
    pid: AtomicU64::new(0),
    stacks: AtomicU64::new(0),
};

/// The hooks rely on this order.
#[derive(Clone, Copy)]
pub enum Mode {
    Starting,
    Counting,
    Paused,
    /// The program has moved its thread pointer, through which hooks find their tables.
    WithoutCalls,
    Off,
}

pub static MODE: AtomicU8 = AtomicU8::new(Mode::Starting as u8);

pub fn is_in(mode: Mode) -> bool {
    MODE.load(SeqCst) == mode as u8
}

pub fn enter(mode: Mode) {
    MODE.store(mode as u8, SeqCst);
    refresh();
}

pub fn refresh() {
    loop {
        let counting = is_in(Mode::Counting);
        GATE.open.store(if counting { ThreadState::offset() } else { 0 }, SeqCst);
        GATE.mask.store(if counting { !0 } else { 0 }, SeqCst);
        if counting == is_in(Mode::Counting) {
            return;
        }
    }
}

pub fn close() {
    GATE.open.store(0, SeqCst);
    GATE.mask.store(0, SeqCst);
}

pub fn switch_off() {
    enter(Mode::Off);
}
