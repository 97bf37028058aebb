//! Keeps counts in their places while the recorder reads the table of a running process.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use crate::access_layout::{AccessTable, BEING_READ};
use crate::arch;
use crate::kernel::{self, CLOCK_MONOTONIC};
use crate::session::Session;

/// Reading gigabytes of counts takes seconds. A recorder that takes longer is taken for stopped.
const TIMEOUT_NS: u64 = 10_000_000_000;
const POLL_NS: u64 = 50_000_000;

struct IsMoving(Cell<bool>);

arch::per_thread!(IsMoving, const 0);

/// While this lives, the recorder does not start to read.
pub struct MoveGuard<'a>(&'a AccessTable);

impl MoveGuard<'_> {
    /// `None` if there is no need, as in a recording that ends with the program.
    #[inline]
    pub fn begin(table: &AccessTable) -> Option<MoveGuard<'_>> {
        let session = Session::current().filter(|it| it.header.reads_live_accesses.load(Relaxed) != 0)?;
        MoveGuard::await_turn(session, table)
    }

    #[inline(never)]
    fn await_turn(session: Session, table: &AccessTable) -> Option<MoveGuard<'_>> {
        let is_moving = &IsMoving::current().0;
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
        Some(MoveGuard(table))
    }
}

impl Drop for MoveGuard<'_> {
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        IsMoving::current().0.set(false);
        self.0.movers.fetch_sub(1, SeqCst);
    }
}
