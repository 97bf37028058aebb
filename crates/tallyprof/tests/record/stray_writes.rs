//! A program that writes in the memory that it shares with the recorder.

use crate::harness::{Folder, USUAL};

const HEADER: &str = "tallyprof header > tallyprof.h";

#[test]
fn no_stray_write_crashes_or_hangs_the_recorder_or_takes_its_memory() {
    let folder = Folder::build(&format!("{HEADER}; tallyprof instrument cc -pg -pthread stray.c -o prog"));
    let mut warned = 0;
    for seed in 0..14 {
        let options = ["--sampler timer", "--sampler timer --every 30ms", "--calls"][seed % 3];
        let script = format!(
            "ulimit -d 1000000; timeout -s KILL 120 tallyprof record {options} -o {seed}.tally ./prog {seed}"
        );
        let said = folder
            .run(&format!("({script}) 2>&1 || echo status $?; tallyprof report {seed}.*tally > /dev/null"));
        // The program may well crash itself.
        let has_survived = !said.contains("status") || said.contains("the program was killed by");
        assert!(has_survived && !said.contains("panicked"), "seed {seed}: {said}");
        warned += usize::from(said.contains("stray pointer"));
    }
    assert!(warned >= 7, "{warned}");
}

#[test]
fn one_impossible_word_is_enough_for_a_warning() {
    let folder = Folder::build(&format!(
        "{HEADER}; cc -pg -pthread stray.c -o calls; tallyprof instrument cc -pthread stray.c -o accesses"
    ));
    for program in ["calls", "accesses"] {
        let recording = folder.record(USUAL, &format!("./{program} nothing"));
        assert!(!recording.warnings().contains("stray pointer"), "{recording}");
    }
    for word in ["count", "wiped-count", "callee", "time", "length", "sender", "setting"] {
        folder.record(USUAL, &format!("./calls {word}")).assert_warns("stray pointer");
    }
    folder.record(USUAL, "./accesses link").assert_warns("stray pointer");
}
