//! Repeats one command, or several in turn, with the same start for every run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::process::ExitStatus;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::error::{Error, failed_to};
use crate::launcher::Launcher;
use crate::program::Program;
use crate::supervisor::Supervisor;

/// One run of a command.
#[derive(Debug)]
pub struct Run<T> {
    /// What was measured, however it ended.
    pub output: T,
    /// How it ended.
    pub status: ExitStatus,
}

/// Measures one command, any number of times.
pub trait Runner<T> {
    /// Runs the command to its end, and stores `warnings` with the run. A program that starts and then
    /// fails is no error.
    fn run(&mut self, supervisor: &mut Supervisor, warnings: &[&'static str]) -> Result<Run<T>, Error>;
}

/// One run of each command.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    /// Whether it only fills the caches.
    pub is_warmup: bool,
    /// How many of its kind are done.
    pub done: u64,
    /// How many of its kind are expected in all.
    pub expected: u64,
}

/// Decides how many rounds there are, and takes their runs.
pub trait Series<T> {
    /// Why it ends the loop.
    type Error: From<Error>;

    /// How many rounds it expects after the warm-up, of which `done` are done. No more ends the loop.
    fn expected(&mut self, done: u64) -> u64;

    /// The round is about to begin.
    fn announce(&mut self, round: Round);

    /// Whether it wants a run that a signal has cut short. That is then not taken for a warm-up.
    fn keeps_interrupted(&self, round: Round) -> bool;

    /// Takes a run of the command with this index.
    fn add(&mut self, round: Round, command: usize, run: Run<T>) -> Result<(), Self::Error>;
}

/// A signal, such as Ctrl-C's, that has cost a series a round.
#[derive(Clone, Copy, Debug)]
pub struct Interruption {
    /// Its number.
    pub signal: i32,
    /// The first that is missing.
    pub round: Round,
    /// Whether it came during that round, and not before.
    pub had_begun: bool,
}

/// The loop of `record`, `stat` and `compare`.
pub struct RunLoop {
    supervisor: Supervisor,
    input: StandardInput,
    preparation: Option<Launcher>,
    warmups: u64,
    first_failure: Option<ExitStatus>,
}

impl RunLoop {
    /// `prepare` is a shell command to run, unmeasured, before every run. This makes the [`Supervisor`],
    /// so make the runners first.
    pub fn new(warmups: u64, prepare: Option<&OsStr>) -> Result<RunLoop, Error> {
        let in_shell = |script: &OsStr| {
            Launcher::new(Program::find(&["/bin/sh".into(), "-c".into(), script.into()])?, None)
        };
        let preparation = prepare.map(in_shell).transpose()?;
        let (supervisor, input) = (Supervisor::new()?, StandardInput::as_inherited());
        Ok(RunLoop { supervisor, input, preparation, warmups, first_failure: None })
    }

    /// Among all runs so far, warm-ups included.
    pub fn first_failure(&self) -> Option<ExitStatus> {
        self.first_failure
    }

    /// Goes on until `series` has enough. After an error too, that has the runs that finished.
    pub fn run<T, S: Series<T>>(
        &mut self,
        runners: &mut [Box<dyn Runner<T>>],
        series: &mut S,
    ) -> Result<Option<Interruption>, S::Error> {
        for index in 0.. {
            let round = match u64::checked_sub(index, self.warmups) {
                Some(done) => Round { is_warmup: false, done, expected: series.expected(done) },
                None => Round { is_warmup: true, done: index, expected: self.warmups },
            };
            if round.done >= round.expected {
                break;
            }
            if let Some(signal) = self.supervisor.interruption() {
                return Ok(Some(Interruption { signal, round, had_begun: false }));
            }
            series.announce(round);
            // The order is reversed each time, so that no command gains from a steady drift or from going second.
            for turn in 0..runners.len() {
                let command = if index.is_multiple_of(2) { turn } else { runners.len() - 1 - turn };
                match (self.run_once(&mut *runners[command])?, self.supervisor.interruption()) {
                    (Some(run), None) => series.add(round, command, run)?,
                    (Some(run), Some(_)) if series.keeps_interrupted(round) => {
                        series.add(Round { is_warmup: false, ..round }, command, run)?;
                    }
                    (_, signal) => {
                        return Ok(signal.map(|signal| Interruption { signal, round, had_begun: true }));
                    }
                }
            }
        }
        Ok(None)
    }

    /// `None` if an interruption came before the program could start.
    fn run_once<T>(&mut self, runner: &mut dyn Runner<T>) -> Result<Option<Run<T>>, Error> {
        if let Some(preparation) = &mut self.preparation {
            self.input.rewind()?;
            let status = self.supervisor.run(preparation)?;
            if !status.success() && self.supervisor.interruption().is_none() {
                return Err(Error::Preparation(status));
            }
        }
        if self.supervisor.interruption().is_some() {
            return Ok(None);
        }
        self.input.rewind()?;
        let warning = self.input.has_run_dry().then_some(DRAINED_PIPE);
        let run = runner.run(&mut self.supervisor, warning.as_slice())?;
        self.first_failure = self.first_failure.or((!run.status.success()).then_some(run.status));
        Ok(Some(run))
    }
}

const DRAINED_PIPE: &str =
    "standard input is a pipe that ran dry, so later runs did not get the same input; give it as < FILE";

/// Gives every run the same standard input, or notices that it cannot.
enum StandardInput {
    File { file: File, start: u64 },
    Pipe { pipe: File, had_data: bool },
    Other,
}

impl StandardInput {
    fn as_inherited() -> StandardInput {
        let examine = || -> io::Result<StandardInput> {
            let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            Ok(match file.metadata()?.file_type() {
                kind if kind.is_file() => StandardInput::File { start: file.stream_position()?, file },
                kind if kind.is_fifo() => StandardInput::Pipe { pipe: file, had_data: false },
                _ => StandardInput::Other,
            })
        };
        examine().unwrap_or(StandardInput::Other)
    }

    /// Puts a file back where it was at first.
    fn rewind(&mut self) -> Result<(), Error> {
        let StandardInput::File { file, start } = self else { return Ok(()) };
        file.seek(SeekFrom::Start(*start)).map(drop).map_err(failed_to("rewind standard input"))
    }

    /// Ask before each run. A pipe that is empty or unread, as under many CI systems, does no harm.
    fn has_run_dry(&mut self) -> bool {
        let StandardInput::Pipe { pipe, had_data } = self else { return false };
        let mut pipe = [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)];
        let _ = poll(&mut pipe, PollTimeout::ZERO);
        let has_data = pipe[0].revents().is_some_and(|events| events.contains(PollFlags::POLLIN));
        *had_data |= has_data;
        *had_data && !has_data
    }
}
