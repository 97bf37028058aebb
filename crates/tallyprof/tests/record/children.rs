//! Children that are started in unusual ways and places.

use crate::harness::{Folder, USUAL, is_root, permissions};

fn build() -> Folder {
    Folder::build("cc starts.c -o prog")
}

#[test]
fn a_child_without_an_environment_is_counted_however_it_is_started() {
    let folder = build();
    for how in ["system", "popen", "wordexp", "execlp", "fexecve", "execveat", "syscall"] {
        let recording = folder.record(USUAL, &format!("--calls ./prog {how}"));
        recording.assert_calls(&[("leaf", 1010), ("in_child", 1)]);
    }
    folder.record(USUAL, "--calls-in libc ./prog system").assert_calls(&[("leaf", 1010), ("system", 1)]);
}

#[test]
#[ignore = "needs the right to make user namespaces"]
fn a_child_in_namespaces_of_its_own_is_counted_and_sampled() {
    let folder = build();
    for setup in permissions() {
        for namespaces in ["-Urfp", "-Urfp --mount-proc", "-Urnimufp --mount-proc"] {
            let recording = folder.record(setup, &format!("--calls unshare {namespaces} ./prog system"));
            recording.assert_calls(&[("leaf", 1010)]);
            recording.assert_total_ms(&[("in_child", 100)]);
            assert_eq!(recording.statistic("programs_missed"), Some(0));
        }
        let descriptors = "unshare -Urfp --mount-proc sh -c 'ls /proc/self/fd'";
        assert_eq!(folder.record(setup, descriptors).stdout, folder.run(descriptors));
    }
}

#[test]
#[ignore = "needs root"]
fn as_root_a_child_of_another_user_costs_its_parent_no_count() {
    assert!(is_root());
    let folder = build();
    for sampler in ["auto", "timer"] {
        let recording = folder.record(USUAL, &format!("--calls --sampler {sampler} ./prog as-nobody"));
        recording.assert_calls(&[("leaf", 10)]);
        recording.assert_warns("only the part of the other processes");
        assert!(recording.function("in_child").is_none_or(|row| row["calls"].is_null()), "{recording}");
        assert!(!recording.stderr.contains("ld.so"), "{recording}");
    }
}

#[test]
#[ignore = "needs gcc for i686, and a kernel that runs its programs"]
fn a_32_bit_child_says_what_it_would_alone() {
    let folder = build();
    folder.run(
        "lib=/usr/i686-linux-gnu/lib; i686-linux-gnu-gcc only_main.c -Wl,--dynamic-linker=$lib/ld-linux.so.2,-rpath=$lib -o small
         printf '#!%s\\n' $PWD/small > script; chmod +x script",
    );
    for child in ["./small", "./script"] {
        let recording = folder.record(USUAL, &format!("--calls sh -c '{child} 2>&1; ./prog'"));
        assert_eq!((recording.stdout.as_str(), recording.statistic("programs_missed")), ("", Some(1)));
        recording.assert_calls(&[("leaf", 1000)]);
    }
}

#[test]
#[ignore = "needs musl-gcc"]
fn a_child_with_another_c_library_is_counted() {
    let folder = build();
    folder.run("musl-gcc starts.c -o other");
    let recording = folder.record(USUAL, "--calls sh -c './other execlp ./other 2>&1; ./prog'");
    assert_eq!(recording.stdout, "");
    let leaves = recording.functions().filter(|row| row["function"] == "leaf" && row["module"] == "other");
    assert_eq!(Vec::from_iter(leaves.map(|row| row["calls"]["sum"].as_u64())), [Some(1010)]);
}
