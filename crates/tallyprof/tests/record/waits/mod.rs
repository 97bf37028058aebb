//! Waits and ready time, against the clocks of the program that waits.

mod amounts;
mod reports;
mod timeline;

use serde_json::Value;

use crate::harness::{Folder, Recording};

fn built(flags: &str) -> Folder {
    Folder::build(&format!("tallyprof header > tallyprof.h; cc -g -I. -pthread {flags} waits.c -o prog"))
}

/// All that the program printed for that name.
pub fn own_ms(recording: &Recording, name: &str) -> f64 {
    let figures = recording.stdout.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    figures.map(|ns| ns.parse::<f64>().unwrap() / 1e6).sum()
}

fn ms(spread: &Value) -> f64 {
    spread["sum"].as_f64().unwrap() / 1e6
}

/// Within a share, and the few milliseconds between two looks at a quiet program.
fn mistake(name: &str, found: f64, right: f64, share: f64) -> Option<String> {
    ((found - right).abs() > share * right + 4.0).then(|| format!("{name}: {found} ms, not {right}"))
}
