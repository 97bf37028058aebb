//! Hands files out to threads, and checks that no two hold the same recording.
//!
//! Of two files that hold the same run, the later is to blame, whichever thread gets there first.
//! But waiting for their turn paces all threads by the slowest, so a first pass only finds out whether there are any.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tallyprof_profile::{MergeCheck, MergeError, Profile};

#[derive(Default)]
pub struct FileQueue {
    files: usize,
    is_ordered: bool,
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
    check: MergeCheck,
    has_clashed: bool,
}

/// Over when it is dropped, so that a failure holds nobody up.
pub struct Turn<'a> {
    queue: &'a FileQueue,
    pub index: usize,
}

impl FileQueue {
    pub fn new(files: usize, is_ordered: bool) -> FileQueue {
        FileQueue { files, is_ordered, ..FileQueue::default() }
    }

    pub fn take(&self) -> Option<Turn<'_>> {
        let index = self.taken.fetch_add(1, Relaxed);
        (index < self.files).then(|| Turn { queue: self, index })
    }

    /// No further file is handed out.
    pub fn stop(&self) {
        self.taken.fetch_max(self.files, Relaxed);
    }

    /// Whether two files clashed out of order, so that the wrong one may have been blamed.
    pub fn needs_ordered_pass(&self) -> bool {
        self.order().has_clashed
    }

    fn order(&self) -> MutexGuard<'_, Order> {
        self.order.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// In an ordered pass, waits until the earlier files have been read, but not until they are merged.
    pub fn admit(self, profile: &Profile) -> Result<(), MergeError> {
        let queue = self.queue;
        let waited =
            queue.has_moved.wait_while(queue.order(), |order| queue.is_ordered && order.first < self.index);
        let mut order = waited.unwrap_or_else(PoisonError::into_inner);
        let outcome = order.check.admit(profile);
        if outcome.is_err() && !queue.is_ordered {
            order.has_clashed = true;
            queue.stop();
        }
        outcome
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let order = &mut *self.queue.order();
        order.over.insert(self.index);
        while order.over.remove(&order.first) {
            order.first += 1;
        }
        self.queue.has_moved.notify_all();
    }
}
