//! What threads that only sleep cost the recorder.

use std::num::NonZeroUsize;

use anyhow::Result;
use tempfile::TempDir;

use crate::jobs::{Job, Measure};
use crate::report::{self, quartiles_row};
use crate::runner::{Runner, output};
use crate::workloads::{Build, Program};

pub const JOB: Job = Job {
    name: "waits-sleepers",
    title: "1,000 sleeping threads",
    program: Program::Standalone("sleepers"),
    arguments: &["1000"],
    contenders: &[],
    measure: Measure::Custom(section),
};

/// Options, the seconds of each sleep, and the target.
const CASES: [(&str, &str, &str); 4] =
    [("", "1000", "5%"), (" --no-waits", "1000", ""), (" --sampler timer", "1000", "5%"), ("", "1", "")];

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let (folder, program) =
        (TempDir::new_in(&runner.folder)?, job.program.executable(Build::PLAIN, &runner.folder));
    let row = |(options, seconds, target)| {
        let percent = |_| {
            let mut record = runner.command(&folder, &format!("record{options} --"));
            Ok(100.0
                * output(record.arg(&program).args(job.arguments).arg(seconds))?.trim().parse::<f64>()?)
        };
        let percents = (0..rounds.get()).map(percent).collect::<Result<Vec<_>>>()?;
        Ok(quartiles_row(
            &format!("`tallyprof record{options}`, sleeps of {seconds} s"),
            "%",
            percents,
            target,
        ))
    };
    let rows = CASES.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    let method = format!(
        "The recorder's CPU time as a share of one core. Medians, with quartiles, over rounds: {rounds}."
    );
    Ok(report::section(job, &method, &["", "Measured", "Target"], &rows))
}
