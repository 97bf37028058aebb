//! The threads that plan in parallel, where the process's limits leave room for them.

use std::sync::LazyLock;

use rayon::ThreadPoolBuilder;
use tallyprof_launch::limits::{memory_is_limited, tasks_are_scarce};

static HAS_POOL: LazyLock<bool> = LazyLock::new(|| {
    !tasks_are_scarce() && !memory_is_limited() && ThreadPoolBuilder::new().build_global().is_ok()
});

/// Call it before any parallel iterator, which would panic if it could not start threads.
pub fn prepare() {
    if !*HAS_POOL && rayon::current_thread_index().is_none() {
        // It starts no thread, and this one stays its only worker.
        std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    }
}
