//! `--calls` on functions whose entries are hard to patch.

use crate::harness::{Folder, USUAL};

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
        let recording = Folder::build(&format!("cc {position} entries.c entries.s -o prog"))
            .record(USUAL, "--calls ./prog");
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
    let folder = Folder::build("cc entries.c entries.s -o whole; strip whole -o prog");
    let recording = folder.record(USUAL, "--calls ./prog");
    let calls = |name: &str| {
        let address = folder.run(&format!(r"nm whole | sed -n 's/^0*\(.*\) [tT] {name}$/\1/p'"));
        recording.calls(&format!("prog+0x{}", address.trim()))
    };
    // Without its name, a part that loops to the entry could be a function that calls it.
    for name in COUNTED.into_iter().chain(LEFT_ALONE).chain(["has_cold_part.cold"]) {
        let is_in_doubt = LEFT_ALONE.contains(&name) || name.starts_with("has_cold_part");
        assert_eq!(calls(name), (!is_in_doubt).then_some(10), "{name}");
    }
}

#[test]
fn the_code_past_too_short_a_symbol_is_no_function() {
    // These end between instructions, within one, and within the call of a hook.
    for (symbols, calls) in [("SIZE=6", Some(3)), ("SIZE=7", None), ("SIZE=4,--defsym,HOOK=1", Some(3))] {
        let folder = Folder::build(&format!("cc -Wa,--defsym,{symbols} short_size.s -o prog"));
        let recording = folder.record(USUAL, "--calls ./prog");
        assert_eq!((recording.status, recording.calls("cut")), (Some(0), calls), "{symbols}: {recording}");
        let mut nameless = recording.functions().filter(|row| row["function"].to_string().contains("prog+"));
        assert!(nameless.all(|row| row["calls"].is_null()), "{symbols}: {recording}");
    }
}

#[test]
fn patches_that_would_overlap_leave_the_module_alone() {
    let folder =
        Folder::build("cc -Wa,--defsym,SIZE=4,--defsym,HOOK=1,--defsym,INNER=1 short_size.s -o prog");
    let recording = folder.record(USUAL, "--calls ./prog");
    recording.assert_warns("starts within an instruction");
    // The hook still counts, for the function that it returns to.
    assert_eq!((recording.status, recording.calls("inner")), (Some(0), Some(3)));
}

#[test]
#[ignore = "needs g++"]
fn exceptions_pass_through_moved_calls() {
    let recording = Folder::build("g++ through_entry.cpp entries.s -o prog").record(USUAL, "--calls ./prog");
    assert_eq!(recording.stdout, "10\n");
    recording.assert_calls(&[("thrower", 10), ("early_call_of_thrower", 5), ("short_call", 5)]);
}

#[test]
fn a_stripped_cold_part_that_only_a_table_leads_to_keeps_its_data() {
    let folder = Folder::build(
        "cc -O2 -fprofile-generate dispatch.c -o prog; ./prog train; cc -O2 -fprofile-use dispatch.c -o prog; strip prog",
    );
    let recording = folder.record(USUAL, "--calls ./prog");
    assert_eq!(recording.stdout, "81000\n");
    assert!(recording.functions().all(|row| row["calls"]["sum"].as_u64() <= Some(1000)));
}

#[test]
#[ignore = "needs clang"]
fn blocks_with_symbols_of_their_own_are_no_functions() {
    let folder =
        Folder::build("clang -O2 -fbasic-block-sections=all dispatch.c -o prog; strip prog -o stripped");
    let recording = folder.record(USUAL, "--calls ./prog");
    recording.assert_calls(&[("run", 1000)]);
    assert!(recording.functions().all(|row| !row["function"].to_string().contains("__part")));
    assert_eq!([&recording.stdout, &folder.record(USUAL, "--calls ./stripped").stdout], ["81000\n"; 2]);
}

#[test]
fn a_program_that_patches_itself_is_obeyed() {
    let recording = Folder::build("cc self_patching.c -o prog").record(USUAL, "--calls ./prog");
    recording.assert_calls(&[("replacement", 1)]);
}

#[test]
#[ignore = "needs glibc 2.35 and gcc 12"]
fn the_programs_own_unwinder_gets_out_of_trampolines() {
    let folder = Folder::build(
        "cc backtraces.c entries.s -o prog; g++ -O2 -fnon-call-exceptions faults.cpp -o faults",
    );
    assert_eq!(folder.record(USUAL, "--calls ./prog").stdout, "0\n");
    assert_eq!(folder.record(USUAL, "--calls ./faults").stdout, "5\n");
}
