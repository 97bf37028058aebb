//! Keeps counts in their places while the recorder reads the table of a running process.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use crate::access_layout::{AccessTable, BEING_READ};
use crate::kernel::{self, CLOCK_MONOTONIC};
use crate::session::Session;
use crate::thread;

/// Reading gigabytes of counts takes seconds. A recorder that takes longer is taken for stopped.
const TIMEOUT_NS: u64 = 10_000_000_000;
const POLL_NS: u64 = 50_000_000;

/// While this lives, the recorder does not start to read.
pub struct Move<'a>(&'a AccessTable);

impl Move<'_> {
    /// `None` if there is no need, as in a recording that ends with the program.
    #[inline]
    pub fn begin(table: &AccessTable) -> Option<Move<'_>> {
        let session = Session::current().filter(|it| it.header.reads_live_accesses.load(Relaxed) != 0)?;
        Move::await_turn(session, table)
    }

    #[inline(never)]
    fn await_turn(session: Session, table: &AccessTable) -> Option<Move<'_>> {
        let is_moving = &thread::current().memory.is_moving;
        if is_moving.get() {
            return None;
        }
        let (join, mut deadline) = (|movers: u32| (movers < BEING_READ).then(|| movers + 1), None);
        while let Err(seen) = table.movers.fetch_update(SeqCst, Relaxed, join) {
            let now = kernel::clock_ns(CLOCK_MONOTONIC);
            if session.is_closed() || now > *deadline.get_or_insert(now + TIMEOUT_NS) {
                table.movers.fetch_and(!BEING_READ, SeqCst);
            }
            kernel::wait_for_change(&table.movers, seen, POLL_NS);
        }
        is_moving.set(true);
        compiler_fence(SeqCst);
        Some(Move(table))
    }
}

impl Drop for Move<'_> {
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        thread::current().memory.is_moving.set(false);
        self.0.movers.fetch_sub(1, SeqCst);
    }
}
