//! Has the patches of a module planned, in parallel where the process's limits leave room for threads.

use std::sync::LazyLock;

use rayon::ThreadPoolBuilder;
use tallyprof_launch::limits::{memory_is_limited, tasks_are_scarce};
use tallyprof_rewrite::Plan;

use crate::modules::files::ModuleFile;

static HAS_POOL: LazyLock<bool> = LazyLock::new(|| {
    !tasks_are_scarce() && !memory_is_limited() && ThreadPoolBuilder::new().build_global().is_ok()
});

/// A module is planned once, however many processes and runs load it.
pub fn plan_of(file: &ModuleFile, at_entries: bool) -> &Plan {
    file.plan.get_or_init(|| {
        if at_entries {
            prepare_threads();
        }
        Plan::make(file.binary().ok(), at_entries)
    })
}

/// Call it before any parallel iterator, which would panic if it could not start threads.
fn prepare_threads() {
    if !*HAS_POOL && rayon::current_thread_index().is_none() {
        // It starts no thread, and this one stays its only worker.
        std::mem::forget(ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
    }
}
