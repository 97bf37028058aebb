//! The program gets what it would get alone.

use crate::harness::Folder;

#[test]
fn its_streams_are_its_own() {
    let outcome = Folder::new().stat("-r 2 sh -c 'echo out; echo err >&2'");
    assert_eq!(outcome.stdout, "out\nout\n");
    assert!(outcome.stderr.starts_with("err\nerr\nMetrics of 2 runs\n"), "{}", outcome.stderr);
}

#[test]
fn it_inherits_the_same_environment_descriptors_signals_and_limits() {
    let folder = Folder::new();
    let probes =
        ["env", "ls /proc/self/fd", "grep -E '^Sig(Blk|Ign)' /proc/self/status", "cat /proc/self/limits"];
    for setting in ["", "trap '' PIPE HUP CHLD; exec 7< /dev/null;"] {
        for probe in probes {
            let alone = folder.outcome(&format!("{setting} exec {probe}")).stdout;
            let stat = "tallyprof stat -r 2 -e faults --prepare true";
            let measured = folder.outcome(&format!("{setting} exec {stat} {probe}")).stdout;
            assert!(!alone.is_empty() && measured == alone.repeat(2), "{probe}: {alone} but {measured}");
        }
    }
}

#[test]
fn every_run_reads_a_file_from_the_same_place() {
    let line = "printf 'a\\nb\\n' > in; { read skip; tallyprof stat -r 3 --prepare 'cat >&2' cat; } < in";
    assert_eq!(Folder::new().outcome(line).stdout, "b\nb\nb\n");
}

#[test]
fn a_pipe_is_pointed_out_only_if_a_run_used_it_up() {
    // The reader starts once the writer has ended.
    let piped = |writer: &str, program: &str| {
        let reader = format!("read go < gate; tallyprof stat -r 2 {program}");
        Folder::new().outcome(&format!("mkfifo gate; {{ {writer}; echo > gate; }} | {{ {reader}; }}"))
    };
    piped("echo data", "cat").says(0, "standard input is a pipe that ran dry");
    for harmless in [piped("echo data", "true"), piped("true", "cat")] {
        assert!(!harmless.says(0, "Metrics of 2 runs").stderr.contains("pipe"));
    }
}
