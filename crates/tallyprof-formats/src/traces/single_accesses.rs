//! Adds the accesses that were not repeated to their buckets, on another thread and in order of address,
//! in which they miss the CPU's caches far less often.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use tallyprof_profile::{Direction, RegionHeat};

const BATCH: usize = 1 << 18;

/// With its width.
type Access = (u64, Direction, u32);

#[derive(Default)]
struct Adder {
    heat: RegionHeat,
    batch: Vec<Access>,
}

/// The adder, with its batch added.
fn caught_up(adder: &Mutex<Adder>) -> MutexGuard<'_, Adder> {
    let mut guard = adder.lock().expect("adding does not panic");
    let Adder { heat, batch } = &mut *guard;
    let bits = heat.bits();
    batch.sort_unstable_by_key(|&(address, ..)| address.unbounded_shr(bits));
    batch.drain(..).for_each(|(address, direction, width)| heat.at(address).add(direction, width.into(), 1));
    guard
}

#[derive(Default)]
pub(super) struct SingleAccesses {
    pending: Vec<Access>,
    adder: Arc<Mutex<Adder>>,
    /// Without a thread, a batch is added when the next is handed over.
    worker: Option<JoinHandle<()>>,
}

impl SingleAccesses {
    pub fn add(&mut self, access: Access) {
        self.pending.push(access);
        if self.pending.len() >= BATCH {
            self.hand_over();
            let adder = Arc::clone(&self.adder);
            self.worker = thread::Builder::new().spawn(move || drop(caught_up(&adder))).ok();
        }
    }

    fn hand_over(&mut self) {
        // A panic there would show in the lock.
        let _ = self.worker.take().map(JoinHandle::join);
        std::mem::swap(&mut caught_up(&self.adder).batch, &mut self.pending);
    }

    pub fn finish(mut self) -> RegionHeat {
        self.hand_over();
        std::mem::take(&mut caught_up(&self.adder).heat)
    }
}
