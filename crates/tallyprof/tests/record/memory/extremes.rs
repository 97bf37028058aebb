//! Very many accesses, very much memory, and awkward endings.

use super::{INSTRUMENT, Objects, build, rows};
use crate::harness::{Folder, USUAL};

fn strain(mode: &str) -> (Folder, Objects) {
    let folder = build("cc -O2 data_extremes.c");
    let objects = Objects::record(&folder, &format!("./prog {mode}"));
    (folder, objects)
}

fn table_bytes(folder: &Folder) -> u64 {
    rows(folder, "recorder --filter access_table_bytes")[0]["value"].as_u64().unwrap()
}

#[test]
fn a_count_passes_32_bits() {
    strain("wrap").1.assert(1, &[("word", 0, (1 << 32) + 5, "4")]);
}

#[test]
fn counts_survive_sigkill() {
    let folder = build("cc -O2 data_extremes.c");
    let how = folder.record_ending(USUAL, "./prog killed", 128 + 9).to_string();
    let objects = Objects { rows: rows(&folder, "objects"), stdout: String::new(), how };
    objects.assert(3_000_000, &[("byte", 1, 0, "1"), ("make_block", 0, 1, "8")]);
}

#[test]
fn a_sparse_terabyte_takes_little_memory() {
    let (folder, objects) = strain("sparse");
    objects.assert(1, &[("reserve", 0, 1024, "1")]);
    assert_eq!(objects.get("reserve")["bytes"], 1u64 << 40);
    assert!(table_bytes(&folder) < 1024 * 4096 * 7 / 2);
    let last = rows(&folder, "memory --filter reserve").pop().unwrap();
    assert_eq!((last["address"].as_str(), last["bucket_bytes"].as_u64()), (Some("0xffc0000000"), Some(1)));
}

#[test]
fn ten_million_allocations_take_memory_only_for_those_that_stay() {
    let (folder, objects) = strain("blocks");
    objects.assert(1, &[("make_block", 0, 10_000_000, "8")]);
    assert_eq!(objects.sums("make_block", ["allocations"]), [10_000_000]);
    assert!(table_bytes(&folder) < 5 * 1_000_000 * 32 / 2);
}

#[test]
fn gigabytes_give_coarse_buckets_and_a_small_file() {
    let (folder, objects) = strain("gigabytes");
    objects.assert(1, &[("reserve", 131_072, 0, "1")]);
    assert!(folder.path("profile.tally").metadata().unwrap().len() < 1 << 20);
    let finer = folder.view("memory --filter reserve --group-bits 12 --top 1");
    assert_eq!([&finer["rows"][0]["bucket_bytes"], &finer["rows"][0]["reads"]], [65_536, 2]);
    assert!(finer["warnings"].to_string().contains("finer buckets than were kept (64.0 KiB in mapping"));
    assert!(
        !folder.view("memory --filter reserve --group-bits 16 --top 1")["warnings"]
            .to_string()
            .contains("finer")
    );
}

#[test]
fn a_signal_handler_may_count_at_any_instruction() {
    let (_, objects) = strain("signals");
    let ticks: u64 = objects.stdout.trim().parse().unwrap();
    assert!(ticks > 0);
    objects.assert(1, &[("byte", 0, 30_000_000 + ticks, "1"), ("ticks_seen", 0, ticks, "1")]);
}

#[test]
fn a_forked_child_counts_once_and_knows_its_blocks() {
    let (_, objects) = strain("forks");
    objects.assert(1, &[("make_block", 0, 32, "8")]);
    assert_eq!(objects.sums("make_block", ["allocations"]), [1]);
}

#[test]
fn nothing_is_counted_while_paused() {
    strain("paused").1.assert(1, &[("word", 0, 101 + 103 + 105, "4")]);
}

#[test]
fn the_recorder_survives_a_program_that_writes_over_its_counts() {
    let folder = build("cc scribble.c");
    for seed in 0..8 {
        let recording = folder.record_script(&format!("tallyprof record ./prog {seed}"), false);
        assert!(!recording.stderr.contains("panicked"), "{recording}");
        recording.assert_warns("wrote over");
    }
}

#[test]
fn markers_pause_resume_and_reset_the_counts() {
    let folder = Folder::build(&format!(
        "tallyprof header > tallyprof.h; {INSTRUMENT} cc -O2 -pthread data_governed.c -o prog"
    ));
    let objects = Objects::record(&folder, "./prog");
    objects.assert(305, &[("word", 0, 1, "1"), ("main", 0, 1, "4")]);
    assert!(!objects.how.contains("another instrumented process"), "{}", objects.how);
}

#[test]
fn a_process_that_pauses_after_another_stops_counting_too() {
    let folder = Folder::build(&format!(
        "tallyprof header > tallyprof.h; {INSTRUMENT} cc -O2 -pthread data_governed.c -o prog"
    ));
    Objects::record(&folder, "./prog in_turn").assert(1, &[("word", 0, 7, "1")]);
}
