//! The memory that counting accesses takes, beside that which the program touches.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::jobs::{Job, Measure, RECORD_ACCESSES, RECORD_INSTRUMENTED};
use crate::report::{self, size};
use crate::runner::{Contender, Runner, output};
use crate::workloads::{Build, LUA, Program, SQLITE};

pub const OF_LUA: Job = Job {
    name: "tables-lua",
    title: "Memory for the counts of accesses",
    program: Program::Compiled(&LUA),
    arguments: &["100"],
    contenders: &[RECORD_ACCESSES, RECORD_INSTRUMENTED],
    measure: Measure::Custom(section),
};

pub const OF_SQLITE: Job =
    Job { name: "tables-sqlite", program: Program::Compiled(&SQLITE), arguments: &["300000"], ..OF_LUA };

fn section(job: &Job, runner: &Runner, _: NonZeroUsize) -> Result<String> {
    let folder = TempDir::new_in(&runner.folder)?;
    let figure = |view: &str, name: &str, column: usize| {
        let table = output(
            &mut runner.command(&folder, &format!("report --view {view} --filter {name} --format csv")),
        )?;
        let cell = table.lines().nth(1).and_then(|row| row.split(',').nth(column));
        anyhow::Ok(cell.with_context(|| format!("the report has no {name}"))?.parse::<f64>()?)
    };
    let peak_bytes = |line: &str, build: Build, work: &str| {
        output(runner.command(&folder, line).arg(job.program.executable(build, &runner.folder)).arg(work))?;
        figure("runs", "max_rss", 2)
    };
    let mut rows = Vec::new();
    for work in [job.arguments[0].to_owned(), format!("{}0", job.arguments[0])] {
        let plain = peak_bytes("stat -o profile.tally --", Build::PLAIN, &work)?;
        for Contender { label, command, build, .. } in job.contenders {
            let extra = peak_bytes(&command[1..].join(" "), *build, &work)? - plain;
            let share = |bytes: f64| format!("{} ({:.1}×)", size(bytes), bytes / plain);
            let tables = figure("recorder", "access_table_bytes", 2)?;
            rows.push(vec![
                report::command(job, &[&work]),
                (*label).to_owned(),
                size(plain),
                share(tables),
                share(extra),
                "6×".to_owned(),
            ]);
        }
    }
    let header = ["Program", "Command", "Plain peak", "Tables", "Gain of the peak", "Target"];
    Ok(report::section(job, "Resident memory of the program, from one run each.", &header, &rows))
}
