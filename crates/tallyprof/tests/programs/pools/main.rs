//! A large pool has nothing to do but three tasks, which fight over one lock in `deposit`.

use std::sync::Mutex;
use std::time::{Duration, Instant};

static ACCOUNTS: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn deposit() {
    let mut total = ACCOUNTS.lock().unwrap();
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(5) {
        *total += 1;
    }
}

fn task() {
    for _ in 0..30 {
        deposit();
        std::thread::sleep(Duration::from_micros(50));
    }
}

fn main() {
    if std::env::args().any(|word| word == "tokio") {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(32).build().unwrap();
        runtime.block_on(async {
            for handle in [0; 3].map(|_| tokio::spawn(async { task() })) {
                handle.await.unwrap();
            }
        });
    } else {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(32).build().unwrap();
        pool.scope(|scope| (0..3).for_each(|_| scope.spawn(|_| task())));
    }
}
