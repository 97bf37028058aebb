//! `record` for a program that goes on: attaching to it, leaving it, and a profile for each period.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use tallyprof_record::{Attachment, Period, Recorder, Schedule};

use super::period_files::PeriodFiles;
use super::{Arguments, print_summary};
use crate::job::{self, Rank};
use crate::saving::Output;
use crate::values::duration;
use crate::{run_status, terminal};

/// The kernel accounts a running process's time no finer.
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
#[command(next_help_heading = "For a program that goes on")]
#[group(conflicts_with_all = ["runs", "warmup", "emulate"])]
pub struct ServiceArguments {
    /// Sample this running process, with its threads and descendants, until it ends or Ctrl-C is typed
    #[arg(short, long, conflicts_with = "command", value_hint = clap::ValueHint::Other, value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pid: Option<u32>,

    /// End the recording after this time, such as 30s, and leave the program running
    #[arg(long, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,

    /// Write a profile for each period of this length, with its time and number added to FILE's name
    #[arg(long, value_name = "TIME", value_parser = period)]
    every: Option<Duration>,
}

fn period(text: &str) -> Result<Duration> {
    let period = duration(text)?;
    ensure!(period >= SHORTEST_PERIOD, "give a period of at least 10ms, such as 60s");
    Ok(period)
}

impl ServiceArguments {
    pub fn is_wanted(&self) -> bool {
        self.pid.is_some() || self.duration.is_some() || self.every.is_some()
    }

    pub fn has_periods(&self) -> bool {
        self.every.is_some()
    }

    fn schedule(&self) -> Schedule {
        let mut schedule = Schedule::default();
        (schedule.duration, schedule.every) = (self.duration, self.every);
        schedule
    }
}

/// Returns the exit status.
pub fn record(arguments: &Arguments, output: &Path, rank: Option<&Rank>) -> Result<u8> {
    if arguments.service.has_periods() {
        let mut files = PeriodFiles::check(output, rank)?;
        let (last, ending) = follow(arguments, rank, |period| files.write(period))?;
        let saved = files.finish(last);
        rank.filter(|_| saved.is_ok()).iter().for_each(|rank| rank.print_summary(&arguments.output));
        return saved.and(ending.status());
    }
    let destination = Output::open(output)?;
    let (Period { mut profile, .. }, ending) = follow(arguments, rank, drop)?;
    rank.iter().try_for_each(|rank| rank.enlist(&mut profile, 0))?;
    let saved = destination.save(&profile);
    saved.map(|written| print_summary(profile, arguments, &written, rank)).and(ending.status())
}

enum Ending {
    Status(u8),
    /// A launcher takes the recorder's end for the rank's, and would end the job.
    AwaitedBy(Box<Recorder>),
}

impl Ending {
    fn status(self) -> Result<u8> {
        match self {
            Ending::Status(status) => Ok(status),
            Ending::AwaitedBy(mut recorder) => {
                Ok(recorder.await_program()?.and_then(run_status::failure).unwrap_or(0))
            }
        }
    }
}

/// Returns the last period.
fn follow(
    arguments: &Arguments,
    rank: Option<&Rank>,
    deliver: impl FnMut(Period) + Send,
) -> Result<(Period, Ending)> {
    let (schedule, options) = (arguments.service.schedule(), arguments.recording.options()?);
    let say = |note: String| {
        if rank.is_none_or(|rank| rank.number == 0) {
            terminal::print_note(note);
        }
    };
    if let Some(pid) = arguments.service.pid {
        let attachment = Attachment::new(pid, options)?;
        let announce =
            || say(format!("sampling process {pid}; Ctrl-C ends the recording, and not the process"));
        return Ok((attachment.record(schedule, announce, deliver)?, Ending::Status(0)));
    }
    let mut recorder = Recorder::new(&arguments.command, options)?;
    let outcome = recorder.record(schedule, deliver)?;
    if outcome.status.is_none() {
        say(format!("the recording has ended, and the program runs on as process {}", outcome.pid));
        if job::is_launched() {
            return Ok((outcome.period, Ending::AwaitedBy(Box::new(recorder))));
        }
    }
    Ok((outcome.period, Ending::Status(outcome.status.and_then(run_status::failure).unwrap_or(0))))
}
