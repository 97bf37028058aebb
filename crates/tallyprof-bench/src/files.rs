//! How fast other tools' files are read, beside those tools.

use std::fmt::Write;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::jobs::{GLIBC_PG, Job, Measure};
use crate::quartiles::Quartiles;
use crate::report;
use crate::runner::Runner;
use crate::timing::interleaved;
use crate::workloads::{Build, Program, SQLITE};

const FILES: usize = 1000;
/// The files are copies of so many real runs.
const RUNS: usize = 4;
/// The shell's status for a command that it cannot find.
const NOT_FOUND: i32 = 127;

/// Commands for a shell, in which `$T` is tallyprof and `$P` the program.
struct Race {
    /// Fills the working folder.
    prepare: fn(&Shell<'_>) -> Result<()>,
    /// The last is what the others are compared with.
    commands: &'static [&'static str],
    /// How many times as fast as the last the others have to be.
    target: f64,
}

pub const GMON: Job = Job {
    name: "files-gmon",
    title: "1,000 gmon.out files of SQLite",
    program: Program::Compiled(&SQLITE),
    arguments: &[],
    // Only so that its build is made.
    contenders: &[GLIBC_PG],
    measure: Measure::Custom(|job, runner, rounds| measure(job, &GMON_RACE, runner, rounds)),
};

pub const PPROF: Job = Job {
    name: "files-pprof",
    title: "1,000 pprof files of SQLite",
    contenders: &[],
    measure: Measure::Custom(|job, runner, rounds| measure(job, &PPROF_RACE, runner, rounds)),
    ..GMON
};

/// Linear work would be as fast in one piece as in four, and quadratic work a quarter as fast.
pub const GRAPH: Job = Job {
    name: "files-graph",
    title: "A caller of 400,000 functions in a chain, beside four of 100,000",
    program: Program::Installed("true"),
    measure: Measure::Custom(|job, runner, rounds| measure(job, &GRAPH_RACE, runner, rounds)),
    ..PPROF
};

const GMON_RACE: Race = Race {
    prepare: |shell| copies(shell, r#""$P-pg" 300000; mv gmon.out made"#),
    commands: &[
        r#"$T gprof -b "$P-pg" all/*"#,
        r#"$T report --exe "$P-pg" all"#,
        r#"gprof -b "$P-pg" all/*"#,
    ],
    target: 10.0,
};

const PPROF_RACE: Race = Race {
    prepare: |shell| copies(shell, r#"$T record -- "$P" 300000; $T export --to pprof -o made"#),
    commands: &["$T merge all -o merged", "$T export all --to pprof", "go tool pprof -proto all/*"],
    target: 3.0,
};

const GRAPH_RACE: Race = Race {
    prepare: |shell| [100_000, 400_000].into_iter().try_for_each(|size| graph(shell, size)),
    commands: &["$T gprof -b 400000", "for part in 1 2 3 4; do $T gprof -b 100000; done"],
    target: 0.5,
};

struct Shell<'a> {
    tallyprof: &'a Path,
    program: &'a Path,
    folder: &'a Path,
}

impl Shell<'_> {
    /// The seconds that it took, or `None` if a program of it is not installed.
    fn time(&self, script: &str) -> Result<Option<f64>> {
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script.replace("$T", "\"$T\"")]).env("T", self.tallyprof).env("P", self.program);
        let start = Instant::now();
        let output =
            shell.current_dir(self.folder).stdout(Stdio::null()).output().context("cannot run sh")?;
        if output.status.code() == Some(NOT_FOUND) {
            return Ok(None);
        }
        ensure!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(Some(start.elapsed().as_secs_f64()))
    }
}

fn copies(shell: &Shell<'_>, script: &str) -> Result<()> {
    fs::create_dir(shell.folder.join("all"))?;
    for run in 0..RUNS {
        shell.time(script)?.context("the workload is missing")?;
        for copy in (run..FILES).step_by(RUNS) {
            fs::copy(shell.folder.join("made"), shell.folder.join(format!("all/{copy}")))?;
        }
    }
    Ok(())
}

fn graph(shell: &Shell<'_>, size: usize) -> Result<()> {
    let mut stacks = String::new();
    (0..size).try_for_each(|function| writeln!(stacks, "main;f{function};f{} 1", function + 1))?;
    Ok(fs::write(shell.folder.join(size.to_string()), stacks)?)
}

fn measure(job: &Job, race: &Race, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let folder = tempfile::tempdir_in(&runner.folder).context("cannot make a working folder")?;
    let program = job.program.executable(Build::PLAIN, &runner.folder);
    let shell = Shell { tallyprof: &runner.tallyprof, program: &program, folder: folder.path() };
    (race.prepare)(&shell)?;
    let mut seconds = vec![Vec::new(); race.commands.len()];
    for place in interleaved(race.commands.len(), rounds) {
        seconds[place].extend(shell.time(race.commands[place])?);
    }
    Ok(section(job, race, &seconds))
}

/// For each command, `seconds` has those of each round, or none if it is not installed.
fn section(job: &Job, race: &Race, seconds: &[Vec<f64>]) -> String {
    let peer = &seconds[seconds.len() - 1];
    let row = |(place, own): (usize, &Vec<f64>)| {
        let median = (!own.is_empty()).then(|| format!("{:.2} s", Quartiles::of(own.iter().copied()).median));
        let command = race.commands[place].replace("$T", "tallyprof").replace("$P", job.program.name());
        let mut cells = vec![format!("`{command}`"), median.unwrap_or("not installed".to_owned())];
        if place + 1 < seconds.len() && !peer.is_empty() {
            let ratio = Quartiles::of(peer.iter().zip(own).map(|(peer, own)| peer / own));
            let verdict = report::yes_or_no(ratio.median >= race.target);
            cells.extend([report::ratio(&ratio, 2), format!("{}×", race.target), verdict]);
        }
        cells
    };
    let rows: Vec<_> = seconds.iter().enumerate().map(row).collect();
    let method = format!("Medians, with quartiles, over interleaved rounds: {}.", seconds[0].len());
    report::section(job, &method, &["Command", "Time", "Speed, to the last", "Target", "Met"], &rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_judged_against_the_last() {
        let text = section(&GMON, &GMON_RACE, &[vec![0.5], vec![1.0], vec![6.0]]);
        let verdict = |speed: &str| text.lines().find(|line| line.contains(speed)).unwrap().contains("yes");
        assert!(verdict("12.00×") && !verdict("6.00×"));
        assert!(section(&GMON, &GMON_RACE, &[vec![0.5], vec![1.0], vec![]]).contains("not installed"));
    }
}
