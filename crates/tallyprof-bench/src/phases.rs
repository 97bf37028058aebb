//! What a marked phase costs, and how fast GC logs are read.

use std::fs;
use std::num::NonZeroUsize;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::jobs::{Job, Measure};
use crate::report::{self, quartiles_row};
use crate::runner::{Runner, output, seconds};
use crate::workloads::{Build, Program};

pub const JOB: Job = Job {
    name: "phases",
    title: "Markers and GC logs",
    program: Program::Standalone("phases"),
    arguments: &[],
    contenders: &[],
    measure: Measure::Custom(section),
};

const LOG_BYTES: usize = 50_000_000;
/// Each log's start, and what it repeats. Far more of it is figures than of a real log.
const LOGS: [(&str, &str, &str); 2] = [
    (
        "HotSpot",
        "[0.004s][info][gc] Using G1\n",
        "[0.068s][info][gc,start    ] GC(7) Pause Young (Normal) (G1 Evacuation Pause)\n\
         [0.078s][info][gc,phases   ] GC(7)   Evacuate Collection Set: 9.4ms\n\
         [0.078s][info][gc,heap     ] GC(7) Eden regions: 13->0(9)\n\
         [0.078s][info][gc          ] GC(7) Pause Young (Normal) (G1 Evacuation Pause) 13M->6M(64M) 10.702ms\n",
    ),
    (
        "OpenJ9",
        "<verbosegc version=\"1\">\n",
        "<exclusive-start id=\"2\" timestamp=\"2024-05-01T10:00:00.100\" intervalms=\"900.000\" />\n\
         <mem type=\"nursery\" free=\"1000000\" total=\"268435456\" percent=\"1\" />\n\
         <gc-op id=\"3\" type=\"scavenge\" timems=\"4.200\" timestamp=\"2024-05-01T10:00:00.104\" />\n\
         <mem type=\"nursery\" free=\"231814080\" total=\"268435456\" percent=\"86\" />\n\
         <exclusive-end id=\"4\" timestamp=\"2024-05-01T10:00:00.105\" durationms=\"5.000\" />\n",
    ),
];

/// The nanoseconds of a phase and of two clock reads, in each of the program's own rounds.
fn pairs(command: &mut Command) -> Result<Vec<(f64, f64)>> {
    let pair = |line: &str| {
        line.split_once(' ').and_then(|(phase, clock)| phase.parse().ok().zip(clock.parse().ok()))
    };
    output(command)?.lines().map(|line| pair(line).context("the workload printed no times")).collect()
}

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let (folder, program) =
        (TempDir::new_in(&runner.folder)?, job.program.executable(Build::PLAIN, &runner.folder));
    let (mut off, mut on) = (Vec::new(), Vec::new());
    for _ in 0..rounds.get() {
        off.extend(pairs(&mut Command::new(&program))?);
        on.extend(pairs(runner.command(&folder, "record --").arg(&program))?);
    }
    let mut rows = vec![
        quartiles_row("A phase, not recorded", "ns", off.iter().map(|it| it.0), "1 ns"),
        quartiles_row("Two clock reads", "ns", on.iter().map(|it| it.1), ""),
        quartiles_row("A recorded phase, beyond those", "ns", on.iter().map(|it| it.0 - it.1), "10 ns"),
    ];
    for (name, start, repeated) in LOGS {
        let log = [start, &repeated.repeat(LOG_BYTES / repeated.len())].concat();
        fs::write(folder.path().join("gc.log"), log)?;
        let speed = |_| Ok(LOG_BYTES as f64 / 1e6 / seconds(&mut runner.command(&folder, "report gc.log"))?);
        let speeds = (0..rounds.get()).map(speed).collect::<Result<Vec<_>>>()?;
        rows.push(quartiles_row(&format!("Reading {name}'s log"), "MB/s", speeds, "100 MB/s"));
    }
    let method = format!(
        "Medians, with quartiles, over rounds: {rounds}. Phases and clock reads alternate within a run."
    );
    Ok(report::section(job, &method, &["", "Measured", "Target"], &rows))
}
