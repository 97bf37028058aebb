//! Measures tallyprof beside its peers, and prints the results as Markdown.

#![forbid(unsafe_code)]

mod access_tables;
mod browse;
mod cargo;
mod emulation;
mod files;
mod fleet;
mod job_list;
mod jobs;
mod live_blocks;
mod machine;
mod memory;
mod pages;
mod per_run;
mod phases;
mod quartiles;
mod report;
mod runner;
mod sleepers;
mod timing;
mod traces;
mod verdicts;
mod workloads;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;

use crate::job_list::JOBS;
use crate::jobs::{Job, Measure};
use crate::runner::{Failure, Runner};

/// Measures tallyprof beside its peers, and prints the results as Markdown.
///
/// The exit status is 1 if a command fails or changes its program's output. A missed target or a peer
/// that is not installed shows only in the tables.
#[derive(Parser)]
struct Options {
    /// Measure this binary instead of building one
    #[arg(long, value_name = "PATH")]
    tallyprof: Option<PathBuf>,
    /// How many times to run each timed command
    #[arg(long, value_name = "N", default_value = "11")]
    rounds: NonZeroUsize,
    /// Run only the jobs whose name contains NAME; may be repeated
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Stop after compiling
    #[arg(long)]
    build_only: bool,
    /// How the job `merge-fleet` has its files recorded
    #[arg(long, hide = true)]
    record_series: Option<usize>,
}

fn main() -> ExitCode {
    if let Err(error) = run(&Options::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(options: &Options) -> Result<()> {
    if let Some(series) = options.record_series {
        return fleet::record_series(series);
    }
    let jobs = select_jobs(&options.only)?;
    let tallyprof = match &options.tallyprof {
        Some(path) => path.canonicalize().with_context(|| format!("cannot find {}", path.display()))?,
        None => cargo::build_tallyprof()?,
    };
    let folder = cargo::target_folder()?.join("bench");
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for job in &jobs {
        job.builds().try_for_each(|build| job.program.compile(build, &folder, &tallyprof))?;
    }
    if options.build_only {
        eprintln!("The workloads are in {}", folder.display());
        return Ok(());
    }

    println!("{}", machine::describe());
    let runner = Runner { tallyprof, folder };
    let mut failures = 0;
    for job in jobs {
        failures += run_job(job, &runner, options.rounds).with_context(|| format!("in job {}", job.name))?;
    }
    ensure!(failures == 0, "{failures} of the commands failed");
    Ok(())
}

fn select_jobs(filters: &[String]) -> Result<Vec<&'static Job>> {
    let matches = |job: &Job, filter: &String| job.name.contains(filter);
    if let Some(stray) = filters.iter().find(|filter| !JOBS.iter().any(|job| matches(job, filter))) {
        let names: Vec<_> = JOBS.iter().map(|job| job.name).collect();
        bail!("no job's name contains `{stray}`; the jobs are {}", names.join(", "));
    }
    let is_wanted = |job: &&Job| filters.is_empty() || filters.iter().any(|filter| matches(job, filter));
    Ok(JOBS.iter().filter(is_wanted).collect())
}

/// Prints the job's table, and returns how many of its contenders failed.
fn run_job(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<usize> {
    eprintln!("Measuring {}", job.name);
    match &job.measure {
        Measure::Time(target) | Measure::TimeToOutput(target) => {
            let timings = timing::measure(job, runner, rounds)?;
            println!("{}", report::time_section(job, target, &timings));
            Ok(explain_failures(job, &timings.contenders))
        }
        Measure::PerRun { times_peer } => {
            let outcomes = per_run::measure(job, runner, rounds)?;
            println!("{}", per_run::section(job, *times_peer, rounds, &outcomes));
            Ok(explain_failures(job, &outcomes))
        }
        Measure::PeakMemory { longer_arguments } => {
            let peaks = memory::measure(job, longer_arguments, runner)?;
            println!("{}", report::memory_section(job, longer_arguments, &peaks));
            Ok(explain_failures(job, &peaks))
        }
        Measure::AgainstPeer => {
            let timings = timing::measure(job, runner, rounds)?;
            println!("{}", emulation::section(job, &timings));
            Ok(explain_failures(job, &timings.contenders))
        }
        Measure::Custom(section) => {
            println!("{}", section(job, runner, rounds)?);
            Ok(0)
        }
    }
}

fn explain_failures<T>(job: &Job, outcomes: &[Result<T, Failure>]) -> usize {
    let mut failures = 0;
    for (contender, outcome) in job.contenders.iter().zip(outcomes) {
        if let Err(Failure::Broken(reason)) = outcome {
            eprintln!("{}: {} failed: {reason:#}", job.name, contender.label);
            failures += 1;
        }
    }
    failures
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_add_up_and_match_parts_of_names() {
        let jobs = select_jobs(&["startup".into(), "calls-".into()]).unwrap();
        let names: Vec<_> = jobs.iter().map(|job| job.name).collect();
        assert_eq!(names, ["calls-lua", "calls-sqlite", "startup"]);
        assert_eq!(select_jobs(&[]).unwrap().len(), JOBS.len());
    }
}
