//! perf's rings follow the program's CPUs, and leave it its locked memory.

use crate::harness::Folder;

#[test]
#[ignore = "needs perf_event_open, two CPUs and 8 MiB of locked memory"]
fn a_program_is_followed_to_cpus_that_it_did_not_start_with() {
    let folder = Folder::build("cc -O2 moving.c -o prog; cc -O2 -shared -fPIC moving.c -o libaway.so");
    let recording = folder.record_script("taskset -c 0 tallyprof record --sampler perf ./prog", true);
    recording.assert_total_ms(&[("home", 200), ("away", 200)]);
    assert_eq!(recording.statistic("sampling_rate_hz"), Some(999));
    assert!(recording.statistic("sample_buffer_bytes").unwrap() < 8 << 20);
}

#[test]
#[ignore = "needs root, io_uring and perf_event_open"]
fn as_root_the_program_can_lock_as_much_as_alone() {
    let folder = Folder::build("cc -O2 locked_buffers.c -o prog");
    // A user of its own, since other tests' locked memory would count too.
    let as_user = "setpriv --reuid 65531 --regid 65531 --clear-groups";
    for limit_kb in [64, 8192] {
        // The kernel frees an io_uring some time after it is closed.
        let pages = |prefix| folder.run(&format!("sleep 1; ulimit -l {limit_kb}; {as_user} {prefix} ./prog"));
        let alone = pages("");
        assert_ne!(alone, "0\n");
        assert_eq!(pages("tallyprof record"), alone);
    }
}
