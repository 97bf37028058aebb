//! Which of the limits that this process was given may be in the way.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

/// Below this `ulimit -u`, a thread that we take may be one too many.
const AMPLE_TASKS: u64 = 2048;

/// Whether the soft limit is.
pub fn is_below(resource: Resource, amount: u64) -> bool {
    getrlimit(resource).is_ok_and(|(limit, _)| limit < amount)
}

/// By `ulimit -v` or `ulimit -d`.
pub fn memory_is_limited() -> bool {
    is_below(Resource::RLIMIT_AS, RLIM_INFINITY) || is_below(Resource::RLIMIT_DATA, RLIM_INFINITY)
}

/// Whether `ulimit -u` is low.
pub fn tasks_are_scarce() -> bool {
    is_below(Resource::RLIMIT_NPROC, AMPLE_TASKS)
}

/// More to try when another program has failed for no known reason: the end of a sentence, or nothing.
pub fn further_remedy() -> &'static str {
    match (memory_is_limited(), tasks_are_scarce()) {
        (true, true) => ", or raise ulimit -v, ulimit -d and ulimit -u",
        (true, false) => ", or raise ulimit -v and ulimit -d",
        (false, true) => ", or raise ulimit -u",
        (false, false) => "",
    }
}
