//! Whether `tallyprof compare` can be trusted: it is given changes whose size is known.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::jobs::{Job, Measure};
use crate::quartiles::Quartiles;
use crate::report;
use crate::runner::Runner;
use crate::workloads::{Build, Program};

pub const JOB: Job = Job {
    name: "verdicts",
    title: "False alarms and detection",
    program: Program::Standalone("stages"),
    arguments: &["750"],
    contenders: &[],
    measure: Measure::Custom(measure),
};

/// The function that the workload's last argument gives more work.
const CHANGED: &str = "encode";
/// In percent. They are tried until one is not found reliably.
const EXTRA_WORK: [u32; 4] = [50, 35, 25, 15];
const REGRESSION: i32 = 3;

/// What one comparison said.
#[derive(Debug, PartialEq)]
struct Outcome {
    fails: bool,
    /// The changed function is `worse`, and the first of the functions.
    is_found: bool,
    /// Some other function is `worse` or `better`.
    blames_another: bool,
    change: f64,
    /// The changed function's share of the old command's time.
    share: f64,
}

/// The comparisons for one amount of extra work.
struct Series {
    extra: u32,
    outcomes: Vec<Outcome>,
}

impl Series {
    fn count(&self, holds: fn(&Outcome) -> bool) -> usize {
        self.outcomes.iter().filter(|outcome| holds(outcome)).count()
    }

    fn is_reliable(&self) -> bool {
        match self.extra {
            0 => 20 * self.count(|outcome| outcome.fails) <= self.outcomes.len(),
            _ => 10 * self.count(|outcome| outcome.is_found) >= 9 * self.outcomes.len(),
        }
    }

    fn median(&self, figure: fn(&Outcome) -> f64) -> f64 {
        Quartiles::of(self.outcomes.iter().map(figure)).median
    }
}

/// False alarms are meant to be rare, so the unchanged program gets twice the rounds.
fn measure(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let series = |extra, rounds| -> Result<Series> {
        eprintln!("  {extra}% more work");
        let outcomes = (0..rounds).map(|_| compare(job, runner, extra)).collect::<Result<_>>()?;
        Ok(Series { extra, outcomes })
    };
    let mut all = vec![series(0, 2 * rounds.get())?];
    for extra in EXTRA_WORK {
        if !all.push_mut(series(extra, rounds.get())?).is_reliable() {
            break;
        }
    }
    Ok(section(job, &all))
}

fn compare(job: &Job, runner: &Runner, extra: u32) -> Result<Outcome> {
    let program = job.program.executable(Build::PLAIN, ".".as_ref());
    let command = |extra| format!("{} {} {extra}", program.display(), job.arguments.join(" "));
    let mut compare = runner.command(&runner.folder, "compare --fail-above 5% --format json");
    let output = compare.args([command(0), command(extra)]).output().context("cannot run tallyprof")?;
    let fails = output.status.code() == Some(REGRESSION);
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(fails || output.status.success(), "{}\n{complaint}", output.status);
    read(&serde_json::from_slice(&output.stdout)?, fails)
        .with_context(|| format!("the report lacks {CHANGED}"))
}

fn read(report: &Value, fails: bool) -> Option<Outcome> {
    let times: Vec<_> = report["rows"].as_array()?.iter().filter(|row| row["metric"] == "self_ns").collect();
    let changed = times.iter().find(|row| row["name"] == CHANGED)?;
    let is_blamed = |row: &&Value| row["verdict"] == "worse" || row["verdict"] == "better";
    let old_ns = |row: &&Value| row["old"]["mean"].as_f64();
    Some(Outcome {
        fails,
        is_found: times[0]["name"] == CHANGED && changed["verdict"] == "worse",
        blames_another: times.iter().any(|row| row["name"] != CHANGED && is_blamed(row)),
        change: changed["change"].as_f64()?,
        share: old_ns(changed)? / times.iter().filter_map(old_ns).sum::<f64>(),
    })
}

fn section(job: &Job, all: &[Series]) -> String {
    let row = |series: &Series| {
        let times = |holds| format!("{} of {}", series.count(holds), series.outcomes.len());
        let target = match series.extra {
            0 => Some("exit 3 at most 1 in 20"),
            extra => (extra == EXTRA_WORK[0]).then_some("found 9 in 10"),
        };
        let mut cells = vec![
            format!("{}%", series.extra),
            format!("{:+.1}%", 100.0 * series.median(|outcome| outcome.change)),
            times(|outcome| outcome.is_found),
            times(|outcome| outcome.fails),
            times(|outcome| outcome.blames_another),
        ];
        cells.extend(
            target.into_iter().flat_map(|it| [it.to_owned(), report::yes_or_no(series.is_reliable())]),
        );
        cells
    };
    let smallest = all.iter().rfind(|series| series.extra > 0 && series.is_reliable());
    let method = format!(
        "`tallyprof compare --fail-above 5%` on `stages {}`, with more work in `{CHANGED}`, which takes {:.0}% of \
         the time. Found means `worse` and first among the functions. Smallest change found 9 times in 10: {}.",
        job.arguments.join(" "),
        100.0 * all[0].median(|outcome| outcome.share),
        smallest.map_or("none".to_owned(), |series| format!("{}%", series.extra)),
    );
    let header = ["More work", "Median change", "Found", "Exit 3", "Another blamed", "Target", "Met"];
    report::section(job, &method, &header, &all.iter().map(row).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_function_that_is_worse_but_not_first_is_not_found() {
        let row = |name, old| json!({"name": name, "metric": "self_ns", "verdict": "worse", "change": 0.5, "old": {"mean": old}});
        let outcome = |rows| read(&json!({ "rows": rows }), true).unwrap();
        let second = Outcome { fails: true, is_found: false, blames_another: true, change: 0.5, share: 0.2 };
        assert_eq!(outcome(vec![row("sort", 80), row(CHANGED, 20)]), second);
        assert!(outcome(vec![row(CHANGED, 20), row("sort", 80)]).is_found);
    }
}
