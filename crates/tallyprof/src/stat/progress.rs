//! The progress bar. It is drawn only between runs, so that it takes nothing from them.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// Hidden unless stderr is a terminal. It clears itself when dropped.
pub struct Progress {
    bar: ProgressBar,
    drawn: Option<Instant>,
}

impl Progress {
    pub fn new(noun: &'static str) -> Progress {
        let style =
            ProgressStyle::with_template("{prefix} {wide_bar} {msg:24}").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_prefix(noun);
        Progress { bar: bar.with_finish(ProgressFinish::AndClear), drawn: None }
    }

    /// A single run has no progress to show.
    pub fn show(&mut self, done: u64, expected: u64) {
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
