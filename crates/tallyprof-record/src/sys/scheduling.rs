//! How the kernel schedules the recorder's threads.

/// Has the calling thread run as soon as it wakes, and not at the kernel's next tick.
pub fn wake_promptly() {
    const SHORTEST_SLICE_NS: u64 = 100_000;
    // SAFETY: zeros are valid attributes, which outlive the calls.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1_usize);
        let (mut scheduling, bytes) = (std::mem::zeroed::<libc::sched_attr>(), size_of::<libc::sched_attr>());
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut scheduling, bytes, 0) == 0 {
            scheduling.sched_runtime = SHORTEST_SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const scheduling, 0);
        }
    }
}
