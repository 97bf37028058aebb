//! What a timer of whole runs adds to each of them.
//!
//! It can add in two ways: to the time that it reports, and to the time that the user waits.

use std::fs;
use std::num::NonZeroUsize;
use std::process::Child;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::jobs::{Job, Measure};
use crate::quartiles::Quartiles;
use crate::report;
use crate::runner::{Contender, Failure, Runner, TALLYPROF, Trial};
use crate::timing::interleaved;
use crate::workloads::{Build, Program};

const RUNS: &str = "1000";
const FILE: &str = "summary.json";

const STAT: Contender = Contender {
    label: "`tallyprof stat`",
    command: &[TALLYPROF, "stat", "-r", RUNS, "--format", "json", "--summary", FILE, "--"],
    build: Build::PLAIN,
    file: FILE,
};

const HYPERFINE: Contender = Contender {
    label: "`hyperfine -N`",
    command: &["hyperfine", "-N", "-r", RUNS, "--style", "none", "--export-json", FILE, "--"],
    ..STAT
};

pub const JOB: Job = Job {
    name: "stat-overhead",
    title: "Timing whole runs",
    program: Program::Installed("true"),
    arguments: &[],
    contenders: &[STAT, HYPERFINE],
    measure: Measure::PerRun { times_peer: 1.2 },
};

/// One round's microseconds for a run: the mean that the tool reported, and its share of the tool's own life.
type Round = [f64; 2];
type Outcome = Result<Vec<Round>, Failure>;

/// One outcome for each of the job's contenders.
pub fn measure(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<Vec<Outcome>> {
    let trial = Trial::new(runner, job.program, job.arguments)?;
    let mut outcomes: Vec<Outcome> = job.contenders.iter().map(|_| Ok(vec![])).collect();
    for place in interleaved(job.contenders.len(), rounds) {
        let Ok(earlier) = &mut outcomes[place] else { continue };
        match run(&trial, &job.contenders[place]) {
            Ok(round) => earlier.push(round),
            Err(failure) => outcomes[place] = Err(failure),
        }
    }
    Ok(outcomes)
}

fn run(trial: &Trial, contender: &Contender) -> Result<Round, Failure> {
    let (run, folder) = trial.run_in_folder(contender, Child::wait)?;
    let text =
        fs::read_to_string(folder.path().join(contender.file)).context("its summary cannot be read")?;
    let (runs, microseconds) = runs_and_mean(&text).context("its summary has no mean wall time")?;
    Ok([microseconds, run.wall.as_secs_f64() * 1e6 / runs])
}

/// From the JSON of tallyprof or of hyperfine.
fn runs_and_mean(text: &str) -> Option<(f64, f64)> {
    let summary: Value = serde_json::from_str(text).ok()?;
    if let Some(result) = summary.pointer("/results/0") {
        return Some((result["times"].as_array()?.len() as f64, result["mean"].as_f64()? * 1e6));
    }
    let wall = &summary["rows"].as_array()?.iter().find(|row| row["metric"] == "wall_ns")?["value"];
    Some((wall["n"].as_f64()?, wall["mean"].as_f64()? / 1e3))
}

pub fn section(job: &Job, limit: f64, rounds: NonZeroUsize, outcomes: &[Outcome]) -> String {
    let peer = outcomes.last().and_then(|outcome| outcome.as_ref().ok());
    let rows = report::contender_rows(job, outcomes, |contender, own| {
        let median = |figure: usize| Quartiles::of(own.iter().map(|round| round[figure])).median;
        let mut cells = [0, 1].map(|figure| format!("{:.0} µs", median(figure))).to_vec();
        let peer = peer.filter(|_| contender.is_tallyprof());
        cells.extend(peer.into_iter().flat_map(|peer| against(own, peer, limit)));
        cells
    });
    let header = ["Command", "Reported", "Spent", "Reported, to peer", "Spent, to peer", "Target", "Met"];
    let method = format!(
        "For each of {RUNS} runs of `{}`: the mean that the tool reports, and the wall time that it spends. \
         Medians, with quartiles, over interleaved rounds: {rounds}.",
        job.program.name()
    );
    report::section(job, &method, &header, &rows)
}

/// The two ratios, taken within each round, then the target and the verdict.
fn against(own: &[Round], peer: &[Round], limit: f64) -> [String; 4] {
    let ratios = [0, 1]
        .map(|figure| Quartiles::of(own.iter().zip(peer).map(|(own, peer)| own[figure] / peer[figure])));
    let verdict = report::yes_or_no(ratios.iter().all(|ratio| ratio.median <= limit));
    let [reported, spent] = ratios.map(|ratio| report::ratio(&ratio, 2));
    [reported, spent, format!("{limit}×"), verdict]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_summaries_are_read_in_microseconds() {
        let ours =
            r#"{"rows": [{"metric": "user_ns"}, {"metric": "wall_ns", "value": {"n": 3, "mean": 500000}}]}"#;
        assert_eq!(runs_and_mean(ours), Some((3.0, 500.0)));
        assert_eq!(
            runs_and_mean(r#"{"results": [{"mean": 0.25, "times": [0.2, 0.3]}]}"#),
            Some((2.0, 250e3))
        );
        assert_eq!(runs_and_mean(r#"{"rows": []}"#), None);
    }

    #[test]
    fn either_figure_can_miss_the_target() {
        let verdict = |own: Round| against(&[own], &[[100.0, 200.0]], 1.2)[3].clone();
        assert_eq!([[119.0, 239.0], [121.0, 200.0], [100.0, 241.0]].map(verdict), ["yes", "no", "no"]);
    }
}
