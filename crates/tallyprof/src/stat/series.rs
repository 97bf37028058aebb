//! Takes runs until the goal is met.

use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use tallyprof_launch::{Round, Run, Series};
use tallyprof_record::stat::{Measurement, Measurements};

use super::goal::{Goal, Next};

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

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// A bar that is drawn only between runs, so that it takes nothing from them.
/// Hidden unless stderr is a terminal. It clears itself when dropped.
struct Progress {
    bar: ProgressBar,
    drawn: Option<Instant>,
}

impl Progress {
    fn new(noun: &'static str) -> Progress {
        let style =
            ProgressStyle::with_template("{prefix} {wide_bar} {msg:24}").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_prefix(noun);
        Progress { bar: bar.with_finish(ProgressFinish::AndClear), drawn: None }
    }

    /// A single run has no progress to show.
    fn show(&mut self, done: u64, expected: u64) {
        if expected < 2 || self.bar.is_hidden() || self.drawn.is_some_and(|at| at.elapsed() < REDRAW_INTERVAL)
        {
            return;
        }
        self.drawn = Some(Instant::now());
        let mut message = format!("{}/{expected}", done + 1);
        let left = self.bar.elapsed().as_secs_f64() * (expected - done) as f64 / done as f64;
        if let Ok(left) = Duration::try_from_secs_f64(left) {
            message += &format!(", {:#} left", HumanDuration(left));
        }
        self.bar.update(|state| {
            state.set_len(expected);
            state.set_pos(done);
        });
        self.bar.set_message(message);
    }
}
