//! Probes lose nothing where counts of instructions lose nothing, and harm no program that those leave unharmed.

use super::{Objects, assert_totals_agree, rows};
use crate::harness::{Folder, USUAL, permissions};

fn spinning() -> Folder {
    Folder::build("tallyprof header > tallyprof.h; cc -O2 -fexceptions -pthread spinning.c -ldl -o prog")
}

fn strain(mode: &str) -> (Folder, Objects) {
    let folder = Folder::build("cc -O2 -fno-optimize-sibling-calls data_extremes.c -o prog");
    let objects = Objects::record(&folder, &format!("--accesses ./prog {mode}"));
    (folder, objects)
}

#[test]
fn objects_and_functions_agree_through_threads_jumps_and_libraries() {
    let folder = spinning();
    folder.run("echo 'SPINNER(spin)' | cc -include spinner.h -shared -xc - -o libspin.so");
    for way in ["contention", "short_threads", "leaps", "cancels", "reloads", "signals"] {
        let recording = folder.record(USUAL, &format!("--accesses ./prog {way}"));
        assert_totals_agree(&folder, &recording.to_string());
    }
}

#[test]
fn any_user_with_or_without_perf() {
    let folder = Folder::build("cc -O2 -g data_waste.c -o prog");
    for setup in permissions() {
        let how = folder.record(setup, "--accesses sh -c './prog; ./prog'").to_string();
        let objects = Objects { rows: rows(&folder, "objects"), stdout: String::new(), how };
        objects.assert(2, &[("push", 1_620_000, 54_000, "8")]);
    }
}

#[test]
fn counts_survive_sigkill() {
    let folder = Folder::build("cc -O2 -fno-optimize-sibling-calls data_extremes.c -o prog");
    let how = folder.record_ending(USUAL, "--accesses ./prog killed", 128 + 9).to_string();
    let objects = Objects { rows: rows(&folder, "objects"), stdout: String::new(), how };
    objects.assert(3_000_000, &[("byte", 1, 0, "1"), ("make_block", 0, 1, "8")]);
}

#[test]
fn a_signal_handler_may_count_in_the_middle_of_a_probe() {
    let (_, objects) = strain("signals");
    let ticks: u64 = objects.stdout.trim().parse().unwrap();
    assert!(ticks > 0);
    objects.assert(1, &[("byte", 0, 30_000_000 + ticks, "1")]);
}

#[test]
fn a_forked_child_counts_once_and_knows_its_blocks() {
    let (_, objects) = strain("forks");
    objects.assert(1, &[("make_block", 0, 32, "8")]);
    assert_eq!(objects.sums("make_block", ["allocations"]), [1]);
}

#[test]
fn pauses_and_within_govern_the_counts() {
    strain("paused").1.assert(1, &[("word", 0, 101 + 103 + 105, "4")]);
    let folder = Folder::build("cc -O2 -g data_waste.c -o prog");
    let objects = Objects::record(&folder, "--accesses --within 'peek*' ./prog");
    objects.assert(540_000, &[("push", 1, 0, "8")]);
    assert_eq!(
        (objects.get("push")["bytes"].as_u64(), objects.get("push")["allocations"].is_null()),
        (Some(64), true)
    );
    assert_totals_agree(&folder, &objects.how);
}

#[test]
fn periods_add_up_to_the_whole() {
    let folder = Folder::build("cc -O2 -fno-optimize-sibling-calls data_extremes.c -o prog");
    let script = "tallyprof record --accesses --every 100ms ./prog blocks; tallyprof merge profile.*.tally -o profile.tally";
    let recording = folder.record_script(script, false);
    assert!(recording.summary["runs"].as_u64() > Some(2), "{recording}");
    let objects =
        Objects { rows: rows(&folder, "objects"), stdout: String::new(), how: recording.to_string() };
    objects.assert(10_000_000, &[("make_block", 0, 1, "8")]);
    assert_eq!(objects.get("make_block")["unused_blocks"], 0);
}

#[test]
fn a_program_may_take_gs_and_keeps_its_counts() {
    let folder = Folder::build("cc -O2 -fno-stack-protector -pthread segments.c -o prog");
    let objects = Objects::record(&folder, "--accesses ./prog gs");
    assert!(objects.rows.iter().all(|row| !row["reads"].is_null()), "{}", objects.how);
}

#[test]
fn code_without_probes_makes_the_figures_of_data_lower_bounds() {
    let builds = [("-O2 -fno-stack-protector -pthread segments.c", "fs"), ("self_patching.c", "")];
    for (source, way) in builds {
        let folder = Folder::build(&format!("cc {source} -o prog"));
        folder.record(USUAL, &format!("--accesses ./prog {way}")).assert_warns("lower bounds");
        let globals =
            Vec::from_iter(rows(&folder, "objects").into_iter().filter(|row| row["kind"] == "global"));
        assert!(!globals.is_empty() && globals.iter().all(|row| row["reads"].is_null()), "{source}");
    }
}

#[test]
fn an_instrumented_program_is_counted_once() {
    let folder = super::build("cc -O2 data_waste.c");
    Objects::record(&folder, "--accesses ./prog").assert(1, &[("push", 1_620_000, 54_000, "8")]);
}
