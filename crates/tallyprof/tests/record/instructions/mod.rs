//! `--instructions` and `--within`.

mod assembly;
pub mod cachegrind;
mod generated;
mod guarantees;
mod intrusions;
mod real_programs;
mod reports;
mod within;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Folder, Recording, Report};

/// The instructions of a call of a function of `spinner.h`, for 100 rounds.
const SPIN: u64 = 302;
pub const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tallyprof-bench/workloads");

fn spinning() -> Folder {
    Folder::build("tallyprof header > tallyprof.h; cc -O2 -fexceptions -pthread spinning.c -ldl -o prog")
}

/// Of the functions of that name. `None` if it was not measured. A function without a row did not run.
fn sum(view: &Value, name: &str, field: &str) -> Option<u64> {
    view.rows().iter().filter(|row| row["function"] == name).map(|row| row[field]["sum"].as_u64()).sum()
}

fn own(view: &Value, name: &str) -> Option<u64> {
    sum(view, name, "self_instructions")
}

/// Of all functions that were counted.
fn all_counted(view: &Value) -> u64 {
    view.rows().iter().filter_map(|row| row["self_instructions"]["sum"].as_u64()).sum()
}

/// What ran, by the name of the module's file and the address.
fn by_address(folder: &Folder) -> BTreeMap<(String, u64), u64> {
    let mut counts = BTreeMap::new();
    for row in folder.view("asm").rows() {
        let place =
            (file_name(row["module"].as_str().unwrap()), hexadecimal(row["address"].as_str().unwrap()));
        *counts.entry(place).or_default() += row["self_instructions"].as_u64().unwrap();
    }
    counts.retain(|_, count| *count > 0);
    counts
}

fn file_name(path: &str) -> String {
    Path::new(path).file_name().unwrap().to_string_lossy().into_owned()
}

fn hexadecimal(text: &str) -> u64 {
    u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap()
}

#[track_caller]
fn assert_spins(folder: &Folder, recording: &Recording, calls: u64) {
    let functions = folder.view("functions");
    let found = [own(&functions, "spin"), sum(&functions, "spin", "calls"), own(&functions, "unseen")];
    assert_eq!(found, [Some(calls * SPIN), Some(calls), Some(0)], "{recording}");
}
