//! `--heap`. The programs state their right figures.

mod allocators;
mod counts;
mod peers;
mod reports;

use serde_json::Value;

use crate::harness::{Folder, Report};

const FIELDS: [&str; 4] = ["allocations", "allocated_bytes", "peak_bytes", "leaked_bytes"];

fn built(flags: &str) -> Folder {
    Folder::build(&format!("tallyprof header > tallyprof.h; cc -g -I. -pthread {flags} heap.c -o prog -ldl"))
}

/// Of all the lines of a function.
fn sum(heap: &Value, function: &str, field: &str) -> u64 {
    let is_it = |row: &&Value| {
        row["function"].as_str().unwrap().split(['.', ':', '_']).any(|it| it == function)
            || row["function"] == function
    };
    heap.rows().iter().filter(is_it).map(|row| row[field]["sum"].as_u64().unwrap()).sum()
}

/// In the order of [`FIELDS`].
#[track_caller]
pub fn assert_sites(folder: &Folder, expected: &[(&str, [u64; 4])]) {
    let heap = folder.view("heap");
    for &(function, right) in expected {
        let found = FIELDS.map(|field| sum(&heap, function, field));
        assert_eq!(found, right, "{function} in\n{}", folder.run("tallyprof report --view heap"));
    }
}

fn run_metric(folder: &Folder, name: &str) -> Option<u64> {
    folder.figure("runs", name, "value/sum")
}

#[track_caller]
pub fn assert_leaks_only(folder: &Folder, bytes: u64) {
    let found = run_metric(folder, "leaked_bytes");
    assert_eq!(found, Some(bytes), "{}", folder.run("tallyprof export --to folded --metric leaked"));
}

pub const KINDS: [(&str, [u64; 4]); 7] = [
    ("churns", [1000, 24_000, 0, 0]),
    ("leaks", [3, 300, 300, 300]),
    ("swells", [2, 1_100_000, 1_000_000, 0]),
    ("grows", [4, 15_000, 0, 8000]),
    ("aligns", [5, 1664, 0, 0]),
    ("copies", [1, 6, 0, 6]),
    ("main", [0; 4]),
];
pub const LEAKED_BY_KINDS: u64 = 300 + 8000 + 6 + 4;
