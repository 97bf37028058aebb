//! `record` for a program that goes on: attaching to it, leaving it, and a profile for each period.

use std::path::Path;

use anyhow::Result;
use tallyprof_launch::Supervisor;
use tallyprof_record::{Attachment, Period, Recorder, Schedule};

use super::arguments::Arguments;
use super::period_files::PeriodFiles;
use crate::job::{self, Rank};
use crate::saving::Output;
use crate::{run_status, terminal};

/// Returns the exit status.
pub fn record(arguments: &Arguments, output: &Path, rank: Option<&Rank>) -> Result<u8> {
    if arguments.service.every.is_some() {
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
    saved.map(|written| arguments.print_summary(profile, &written, rank)).and(ending.status())
}

enum Ending {
    Status(u8),
    /// A launcher takes the recorder's end for the rank's, and would end the job.
    AwaitedBy(Box<Recorder>, Supervisor),
}

impl Ending {
    fn status(self) -> Result<u8> {
        match self {
            Ending::Status(status) => Ok(status),
            Ending::AwaitedBy(recorder, mut supervisor) => {
                Ok(run_status::of_exit(recorder.await_program(&mut supervisor)?))
            }
        }
    }
}

/// Returns the last period.
fn follow(
    arguments: &Arguments,
    rank: Option<&Rank>,
    mut deliver: impl FnMut(Period) + Send,
) -> Result<(Period, Ending)> {
    let schedule = Schedule { duration: arguments.service.duration, every: arguments.service.every };
    let options = arguments.recording.options()?;
    let named = |mut period: Period| {
        arguments.recording.complete_names(&mut period.profile);
        period
    };
    let deliver = |period| deliver(named(period));
    let say = |note: String| {
        if rank.is_none_or(|rank| rank.number == 0) {
            terminal::print_note(note);
        }
    };
    if let Some(pid) = arguments.service.pid {
        let attachment = Attachment::new(pid, options)?;
        let announce =
            || say(format!("sampling process {pid}; Ctrl-C ends the recording, and not the process"));
        return Ok((named(attachment.record(schedule, announce, deliver)?), Ending::Status(0)));
    }
    let mut recorder = Recorder::new(&arguments.command, options)?;
    let mut supervisor = Supervisor::new()?;
    let outcome = recorder.record(&mut supervisor, schedule, &[], deliver)?;
    if outcome.status.is_none() {
        say(format!("the recording has ended, and the program runs on as process {}", outcome.pid));
        if job::is_launched() {
            return Ok((named(outcome.period), Ending::AwaitedBy(Box::new(recorder), supervisor)));
        }
    }
    Ok((named(outcome.period), Ending::Status(outcome.status.map_or(0, run_status::of_exit))))
}
