//! `--calls` on functions whose entries are hard to patch.

use crate::lab::{Lab, USUAL};

const COUNTED: [&str; 15] = [
    "with_endbr",
    "relative_operand",
    "early_branch",
    "without_long_form",
    "early_call",
    "early_call_by_slot",
    "short_call",
    "loops_to_entry",
    "loops_from_afar",
    "loops_around_call",
    "tiny_before_padding",
    "roomy",
    "tiny",
    "registers_survive",
    "has_cold_part",
];
const LEFT_ALONE: [&str; 3] = ["table_into_start", "table_to_entry", "one_byte"];

#[test]
fn hard_entries_are_counted_or_said_to_be_left_alone() {
    for position in ["-pie", "-no-pie"] {
        let recording =
            Lab::build(&format!("cc {position} entries.c entries.s -o prog")).record(USUAL, "--calls ./prog");
        recording.assert_calls(&COUNTED.map(|name| (name, 10)));
        recording.assert_calls(&[("helper", 90)]);
        assert_eq!(recording.arc("loops_around_call", "helper").unwrap()["calls"], 50);
        assert_eq!(LEFT_ALONE.map(|name| recording.calls(name)), [None; 3]);
        let reasons = ["functions_left_alone", "left_entered_midway", "left_too_short"];
        assert_eq!(reasons.map(|name| recording.statistic(name).unwrap()), [3, 2, 1]);
    }
}

#[test]
fn stripped_functions_are_found_by_the_unwinding_table() {
    let lab = Lab::build("cc entries.c entries.s -o whole; strip whole -o prog");
    let recording = lab.record(USUAL, "--calls ./prog");
    let calls = |name: &str| {
        let address = lab.run(&format!(r"nm whole | sed -n 's/^0*\(.*\) [tT] {name}$/\1/p'"));
        recording.calls(&format!("prog+0x{}", address.trim()))
    };
    // Without its name, a part that loops to the entry could be a function that calls it.
    for name in COUNTED.into_iter().chain(LEFT_ALONE).chain(["has_cold_part.cold"]) {
        let is_in_doubt = LEFT_ALONE.contains(&name) || name.starts_with("has_cold_part");
        assert_eq!(calls(name), (!is_in_doubt).then_some(10), "{name}");
    }
}

#[test]
#[ignore = "needs g++"]
fn exceptions_pass_through_moved_calls() {
    let recording = Lab::build("g++ through_entry.cpp entries.s -o prog").record(USUAL, "--calls ./prog");
    assert_eq!(recording.stdout, "10\n");
    recording.assert_calls(&[("thrower", 10), ("early_call_of_thrower", 5), ("short_call", 5)]);
}
