//! Merging 10,000 different recordings.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::jobs::{Job, Measure};
use crate::quartiles::Quartiles;
use crate::runner::{Runner, output};
use crate::timing::interleaved;
use crate::workloads::{Program, SQLITE};
use crate::{memory, report};

pub const JOB: Job = Job {
    name: "merge-fleet",
    title: "10,000 recordings of SQLite",
    program: Program::Compiled(&SQLITE),
    arguments: &[],
    contenders: &[],
    measure: Measure::Custom(section),
};

const SERIES: usize = 10;
const FILES: usize = 10_000;
/// How many files, and whether on one core only.
const TRIALS: [(usize, bool); 5] =
    [(1250, false), (2500, false), (5000, false), (FILES, false), (FILES, true)];
const MOST_BYTES: u64 = 200_000_000;
/// Of the time per file, with the most files against the fewest.
const MOST_GROWTH: f64 = 1.25;
/// Against the union of the stacks as text.
const MOST_SIZE: f64 = 1.0;

fn name(file: usize) -> String {
    format!("{file}.tally")
}

/// Records every tenth file, in a process of its own: a recorder takes over its process's signals. The
/// library is used since it reads SQLite's symbols once, which is most of the cost of so short a run.
#[cfg(can_record)]
pub fn record_series(series: usize) -> Result<()> {
    use tallyprof_launch::{Runner, Supervisor};

    let frequency = std::num::NonZeroU32::new(20_000);
    let options = tallyprof_record::Options { frequency, calls: series == 0, ..Default::default() };
    let command = ["../sqlite".into(), (2000 + 500 * series).to_string().into()];
    let mut recorder = tallyprof_record::Recorder::new(&command, options)?;
    let mut supervisor = Supervisor::new()?;
    for file in (series..FILES).step_by(SERIES) {
        let run = recorder.run(&mut supervisor, &[])?;
        ensure!(run.status.success() && supervisor.interruption().is_none(), "SQLite ended early");
        fs::write(name(file), run.output.to_bytes())?;
    }
    Ok(())
}

#[cfg(not(can_record))]
pub fn record_series(_: usize) -> Result<()> {
    anyhow::bail!("this machine cannot record")
}

/// A series that an earlier benchmark finished is kept.
fn record(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for series in (0..SERIES).filter(|series| !folder.join(name(FILES - SERIES + series)).exists()) {
        eprintln!("Recording series {} of {SERIES} into {}", series + 1, folder.display());
        let mut recorder = Command::new(std::env::current_exe()?);
        recorder.args(["--record-series", &series.to_string()]).current_dir(folder).stdout(Stdio::null());
        ensure!(recorder.status()?.success(), "recording failed");
    }
    Ok(())
}

/// The seconds and the peak memory.
fn merge(runner: &Runner, folder: &Path, (files, on_one_core): (usize, bool)) -> Result<(f64, u64)> {
    let mut command = Command::new(if on_one_core { "taskset".as_ref() } else { runner.tallyprof.as_path() });
    if on_one_core {
        command.args(["-c", "0"]).arg(&runner.tallyprof);
    }
    command.args(["merge", "-o", &format!("../fleet-{files}.tally")]).args((0..files).map(name));
    let (start, mut peak) = (Instant::now(), None);
    let status = memory::watch(&mut command.current_dir(folder).stderr(Stdio::null()).spawn()?, &mut peak)?;
    ensure!(status.success(), "merging the files of {} failed", folder.display());
    Ok((start.elapsed().as_secs_f64(), peak.context("its memory could not be read")?))
}

/// The distinct stacks of a merged file, their bytes as folded text, and the file's own.
fn sizes(runner: &Runner, files: usize) -> Result<[usize; 3]> {
    let merged = runner.folder.join(format!("fleet-{files}.tally"));
    let folded = output(runner.command(&runner.folder, "export --to folded --inlines").arg(&merged))?;
    Ok([folded.lines().count(), folded.len(), fs::read(merged)?.len()])
}

fn section(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<String> {
    let folder = runner.folder.join("fleet");
    record(&folder)?;
    let mut results = TRIALS.map(|_| Vec::new());
    for place in interleaved(TRIALS.len(), rounds) {
        results[place].push(merge(runner, &folder, TRIALS[place])?);
    }
    let seconds = |place: usize| Quartiles::of(results[place].iter().map(|it| it.0)).median;
    let per_file = |place: usize| seconds(place) / TRIALS[place].0 as f64;
    let mut rows = Vec::new();
    for (place, (files, on_one_core)) in TRIALS.into_iter().enumerate() {
        let peak = results[place].iter().map(|it| it.1).max().unwrap_or(0);
        let inputs = (0..files).map(|file| Ok(fs::metadata(folder.join(name(file)))?.len()));
        let (inputs, [stacks, text, merged]) = (inputs.sum::<Result<u64>>()?, sizes(runner, files)?);
        let is_linear = on_one_core || per_file(place) <= MOST_GROWTH * per_file(0);
        let is_met = is_linear && peak < MOST_BYTES && merged as f64 <= MOST_SIZE * text as f64;
        let [inputs, peak, text, merged] =
            [inputs, peak, text as u64, merged as u64].map(|it| report::size(it as f64));
        rows.push(vec![
            format!("{files}{}", if on_one_core { ", one core" } else { "" }),
            inputs,
            format!("{:.2} s", seconds(place)),
            format!("{:.2} ms", per_file(place) * 1e3),
            peak,
            format!("{stacks}, {text}"),
            merged,
            report::yes_or_no(is_met),
        ]);
    }
    let method = format!(
        "`tallyprof merge`, from the page cache. Medians over interleaved rounds: {rounds}. Target: at most {MOST_GROWTH} times \
         the first row's time per file, under 200 MB, and a file no larger than the distinct stacks as folded text."
    );
    let header =
        ["Files", "Their size", "Time", "Per file", "Peak memory", "Distinct stacks", "Merged file", "Met"];
    Ok(report::section(job, &method, &header, &rows))
}
