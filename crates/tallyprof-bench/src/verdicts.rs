//! Whether `tallyprof compare` can be trusted: it is given changes whose size is known.

use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::jobs::{Job, Measure};
use crate::quartiles::Quartiles;
use crate::report;
use crate::runner::{self, Runner};
use crate::workloads::{Build, LUA, Program};

pub const BY_TIME: Job = Job {
    name: "verdicts-time",
    title: "A gate on time",
    program: Program::Standalone("stages"),
    arguments: &["750"],
    contenders: &[],
    measure: Measure::Custom(by_time),
};

pub const BY_INSTRUCTIONS: Job = Job {
    name: "verdicts-instructions",
    title: "A gate on instructions, beside a load that comes and goes",
    arguments: &["50"],
    measure: Measure::Custom(by_instructions),
    ..BY_TIME
};

pub const OF_A_POOL: Job = Job {
    name: "verdicts-pool",
    program: Program::Standalone("pool"),
    arguments: &["1000"],
    ..BY_INSTRUCTIONS
};

pub const COST: Job = Job {
    name: "verdicts-cost",
    title: "What a gate on instructions takes",
    program: Program::Compiled(&LUA),
    arguments: &["100"],
    measure: Measure::Custom(cost),
    ..BY_TIME
};

/// The function that a workload's last argument gives more work.
const CHANGED: &str = "encode";
const TIME_GATE: &str = "compare --fail-above 5%";
const INSTRUCTION_GATE: &str = "compare --instructions --fail-above 1%";
const REGRESSION: i32 = 3;

/// What one comparison said.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    fails: bool,
    /// The changed function is one that fails the gate.
    is_found: bool,
    blames_another: bool,
    change: f64,
    pairs: f64,
    seconds: f64,
}

/// Comparisons for one amount of extra work, in percent.
struct Series {
    extra: u32,
    /// For each round.
    trials: usize,
    /// The greatest share of them that may have the wrong verdict.
    tolerance: f64,
}

fn by_time(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let all =
        [Series { extra: 0, trials: 2, tolerance: 0.05 }, Series { extra: 10, trials: 1, tolerance: 0.1 }];
    section(job, runner, rounds, TIME_GATE, &all)
}

fn by_instructions(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let all =
        [Series { extra: 0, trials: 10, tolerance: 0.0 }, Series { extra: 2, trials: 2, tolerance: 0.0 }];
    under_load(|| section(job, runner, rounds, INSTRUCTION_GATE, &all))
}

/// A thread for each CPU spins and sleeps by turns, for up to half a second.
fn under_load<T>(work: impl FnOnce() -> T) -> T {
    let is_done = &AtomicBool::new(false);
    thread::scope(|scope| {
        for seed in 0..thread::available_parallelism().map_or(2, usize::from) {
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed as u64);
                while !is_done.load(Ordering::Relaxed) {
                    let end = Instant::now() + Duration::from_millis(random.u64(..500));
                    while Instant::now() < end {}
                    thread::sleep(Duration::from_millis(random.u64(..500)));
                }
            });
        }
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        result
    })
}

fn executable(job: &Job, runner: &Runner) -> String {
    job.program.executable(Build::PLAIN, &runner.folder).display().to_string()
}

/// `extras` end the two commands.
fn compare(job: &Job, runner: &Runner, gate: &str, extras: [&str; 2]) -> Result<Outcome> {
    let commands =
        extras.map(|extra| format!("'{}' {} {extra}", executable(job, runner), job.arguments.join(" ")));
    let (mut compare, start) =
        (runner.command(&runner.folder, &format!("{gate} --format json")), Instant::now());
    let output = compare.args(commands).output().context("cannot run tallyprof")?;
    let (seconds, fails) = (start.elapsed().as_secs_f64(), output.status.code() == Some(REGRESSION));
    ensure!(
        fails || output.status.success(),
        "{}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    let metric = if gate == TIME_GATE { "self_ns" } else { "self_instructions" };
    let outcome =
        read(&serde_json::from_slice(&output.stdout)?, metric).context("the report lacks a field")?;
    Ok(Outcome { fails, seconds, ..outcome })
}

fn read(report: &Value, metric: &str) -> Option<Outcome> {
    let functions = report["rows"].as_array()?.iter().filter(|row| row["kind"] != "run");
    let (changed, others): (Vec<_>, Vec<_>) = functions.partition(|row| row["name"] == CHANGED);
    let changed = changed.into_iter().find(|row| row["metric"] == metric);
    Some(Outcome {
        is_found: changed.is_some_and(|row| row["fails"] == true),
        blames_another: others.iter().any(|row| row["fails"] == true),
        change: changed.and_then(|row| row["change"].as_f64()).unwrap_or(0.0),
        pairs: report["old_runs"].as_f64()?,
        ..Outcome::default()
    })
}

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize, gate: &str, all: &[Series]) -> Result<String> {
    let row = |series: &Series| {
        eprintln!("  {}% more work", series.extra);
        let trials = 0..series.trials * rounds.get();
        let outcomes: Vec<_> = trials
            .map(|_| compare(job, runner, gate, ["0", &series.extra.to_string()]))
            .collect::<Result<_>>()?;
        let count = |holds: &dyn Fn(&Outcome) -> bool| outcomes.iter().filter(|it| holds(it)).count();
        let median = |figure: fn(&Outcome) -> f64| Quartiles::of(outcomes.iter().map(figure)).median;
        let wrong = count(&|it| if series.extra == 0 { it.fails } else { !it.is_found || it.blames_another });
        let allowed = (series.tolerance * outcomes.len() as f64) as usize;
        let longest = outcomes.iter().map(|it| it.seconds).fold(0.0, f64::max);
        Ok(vec![
            format!("{}%", series.extra),
            format!("{:+.1}%", 100.0 * median(|it| it.change)),
            format!("{} of {}", count(&|it| it.fails), outcomes.len()),
            format!(
                "{} pairs, {:.1} s; longest {longest:.1} s",
                median(|it| it.pairs),
                median(|it| it.seconds)
            ),
            wrong.to_string(),
            allowed.to_string(),
            report::yes_or_no(wrong <= allowed),
        ])
    };
    let method = format!(
        "`tallyprof {gate}`, with more work in `{CHANGED}`. The right verdict on a change blames that function and no other."
    );
    let header = ["More work", "Median change", "Exit 3", "Median length", "Wrong", "Target", "Met"];
    Ok(report::section(job, &method, &header, &all.iter().map(row).collect::<Result<Vec<_>>>()?))
}

fn cost(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    const TIMES_PLAIN: f64 = 8.0;
    let round = |_| {
        let plain = runner::seconds(Command::new(executable(job, runner)).args(job.arguments))?;
        compare(job, runner, INSTRUCTION_GATE, ["", ""]).map(|outcome| (outcome.seconds / plain, outcome))
    };
    let all: Vec<_> = (0..rounds.get()).map(round).collect::<Result<_>>()?;
    let ratio = Quartiles::of(all.iter().map(|it| it.0));
    let row = vec![
        report::ratio(&ratio, 1),
        Quartiles::of(all.iter().map(|it| it.1.pairs)).median.to_string(),
        format!("{} of {}", all.iter().filter(|it| it.1.fails).count(), all.len()),
        format!("{TIMES_PLAIN}×"),
        report::yes_or_no(ratio.median <= TIMES_PLAIN),
    ];
    let method = format!("`tallyprof {INSTRUCTION_GATE}` of the program against itself, to one plain run.");
    Ok(report::section(job, &method, &["Time", "Median pairs", "Exit 3", "Target", "Met"], &[row]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_function_is_found_only_if_its_own_row_fails() {
        let row = |kind, name, fails| json!({"kind": kind, "name": name, "metric": "self_ns", "fails": fails, "change": 0.5});
        let outcome = |rows: &[Value]| read(&json!({"rows": rows, "old_runs": 2}), "self_ns").unwrap();
        let missed = Outcome { blames_another: true, change: 0.5, pairs: 2.0, ..Outcome::default() };
        assert_eq!(outcome(&[row("function", "sort", true), row("function", CHANGED, false)]), missed);
        let found = Outcome { is_found: true, blames_another: false, ..missed };
        assert_eq!(outcome(&[row("run", "wall_ns", true), row("function", CHANGED, true)]), found);
    }
}
