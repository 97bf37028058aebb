//! How large web pages are, and how soon a very large one can be used.

use std::fs;
use std::num::NonZeroUsize;
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::jobs::{Job, Measure};
use crate::report::{self, quartiles_row};
use crate::runner::{Runner, output, seconds};
use crate::workloads::{Build, Program, SQLITE};

pub const JOB: Job = Job {
    name: "pages",
    title: "Web pages",
    program: Program::Compiled(&SQLITE),
    arguments: &["300000"],
    contenders: &[],
    measure: Measure::Custom(section),
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/browser/open.js");
/// What the script times, in its order, and the target.
const STEPS: [(&str, &str); 7] = [
    ("Its first screen", "2,000 ms"),
    ("Then: the flame graph", ""),
    ("Then: a search", ""),
    ("Then: inverting", ""),
    ("Then: the functions", ""),
    ("Then: sorting them by name", ""),
    ("Then: choosing one", ""),
];
const FUNCTIONS: u64 = 100_000;
/// One run keeps only so many stacks.
const RUNS: u64 = 5;
const TRUNKS: u64 = 5_000;

/// A stack for each function, 10 to 29 deep. It has another caller in each run.
pub fn folded_stacks(functions: u64, run: u64) -> String {
    let name =
        |number: u64| format!(";library_{}::Widget<std::vector<int> >::function_{number}(int)", number % 97);
    let stack = |leaf: u64| {
        let trunk = (leaf * 7919 + run * 1009) % TRUNKS;
        let callers = (0..8 + trunk % 20)
            .map(|depth| name((trunk >> 12_u64.saturating_sub(depth)) * 31 % functions + depth));
        let samples = 1 + 50_000 / (leaf + 1) + (leaf + run) % 3;
        format!("main{}{} {samples}\n", callers.collect::<String>(), name(leaf))
    };
    (0..functions).map(stack).collect()
}

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let folder = TempDir::new_in(&runner.folder)?;
    let tallyprof = |line| runner.command(&folder, line);
    let size_row = |name: &str, file: &str, target: &str| -> Result<Vec<String>> {
        let megabytes = fs::metadata(folder.path().join(file))?.len() as f64 / 1e6;
        Ok(vec![name.to_owned(), format!("{megabytes:.2} MB"), target.to_owned()])
    };
    let program = job.program.executable(Build::PLAIN, &runner.folder);
    output(tallyprof("record -r 10 --calls --").arg(program).args(job.arguments))?;
    output(&mut tallyprof("report -o sqlite.html"))?;
    fs::create_dir(folder.path().join("runs"))?;
    (0..RUNS).try_for_each(|run| {
        fs::write(folder.path().join(format!("runs/{run}")), folded_stacks(FUNCTIONS, run))
    })?;
    output(&mut tallyprof("merge runs --folded-unit 1ms -o large.tally"))?;
    let writing = seconds(&mut tallyprof("report large.tally -o large.html"))?;
    let mut rows = vec![
        size_row("SQLite: 10 runs, with calls and source", "sqlite.html", "2 MB")?,
        size_row("100,000 functions and 500,000 stacks", "large.html", "")?,
        vec!["Writing that, once".to_owned(), format!("{writing:.1} s")],
    ];
    let mut node = Command::new("node");
    let printed = output(node.arg(SCRIPT).arg(folder.path().join("large.html")).arg(rounds.to_string()))?;
    let times = printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    for (step, (name, target)) in STEPS.into_iter().enumerate() {
        rows.push(quartiles_row(name, "ms", times.iter().copied().skip(step).step_by(STEPS.len()), target));
    }
    let method =
        format!("Until painted in headless Chromium. Medians, with quartiles, over rounds: {rounds}.");
    Ok(report::section(job, &method, &["", "Measured", "Target"], &rows))
}
