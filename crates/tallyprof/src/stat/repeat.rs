//! Runs the program until the goal is met, or something ends the series.

use std::fs;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::time::Instant;

use anyhow::{Result, ensure};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use tallyprof_record::stat::{Measurement, Meter, Series};

use super::goal::{Goal, Next};
use super::progress::Progress;
use crate::record::{self, InputFile};

const DRAINED_PIPE: &str =
    "standard input is a pipe that ran dry, so later runs did not get the same input; give it as < FILE";

pub struct Repetition {
    pub series: Series,
    meter: Meter,
    input: Option<InputFile>,
    /// `None` unless standard input is a pipe. Else whether data has been seen waiting in it.
    pipe_had_data: Option<bool>,
    first_failure: Option<u8>,
}

impl Repetition {
    pub fn new(meter: Meter) -> Repetition {
        let is_pipe = fs::metadata("/dev/stdin").is_ok_and(|input| input.file_type().is_fifo());
        Repetition {
            series: meter.series(),
            meter,
            input: InputFile::of_stdin(),
            pipe_had_data: is_pipe.then_some(false),
            first_failure: None,
        }
    }

    /// Returns the exit status. After an error too, the series has the runs that finished.
    pub fn run(&mut self, warmup: u64, goal: &Goal) -> Result<u8> {
        if !(self.warm_up(warmup)? && self.measure(goal)?) {
            self.first_failure = self.first_failure.or(self.interruption());
        }
        Ok(self.first_failure.unwrap_or(0))
    }

    /// Returns false if it was interrupted.
    fn warm_up(&mut self, runs: u64) -> Result<bool> {
        let mut progress = Progress::new("Warming up");
        for done in 0..runs {
            progress.show(done, runs);
            let Some(run) = self.run_once()? else { return Ok(false) };
            self.series.add_warmup(&run);
        }
        Ok(true)
    }

    /// Returns false if an interruption cost it a run.
    fn measure(&mut self, goal: &Goal) -> Result<bool> {
        let (mut progress, began) = (Progress::new("Measuring"), Instant::now());
        let mut done = 0;
        loop {
            match goal.next(done, &self.series.wall_ns(), began.elapsed()) {
                Next::Continue(expected) => progress.show(done, expected),
                Next::Stop => return Ok(true),
                Next::GiveUp(warning) => {
                    self.series.warn(warning);
                    return Ok(true);
                }
            }
            let is_added = self.run_once()?.is_some_and(|run| self.series.add(run));
            if !is_added {
                self.series.warn(format!("interrupted at run {}, which is left out", done + 1));
                return Ok(false);
            }
            done += 1;
        }
    }

    /// `None` if an interruption came before the program could start.
    fn run_once(&mut self) -> Result<Option<Measurement>> {
        if self.interruption().is_some() {
            return Ok(None);
        }
        self.rewind()?;
        let prepared = self.meter.prepare()?;
        if self.interruption().is_some() {
            return Ok(None);
        }
        ensure!(
            prepared.success(),
            "the --prepare command failed ({prepared}); if that is expected, end it with `|| true`"
        );
        self.rewind()?;
        self.watch_pipe();
        let run = self.meter.run()?;
        self.first_failure = self.first_failure.or(record::failure(run.status));
        Ok(Some(run))
    }

    fn interruption(&mut self) -> Option<u8> {
        self.meter.interruption().map(|signal| record::KILLED + signal as u8)
    }

    fn rewind(&mut self) -> io::Result<()> {
        self.input.iter_mut().try_for_each(InputFile::rewind)
    }

    /// A pipe cannot be rewound. One that is empty or unread, as under many CI systems, does no harm.
    fn watch_pipe(&mut self) {
        let Some(had_data) = &mut self.pipe_had_data else { return };
        let stdin = io::stdin();
        let mut pipe = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
        let _ = poll(&mut pipe, PollTimeout::ZERO);
        if pipe[0].revents().is_some_and(|events| events.contains(PollFlags::POLLIN)) {
            *had_data = true;
        } else if *had_data {
            self.series.warn(DRAINED_PIPE.to_owned());
        }
    }
}
