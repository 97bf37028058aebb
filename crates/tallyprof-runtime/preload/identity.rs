//! The numbers by which the recorder knows this process and its threads. They are not the process's
//! own if that is in another PID namespace.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use crate::layout::{self, QUESTION_TASK};
use crate::process::GATE;
use crate::session::Session;
use crate::thread::ThreadState;
use crate::{kernel, patch};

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
    patch::ask(session, &bytes, question, argument)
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
