//! Carries events from the collector to the analyser, in bounded memory.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tallyprof_launch::clock_ns;

use crate::event::{Event, Timed};
use crate::stop_totals::StopTotals;

/// Past this backlog samples are dropped, and counted. It covers reading a large program's DWARF.
const DROP_SAMPLES_BYTES: usize = 192 << 20;
/// Other events cannot be dropped, so past this the collector waits.
const WAIT_BYTES: usize = 256 << 20;

/// Past this, samples are not made any larger.
const SPARE_BYTES: usize = 64 << 20;
const HURRY_NS: u64 = 50_000_000;

/// What one of the recorder's threads finds out, and others have to act on.
#[derive(Default)]
pub struct Feedback {
    hurry_until_ns: AtomicU64,
    pub forbids_tracing: AtomicBool,
    pub stops: Arc<StopTotals>,
}

impl Feedback {
    /// Samples are needed while their stacks are still much the same.
    pub fn hurry(&self) {
        self.hurry_until_ns.store(clock_ns() + HURRY_NS, Relaxed);
    }

    pub fn is_in_a_hurry(&self) -> bool {
        clock_ns() < self.hurry_until_ns.load(Relaxed)
    }
}

pub struct Sender {
    pub feedback: Arc<Feedback>,
    batches: mpsc::Sender<Vec<Timed>>,
    backlog: Arc<AtomicUsize>,
    pub samples_dropped: u64,
}

pub fn queue() -> (Sender, impl Iterator<Item = Timed> + Send) {
    let (batches, receiver) = mpsc::channel::<Vec<Timed>>();
    let backlog = Arc::new(AtomicUsize::new(0));
    let sender =
        Sender { feedback: Arc::default(), batches, backlog: Arc::clone(&backlog), samples_dropped: 0 };
    let events = receiver.into_iter().flatten().inspect(move |(_, event)| {
        backlog.fetch_sub(event.bytes(), Relaxed);
    });
    (sender, events)
}

impl Sender {
    pub fn has_room_to_spare(&self) -> bool {
        self.backlog.load(Relaxed) < SPARE_BYTES
    }

    pub fn send(&mut self, mut events: Vec<Timed>) {
        if self.backlog.load(Relaxed) > DROP_SAMPLES_BYTES {
            self.samples_dropped +=
                events.extract_if(.., |(_, event)| matches!(event, Event::Sample(_))).count() as u64;
            for (_, event) in &mut events {
                if let Event::Observed(observation) = event {
                    observation.drop_stack();
                }
            }
        }
        if events.is_empty() {
            return;
        }
        self.backlog.fetch_add(events.iter().map(|(_, event)| event.bytes()).sum(), Relaxed);
        // It fails only if the analyser has panicked, which joining it reports.
        let _ = self.batches.send(events);
        while self.backlog.load(Relaxed) > WAIT_BYTES && Arc::strong_count(&self.backlog) > 1 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
