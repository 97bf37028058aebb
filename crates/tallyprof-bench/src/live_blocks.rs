//! The memory that `--heap` takes in a program for each of its live blocks.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::jobs::{Job, Measure};
use crate::report::{self, quartiles_row};
use crate::runner::{Runner, output};
use crate::workloads::{Build, Program};

pub const JOB: Job = Job {
    name: "heap-memory",
    title: "10 million live blocks",
    program: Program::Standalone("allocators"),
    arguments: &["1", "1", "10000000"],
    contenders: &[],
    measure: Measure::Custom(section),
};

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let (folder, program) =
        (TempDir::new_in(&runner.folder)?, job.program.executable(Build::PLAIN, &runner.folder));
    let peak_bytes = |options: &str| {
        output(runner.command(&folder, &format!("record {options} --")).arg(&program).args(job.arguments))?;
        let table = output(&mut runner.command(&folder, "report --view runs --filter max_rss --format csv"))?;
        // The metric, the number of runs, and their sum.
        let sum = table.lines().nth(1).and_then(|row| row.split(',').nth(2));
        anyhow::Ok(sum.context("the report has no peak memory")?.parse::<f64>()?)
    };
    let blocks: f64 = job.arguments[2].parse()?;
    let extra = (0..rounds.get()).map(|_| Ok((peak_bytes("--heap")? - peak_bytes("--no-waits")?) / blocks));
    let row = quartiles_row("`tallyprof record --heap`", " B", extra.collect::<Result<Vec<_>>>()?, "32 B");
    let method = format!(
        "What the program's peak memory gains, for each block. Medians, with quartiles, over rounds: {rounds}."
    );
    Ok(report::section(job, &method, &["", "Measured", "Target"], &[row]))
}
