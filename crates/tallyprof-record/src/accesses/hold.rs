//! Keeps a running process from moving its counts while they are read. It goes on counting.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crate::access_layout::{AccessTable, BEING_READ};
use crate::sys::shared;

/// A move takes microseconds, unless its thread was stopped or killed in the middle.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Returns whether all moves are over.
pub fn begin(table: &AccessTable, failed_last_time: bool) -> bool {
    table.movers.fetch_or(BEING_READ, SeqCst);
    let (began, timeout) = (Instant::now(), if failed_last_time { TIMEOUT / 1000 } else { TIMEOUT });
    while table.movers.load(SeqCst) != BEING_READ {
        if began.elapsed() > timeout {
            return false;
        }
        std::thread::sleep(Duration::from_micros(100));
    }
    true
}

/// Returns whether the process has waited all along.
pub fn end(table: &AccessTable) -> bool {
    let has_waited = table.movers.fetch_and(!BEING_READ, SeqCst) & BEING_READ != 0;
    shared::wake_all(&table.movers);
    has_waited
}
