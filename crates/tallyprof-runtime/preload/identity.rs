//! Announces threads to the recorder, by the numbers that it knows them by. Those are not the process's
//! own if that is in another PID namespace.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use crate::gate::GATE;
use crate::layout::{self, QUESTION_TASK, Thread};
use crate::session::Session;
use crate::thread::{self, InRuntime, ThreadState};
use crate::{counters, kernel, linkage};

/// Past these numbers of new threads, the recorder is woken, and then awaited, to reuse the old ones.
const THREADS_TO_WAKE: u64 = 32;
const THREADS_TO_WAIT: u64 = 128;

static IS_IN_OTHER_NAMESPACE: AtomicBool = AtomicBool::new(false);
/// A forked child finds here that of the last process to call the runtime.
static OWN_PID: AtomicU64 = AtomicU64::new(0);

pub fn note_start(session: Session) {
    let own = kernel::file_identity(c"/proc/self/ns/pid");
    let is_other = own.is_some_and(|(inode, _)| inode != session.header.pid_namespace.load(Relaxed));
    IS_IN_OTHER_NAMESPACE.store(is_other, Relaxed);
    OWN_PID.store(kernel::pid(), Relaxed);
}

pub fn note_fork() {
    let ancestor = OWN_PID.swap(kernel::pid(), Relaxed);
    // Only the recorder can tell what lies between the two.
    IS_IN_OTHER_NAMESPACE.fetch_or(kernel::parent_pid().is_some_and(|parent| parent != ancestor), Relaxed);
}

/// A question about the calling thread. The recorder tells it from others of its number by a word in its memory.
pub fn ask(session: Session, question: u64, argument: u64) -> Option<u64> {
    let caller = layout::Caller { tid: kernel::tid(), process_word: GATE.process.as_ptr() as u64 };
    // SAFETY: it is two words.
    let bytes = unsafe { core::mem::transmute::<layout::Caller, [u8; 16]>(caller) };
    session.ask(&bytes, question, argument)
}

/// Learns the calling thread's number, which in a new process is also that of the process.
pub fn learn(session: Session, thread: &ThreadState) -> u64 {
    let outer = IS_IN_OTHER_NAMESPACE.load(Relaxed).then(|| ask(session, QUESTION_TASK, 0)).flatten();
    if outer == Some(kernel::tid()) {
        IS_IN_OTHER_NAMESPACE.store(false, Relaxed);
    }
    thread.tid.set(outer.unwrap_or_else(kernel::tid));
    thread.tid.get()
}

/// `None` in a child of `vfork`, which has its parent's state.
pub fn own_record(thread: &ThreadState) -> Option<&'static Thread> {
    let is_own = |record: &&Thread| record.own_tid.load(Relaxed) == kernel::tid() as u32;
    thread.record.get().filter(|_| GATE.process.load(Relaxed) != 0).filter(is_own)
}

/// Returns the thread's record, announcing the thread first if it has none.
pub fn register(session: Session, in_runtime: &InRuntime<'_>) -> Option<&'static Thread> {
    if let Some(record) = in_runtime.thread.record.get() {
        return Some(record);
    }
    if in_runtime.thread.tid.get() == 0 {
        learn(session, in_runtime.thread);
    }
    let (draft, record) = session.draft_zeroed::<Thread>(layout::MESSAGE_THREAD)?;
    thread::store_name(&record.name);
    let tid = kernel::tid() as u32;
    record.life.store(tid, Relaxed);
    record.own_tid.store(tid, Relaxed);
    record.process_word.store(GATE.process.as_ptr() as u64, Relaxed);
    record.stack[0].store(in_runtime.thread.stack_top.get() as u64, Relaxed);
    record.stack[1].store(in_runtime.thread.stack_bytes.get() as u64, Relaxed);
    record.start_ns.store(in_runtime.thread.timer.start_ns.get(), Relaxed);
    record
        .timer_signal
        .store(u32::from(in_runtime.thread.timer.is_running()) * linkage::cancel_signal() as u32, Relaxed);
    thread::link_robust_futex(record);
    in_runtime.thread.record.set(Some(record));
    counters::publish(in_runtime.thread);
    let unread = session.header.unread_threads.fetch_add(1, Relaxed);
    session.post(draft);
    if unread >= THREADS_TO_WAIT && !session.await_recorder() {
        session.give_up_if_abandoned();
    } else if unread == THREADS_TO_WAKE || (session.wants_timer() && !in_runtime.thread.timer.is_running()) {
        session.wake_recorder();
    }
    Some(record)
}
