//! Runs the program until the goal is met, or something ends the series.

use std::time::Instant;

use anyhow::{Result, ensure};
use tallyprof_record::stat::{Measurement, Meter, Series};

use super::goal::{Goal, Next};
use super::progress::Progress;
use crate::run_status;
use crate::standard_input::{DRAINED_PIPE, StandardInput};

pub struct Repetition {
    pub series: Series,
    meter: Meter,
    input: StandardInput,
    first_failure: Option<u8>,
}

impl Repetition {
    pub fn new(meter: Meter) -> Repetition {
        Repetition {
            series: meter.series(),
            meter,
            input: StandardInput::as_inherited(),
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
        self.input.rewind()?;
        let prepared = self.meter.prepare()?;
        if self.interruption().is_some() {
            return Ok(None);
        }
        ensure!(
            prepared.success(),
            "the --prepare command failed ({prepared}); if that is expected, end it with `|| true`"
        );
        self.input.rewind()?;
        if self.input.has_run_dry() {
            self.series.warn(DRAINED_PIPE.to_owned());
        }
        let run = self.meter.run()?;
        self.first_failure = self.first_failure.or(run_status::failure(run.status));
        Ok(Some(run))
    }

    fn interruption(&mut self) -> Option<u8> {
        self.meter.interruption().map(run_status::of_signal)
    }
}
