//! The time for which threads are blocked, or ready but without a CPU.
//!
//! The `watcher` finds threads (`discovery`) and reads each one's files in `/proc` (`probe`) at random moments.
//! That needs no permission and no signal, and a switch of threads costs the program nothing more. The kernel's
//! clocks give each thread's totals, and `accounting` shares them among the stacks that were seen. `attribution`
//! names those, with the `reason` and the `site`, and `totals` tells at a thread's end which waits were idle.

mod accounting;
mod attribution;
mod discovery;
mod probe;
mod reason;
mod site;
mod totals;
mod watcher;

pub use self::attribution::{ThreadWaits, Waits};
pub use self::watcher::Watcher;
