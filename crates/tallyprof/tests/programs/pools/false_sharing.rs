//! Two threads of rayon's add to neighbouring fields, unless the argument is `padded`.

use std::sync::Barrier;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
#[repr(C, align(64))]
struct Totals<Gap> {
    hits: AtomicU64,
    gap: Gap,
    misses: AtomicU64,
}

/// Without the barrier, one might finish before the other begins, on a busy machine.
fn add(total: &AtomicU64, pace: &Barrier) {
    for round in 0..20_000 {
        total.fetch_add(1, Relaxed); // adds
        (round % 500 == 0).then(|| pace.wait());
    }
}

fn count<Gap: Default + Sync>() {
    let totals = Box::new(Totals::<Gap>::default());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().expect("threads can be started");
    let pace = Barrier::new(2);
    pool.broadcast(|thread| add(if thread.index() == 0 { &totals.hits } else { &totals.misses }, &pace));
    std::hint::black_box(&totals.gap);
}

fn main() {
    if std::env::args().any(|it| it == "padded") { count::<[u64; 8]>() } else { count::<()>() }
}
