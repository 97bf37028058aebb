//! Hands files out to threads, and checks that no two hold the same recording.
//!
//! Of two files that hold the same run, the later is to blame, whichever thread gets there first.
//! But waiting in line paces all threads by the slowest, so a first pass only finds out whether there are any.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tallyprof_profile::{MergeError, Profile, Roll};

pub struct Turns {
    files: usize,
    in_line: bool,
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
    has_clashed: bool,
}

/// Over when it is dropped, so that a failure holds nobody up.
pub struct Turn<'a> {
    turns: &'a Turns,
    pub place: usize,
}

impl Turns {
    pub fn new(files: usize, in_line: bool) -> Turns {
        Turns {
            files,
            in_line,
            taken: AtomicUsize::new(0),
            order: Mutex::default(),
            has_moved: Condvar::new(),
        }
    }

    pub fn take(&self) -> Option<Turn<'_>> {
        let place = self.taken.fetch_add(1, Relaxed);
        (place < self.files).then(|| Turn { turns: self, place })
    }

    /// No further file is handed out.
    pub fn stop(&self) {
        self.taken.fetch_max(self.files, Relaxed);
    }

    /// Whether two files clashed out of line, so that the wrong one may have been blamed.
    pub fn need_line(&self) -> bool {
        self.order().has_clashed
    }

    fn order(&self) -> MutexGuard<'_, Order> {
        self.order.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// In line, waits until the earlier files have been read, but not until they are merged.
    pub fn admit(self, profile: &Profile) -> Result<(), MergeError> {
        if !profile.has_identity() {
            return Ok(());
        }
        let turns = self.turns;
        let waited =
            turns.has_moved.wait_while(turns.order(), |order| turns.in_line && order.first < self.place);
        let mut order = waited.unwrap_or_else(PoisonError::into_inner);
        let outcome = order.roll.admit(profile);
        if outcome.is_err() && !turns.in_line {
            order.has_clashed = true;
            turns.stop();
        }
        outcome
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
