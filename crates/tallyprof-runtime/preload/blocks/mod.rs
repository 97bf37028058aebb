//! What counting basic blocks needs at run time: counters for each new thread and process, and an eye on the system
//! calls with which a program could get in its way. The rewritten code calls these hooks itself.

mod context;
mod system_calls;
pub mod without_gs;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use core::sync::atomic::Ordering::Relaxed;

pub use self::context::{end_thread, follow_mark};
use self::system_calls::after_fork;
pub use self::system_calls::{before_call, give_up_accesses, give_up_calls, in_forked_child};
#[cfg(target_arch = "x86_64")]
pub use self::x86_64::within;
use crate::session::Session;
use crate::thread::ThreadState;
use crate::{counters, gs_base, process};

/// At the start of a program, before any module is patched.
pub fn prepare(session: Session, thread: &ThreadState) {
    process::AFTER_FORK_OF_COUNTERS.set(&(after_fork as _));
    let spare = session.header.spare_counters.load(Relaxed);
    if spare != 0 {
        session.map_for_counters();
        let spare = counters::at(session, spare).inspect(|spare| spare.stack_limit.store(u64::MAX, Relaxed));
        if spare.and_then(gs_base::take).is_some() {
            counters::begin(session, thread);
        }
    }
}
