//! What the unit tests share.

use std::os::fd::IntoRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, Once};

use proptest::test_runner::{Config, RngSeed};

use crate::gate::{self, GATE, Mode};
use crate::kernel::{Descriptor, FORBIDDEN};
use crate::layout;
use crate::session::Session;

pub const THREADS: u64 = 4;

/// Starts the runtime in the test's own process, with shared memory that no recorder reads.
pub fn session() -> Session {
    const FILE_BYTES: u64 = 1 << 30;
    static START: Once = Once::new();
    START.call_once(|| {
        let file = tempfile::tempfile().unwrap();
        file.set_len(FILE_BYTES).unwrap();
        // SAFETY: the descriptor has just been given up.
        let file = unsafe { Descriptor::own(file.into_raw_fd() as usize) };
        let session = Session::open(Some(&file)).unwrap();
        FORBIDDEN.store(0, SeqCst);
        session.header.file_bytes.store(FILE_BYTES, SeqCst);
        session.header.top.store(layout::HEADER_BYTES, SeqCst);
        session.header.messages.store(layout::NO_MESSAGE, SeqCst);
        GATE.process.store(1, SeqCst);
        gate::enter(Mode::Counting);
    });
    Session::current().unwrap()
}

/// Runs `work` in [`THREADS`] new threads at once, each with its index.
pub fn in_threads<T: Send>(work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let start = Barrier::new(THREADS as usize);
    let run = |index| {
        start.wait();
        work(index)
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|index| scope.spawn(move || run(index))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub fn cases(cases: u32) -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases, ..Config::default() }
}
