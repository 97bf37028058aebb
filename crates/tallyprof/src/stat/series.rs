//! Takes runs until the goal is met.

use std::time::Instant;

use anyhow::Result;
use tallyprof_launch::{Round, Run, Series};
use tallyprof_record::stat::{Measurement, Measurements};

use super::goal::{Goal, Next};
use super::progress::Progress;

pub struct TimedRuns<'a> {
    goal: &'a Goal,
    measurements: &'a mut Measurements,
    progress: Progress,
    /// When the warm-up was over.
    began: Option<Instant>,
}

impl<'a> TimedRuns<'a> {
    pub fn new(goal: &'a Goal, measurements: &'a mut Measurements) -> Self {
        TimedRuns { goal, measurements, progress: Progress::new("Warming up"), began: None }
    }
}

impl Series<Measurement> for TimedRuns<'_> {
    type Error = anyhow::Error;

    fn expected(&mut self, done: u64) -> u64 {
        if done == 0 {
            self.progress = Progress::new("Measuring");
        }
        let elapsed = self.began.get_or_insert_with(Instant::now).elapsed();
        match self.goal.next(done, &self.measurements.wall_ns(), elapsed) {
            Next::Continue(expected) => return expected,
            Next::GiveUp(warning) => self.measurements.warn(warning),
            Next::Stop => {}
        }
        done
    }

    fn announce(&mut self, round: Round) {
        self.progress.show(round.done, round.expected);
    }

    fn keeps_interrupted(&self, round: Round) -> bool {
        !round.is_warmup && round.done == 0
    }

    fn add(&mut self, round: Round, _: usize, run: Run<Measurement>) -> Result<()> {
        match round.is_warmup {
            true => self.measurements.add_warmup(&run.output),
            false => self.measurements.add(run),
        }
        Ok(())
    }
}
