//! Simulators' traces, through the command line. `samples` has real ones with their right answers.

mod calls;
mod din;
mod generated;
mod gzip;
mod lackey;
mod mprofile;
mod or1ksim;

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Folder, Report};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/traces/samples");

fn sample(path: &str) -> Vec<u8> {
    fs::read(Path::new(SAMPLES).join(path)).unwrap()
}

fn sample_text(path: &str) -> String {
    String::from_utf8(sample(path)).unwrap()
}

/// A folder with one file, called `trace`.
fn with_trace(contents: impl AsRef<[u8]>) -> Folder {
    Folder::with(&[("trace", contents.as_ref())])
}

impl Folder {
    /// Options may follow the view's name.
    #[track_caller]
    fn trace_view(&self, view: &str) -> Value {
        self.report(&format!("trace --view {view}"))
    }

    #[track_caller]
    fn assert_refused(&self, script: &str, words: &[&str]) {
        let outcome = self.outcome(script);
        assert!(words.iter().all(|word| outcome.says(1, word).stdout.is_empty()), "{outcome}");
    }
}

fn statistic(trace: &Folder, name: &str) -> Option<u64> {
    trace.trace_view("recorder").row("name", name)["value"].as_u64()
}

/// Of the memory view: the address, and reads, writes and fetches, with 0 for null.
fn buckets(view: &Value) -> Vec<(u64, [u64; 3])> {
    let counts = |row: &Value| ["reads", "writes", "fetches"].map(|field| row[field].as_u64().unwrap_or(0));
    view.rows().iter().map(|row| (hex(row["address"].as_str().unwrap()), counts(row))).collect()
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

fn sums<const N: usize>(row: &Value, fields: [&str; N]) -> [Option<u64>; N] {
    fields.map(|field| row[field]["sum"].as_u64())
}

/// Records of a `sim.mprofile` from a little-endian host, from addresses and types.
fn records(accesses: impl IntoIterator<Item = (u32, u8)>) -> Vec<u8> {
    let record = |(address, kind): (u32, u8)| [address.to_le_bytes(), [kind, 0xde, 0xad, 0x00]].concat();
    accesses.into_iter().flat_map(record).collect()
}

fn from_big_endian_host(mut trace: Vec<u8>) -> Vec<u8> {
    trace.chunks_mut(8).for_each(|record| record[..4].reverse());
    trace
}
