//! Hands files out to threads, and has their recordings checked in the files' order.
//!
//! Of two files that hold the same run, the later is to blame, whichever thread gets there first.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tallyprof_profile::{MergeError, Profile, Roll};

pub struct Turns {
    files: usize,
    taken: AtomicUsize,
    order: Mutex<Order>,
    has_moved: Condvar,
}

#[derive(Default)]
struct Order {
    /// The first file whose turn is not over.
    first: usize,
    /// Later ones whose turn is.
    over: BTreeSet<usize>,
    roll: Roll,
}

/// Over when it is dropped, so that a failure holds nobody up.
pub struct Turn<'a> {
    turns: &'a Turns,
    pub place: usize,
}

impl Turns {
    pub fn new(files: usize) -> Turns {
        Turns { files, taken: AtomicUsize::new(0), order: Mutex::default(), has_moved: Condvar::new() }
    }

    pub fn take(&self) -> Option<Turn<'_>> {
        let place = self.taken.fetch_add(1, Relaxed);
        (place < self.files).then(|| Turn { turns: self, place })
    }

    /// No further file is handed out.
    pub fn stop(&self) {
        self.taken.fetch_max(self.files, Relaxed);
    }

    fn order(&self) -> MutexGuard<'_, Order> {
        self.order.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// Waits until the earlier files have been read, but not until they are merged.
    pub fn admit(self, profile: &Profile) -> Result<(), MergeError> {
        if !profile.has_identity() {
            return Ok(());
        }
        let waited = self.turns.has_moved.wait_while(self.turns.order(), |order| order.first < self.place);
        waited.unwrap_or_else(PoisonError::into_inner).roll.admit(profile)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let order = &mut *self.turns.order();
        order.over.insert(self.place);
        while order.over.remove(&order.first) {
            order.first += 1;
        }
        self.turns.has_moved.notify_all();
    }
}
