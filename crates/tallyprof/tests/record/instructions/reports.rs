//! What becomes of the counts and of the samples.

use super::{all_counted, by_address, spinning};
use crate::harness::{Folder, Report, USUAL};

fn recorded() -> Folder {
    let folder = Folder::build("cc -g blocks.s -o prog");
    folder.record(USUAL, "--instructions ./prog");
    folder
}

/// The first word of the first line that has the words.
#[track_caller]
fn margin(text: &str, words: &str) -> String {
    let line =
        text.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("no {words} in {text}"));
    line.split_whitespace().next().unwrap().replace(',', "")
}

#[test]
fn text_has_the_counts_and_0_beside_a_line_that_never_ran() {
    let folder = recorded();
    let text = folder.run("tallyprof report --view lines --function relative_table");
    let margins = ["add esi, 1000", "add esi, 2", "jmp rax"].map(|words| margin(&text, words));
    assert_eq!(margins, ["0", "30", "40"], "{text}");
    let text = folder.run("tallyprof report --view functions --filter relative_table");
    assert!(text.split_whitespace().any(|word| word == "525"), "{text}");
}

#[test]
fn the_views_agree_on_the_total() {
    let folder = recorded();
    let total = all_counted(&folder.view("functions"));
    let by_line: u64 =
        folder.view("lines").rows().iter().filter_map(|row| row["self_instructions"].as_u64()).sum();
    assert_eq!([by_line, by_address(&folder).values().sum()], [total; 2]);
    assert_eq!(folder.figure("runs", "executed_instructions", "value/sum"), Some(total));
}

#[test]
#[ignore = "needs valgrind"]
fn callgrind_annotate_finds_the_counts_beside_their_lines() {
    let folder = recorded();
    let text = folder.run("tallyprof export --to callgrind -o out; callgrind_annotate --threshold=100 out");
    assert_eq!(margin(&text, "PROGRAM TOTALS"), all_counted(&folder.view("functions")).to_string());
    assert_eq!(margin(&text, "blocks.s:nested_loops"), "2023");
    let stated = text.lines().filter_map(|line| Some((line, line.rsplit_once(" # ")?.1)));
    let ran = Vec::from_iter(stated.filter(|(_, count)| count.parse().is_ok_and(|it: u64| it > 0)));
    assert!(ran.len() > 150, "{text}");
    ran.iter().for_each(|(line, count)| assert_eq!(margin(line, ""), *count, "{line}"));
}

#[test]
fn sampled_stacks_stay_whole() {
    let folder = Folder::build("cc busy_calls.c entries.s -o prog");
    for recording in folder.record_with_each_sampler("--instructions -F 5000 ./prog") {
        recording.assert_total_ms(&[("driver", 300)]);
        assert!(recording.ms("main", "total_ns") >= recording.ms("driver", "total_ns"), "{recording}");
        let strays = ["samples_truncated", "samples_in_no_module"].map(|it| recording.statistic(it).unwrap());
        assert!(strays[0] <= 1 && strays[1] == 0, "{strays:?} in {recording}");
        assert_eq!(recording.callers("helper"), ["early_call", "loops_around_call"]);
        assert_eq!(recording.callers("early_call"), ["driver"]);
    }
}

#[test]
fn samples_say_how_much_ran_in_uncounted_code() {
    let folder = spinning();
    // The same loop, in a function with a byte that is no instruction.
    folder.run("sed -i 's/jnz 1b; ret;/& .byte 6;/' spinner.h; cc -O2 -pthread spinning.c -ldl -o doubtful");
    for (program, is_counted) in [("prog", true), ("doubtful", false)] {
        let recording = folder.record(USUAL, &format!("--instructions -F 5000 ./{program} contention"));
        let [counted, uncounted] = ["samples_in_counted_code", "samples_in_uncounted_code"]
            .map(|it| recording.statistic(it).unwrap());
        assert_eq!(counted > uncounted, is_counted, "{counted} and {uncounted} in {recording}");
    }
}

#[test]
fn ten_recordings_give_the_same_counts() {
    let folder = Folder::build("cc -O2 counts.c -o prog");
    let record = || {
        folder.record(USUAL, "--instructions ./prog");
        by_address(&folder)
    };
    let first = record();
    assert!(first.len() > 1000);
    for _ in 1..10 {
        let next = record();
        let mut places = first.keys().chain(next.keys());
        assert_eq!(places.find(|place| first.get(place) != next.get(place)), None);
    }
}

#[test]
fn direct_calls_are_counted_at_their_sites() {
    for (flags, options) in [("", "--calls"), ("", "--instructions"), ("-pg", "")] {
        let folder = Folder::build(&format!("cc {flags} ranks.c -o prog"));
        let recording = folder.record(USUAL, &format!("{options} ./prog 5"));
        assert_eq!(recording.arc("main", "step").unwrap()["calls"], 5000);
        assert!(recording.statistic("calls_counted_at_sites") >= Some(5000), "{recording}");
    }
}
