//! Keeps a running process from moving its counts while they are read. It goes on counting.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crate::ledger::{BEING_READ, Ledger};
use crate::sys::shared;

/// A move takes microseconds, unless its thread was stopped or killed in the middle.
const PATIENCE: Duration = Duration::from_secs(2);

/// Returns whether all moves are over.
pub fn begin(ledger: &Ledger, failed_last_time: bool) -> bool {
    ledger.movers.fetch_or(BEING_READ, SeqCst);
    let (began, patience) = (Instant::now(), if failed_last_time { PATIENCE / 1000 } else { PATIENCE });
    while ledger.movers.load(SeqCst) != BEING_READ {
        if began.elapsed() > patience {
            return false;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    true
}

/// Returns whether the process has waited all along.
pub fn end(ledger: &Ledger) -> bool {
    let has_waited = ledger.movers.fetch_and(!BEING_READ, SeqCst) & BEING_READ != 0;
    shared::wake_all(&ledger.movers);
    has_waited
}
