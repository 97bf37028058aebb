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
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/traces/samples");

fn sample(path: &str) -> Vec<u8> {
    fs::read(Path::new(SAMPLES).join(path)).unwrap()
}

fn sample_text(path: &str) -> String {
    String::from_utf8(sample(path)).unwrap()
}

/// A folder with one file, called `trace`.
struct Trace(TempDir);

impl Trace {
    fn new(contents: impl AsRef<[u8]>) -> Trace {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("trace"), contents).unwrap();
        Trace(folder)
    }

    /// Runs a script in which `$T` is tallyprof and `$S` the samples. Returns stdout and stderr.
    #[track_caller]
    fn shell(&self, script: &str, status: i32) -> (String, String) {
        let mut shell = Command::new("sh");
        shell.current_dir(&self.0).env("T", env!("CARGO_BIN_EXE_tallyprof")).env("S", SAMPLES);
        let output = shell.args(["-ec", script]).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{script}: {stderr}");
        (String::from_utf8(output.stdout).unwrap(), stderr)
    }

    /// Options may follow the view's name.
    #[track_caller]
    fn view(&self, view: &str) -> View {
        self.view_of("$T report trace", view)
    }

    #[track_caller]
    fn view_of(&self, report: &str, view: &str) -> View {
        View(
            serde_json::from_str(&self.shell(&format!("{report} --format json --view {view}"), 0).0).unwrap(),
        )
    }

    #[track_caller]
    fn assert_refused(&self, script: &str, words: &[&str]) {
        let (stdout, stderr) = self.shell(script, 1);
        assert!(stdout.is_empty() && words.iter().all(|word| stderr.contains(word)), "{script}: {stderr}");
    }

    fn statistic(&self, name: &str) -> Option<u64> {
        self.view("recorder").row("name", name)["value"].as_u64()
    }
}

struct View(Value);

impl View {
    fn rows(&self) -> &[Value] {
        self.0["rows"].as_array().unwrap()
    }

    #[track_caller]
    fn row(&self, field: &str, name: &str) -> &Value {
        let found = self.rows().iter().find(|row| row[field] == name);
        found.unwrap_or_else(|| panic!("no {name} in {}", self.0))
    }

    fn warnings(&self) -> String {
        self.0["warnings"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
    }

    /// Of the memory view: the address, and reads, writes and fetches, with 0 for null.
    fn buckets(&self) -> Vec<(u64, [u64; 3])> {
        let counts =
            |row: &Value| ["reads", "writes", "fetches"].map(|field| row[field].as_u64().unwrap_or(0));
        self.rows().iter().map(|row| (hex(row["address"].as_str().unwrap()), counts(row))).collect()
    }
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
