//! Accesses to memory: `--accesses`, and what `record` counts in the programs of `tallyprof instrument`.

mod builds;
mod counts;
mod extremes;
mod growth;
mod guarantees;
mod linkers;
mod peers;
mod probes;
mod sharing;
mod unseen;
mod users;

use serde_json::Value;

use crate::harness::{Folder, Report, USUAL};

const INSTRUMENT: &str = "tallyprof instrument";

fn build(command: &str) -> Folder {
    Folder::build(&format!("{INSTRUMENT} {command} -o prog"))
}

fn rows(folder: &Folder, view: &str) -> Vec<Value> {
    folder.view(view).rows().to_vec()
}

struct Objects {
    rows: Vec<Value>,
    stdout: String,
    how: String,
}

impl Objects {
    #[track_caller]
    fn record(folder: &Folder, command: &str) -> Objects {
        let recording = folder.record(USUAL, command);
        Objects {
            rows: rows(folder, "objects"),
            how: recording.to_string(),
            stdout: recording.outcome.stdout,
        }
    }

    /// By its name, or by the function that allocates it.
    #[track_caller]
    fn get(&self, name: &str) -> &Value {
        let is_it = |row: &&Value| {
            let rest = row["object"].as_str().unwrap().strip_prefix(name);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '(']))
        };
        let found: Vec<_> = self.rows.iter().filter(is_it).collect();
        let names: Vec<_> = self.rows.iter().map(|row| &row["object"]).collect();
        assert_eq!(found.len(), 1, "{name} among {names:?} in {}", self.how);
        found[0]
    }

    #[track_caller]
    fn sums<const N: usize>(&self, name: &str, fields: [&str; N]) -> [u64; N] {
        fields.map(|field| self.get(name)[field]["sum"].as_u64().unwrap())
    }

    /// Each object with its reads, its writes, and the one width that they all have.
    #[track_caller]
    fn assert(&self, times: u64, expected: &[(&str, u64, u64, &str)]) {
        for &(name, reads, writes, width) in expected {
            assert_eq!(
                self.sums(name, ["reads", "writes"]),
                [reads * times, writes * times],
                "{name} in {}",
                self.how
            );
            assert_eq!(self.get(name)["widths"][width], (reads + writes) * times, "{name} in {}", self.how);
        }
    }
}

/// Blocks count what each function reads and writes, and probes what is done to each object. Both must come to the same.
#[track_caller]
fn assert_totals_agree(folder: &Folder, how: &str) {
    let total = |view: &str, field: &str| -> [u64; 2] {
        let all = rows(folder, view);
        let count = |row: &Value, name: &str| row[name].get(field).unwrap_or(&row[name]).as_u64();
        ["reads", "writes"].map(|name| all.iter().filter_map(|row| count(row, name)).sum())
    };
    let by_function = total("functions", "sum");
    assert!(by_function[0] > 0);
    assert_eq!([total("objects", "sum"), total("memory --group-bits 30", "")], [by_function; 2], "{how}");
}

/// The offset, field, reads and writes of each part of an object that was touched.
fn heat(folder: &Folder, object: &str) -> Vec<String> {
    let line = |row: &Value| {
        format!(
            "{} {} {} {}",
            row["offset"],
            row["field"].as_str().unwrap_or("-"),
            row["reads"],
            row["writes"]
        )
    };
    rows(folder, &format!("objects --object '{object}'")).iter().map(line).collect()
}
