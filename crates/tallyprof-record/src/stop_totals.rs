//! Tells the watcher of waits how long each thread was stopped, which the kernel counts as blocked.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::ids::Tid;

#[derive(Clone, Copy, Default)]
pub struct StopTotal {
    pub count: u64,
    pub ns: u64,
    pub is_stopping: bool,
}

/// Only for the threads that are being watched.
#[derive(Default)]
pub struct StopTotals(Mutex<FxHashMap<Tid, StopTotal>>);

impl StopTotals {
    fn lock(&self) -> MutexGuard<'_, FxHashMap<Tid, StopTotal>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes its stops from now on, even if the watcher has not come to it yet.
    pub fn track(&self, tid: Tid) {
        self.lock().entry(tid).or_default();
    }

    pub fn begin(&self, tid: Tid) {
        self.lock().entry(tid).and_modify(|total| total.is_stopping = true);
    }

    pub fn end(&self, tid: Tid, ns: u64) {
        self.lock().entry(tid).and_modify(|total| {
            *total =
                StopTotal { count: total.count + u64::from(ns > 0), ns: total.ns + ns, is_stopping: false }
        });
    }

    /// Since it was first asked for.
    pub fn of(&self, tid: Tid) -> StopTotal {
        *self.lock().entry(tid).or_default()
    }

    pub fn forget(&self, tid: Tid) {
        self.lock().remove(&tid);
    }
}
