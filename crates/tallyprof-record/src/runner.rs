//! What a series of runs asks of whatever records them.

use crate::{Error, Recorder, Run};

/// Records one command, any number of times.
pub trait Runner {
    /// Runs the command to its end.
    ///
    /// # Errors
    /// If it cannot be started. A program that starts and then fails is no error.
    fn run(&mut self) -> Result<Run, Error>;

    /// Stores a doubt with the next run.
    fn warn(&mut self, text: &str);

    /// The number of the signal, such as Ctrl-C's, that has asked for recording to stop.
    fn interruption(&mut self) -> Option<i32>;
}

impl Runner for Recorder {
    fn run(&mut self) -> Result<Run, Error> {
        Recorder::run(self)
    }

    fn warn(&mut self, text: &str) {
        Recorder::warn(self, text);
    }

    fn interruption(&mut self) -> Option<i32> {
        Recorder::interruption(self)
    }
}
