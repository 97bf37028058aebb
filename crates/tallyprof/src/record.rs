//! `tallyprof record`.

mod period_files;
mod service;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tallyprof_profile::Profile;
use tallyprof_record::{Emulator, Recorder, Runner};

use self::service::ServiceArguments;
use crate::inputs::DEFAULT_FILE;
use crate::job::{JobArguments, Rank};
use crate::recording::RecordingArguments;
use crate::saving::Output;
use crate::standard_input::{DRAINED_PIPE, StandardInput};
use crate::{output_name, run_status, terminal};

const EXAMPLES: &str = "\
Time is sampled in any program. Calls are counted too, exactly, with --calls or in code built with -pg.

Examples:
  tallyprof record -- ./program input.txt
  tallyprof record --calls -- ./program
  tallyprof record -r 10 --warmup 1 -o before.tally -- ./program
  tallyprof record -p 1234 --duration 30s
  tallyprof record --every 60s -o profiles/api.tally -- ./server
  mpirun -n 4 tallyprof record -o job/%r.tally -- ./program";

/// Run a program and write its profile
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Where to write the profile, with %r for the rank, %h the host, %p the process; a file that is there is kept as FILE.old
    #[arg(short, long, value_name = "FILE", default_value = DEFAULT_FILE)]
    output: PathBuf,

    /// Record this many runs, so that every figure has a spread
    #[arg(short, long, value_name = "RUNS", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,

    /// Run the program this many times first, and leave those runs out
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: u64,

    /// Count every fetch, read and write, and no time: runs a program of any CPU under qemu-user
    #[arg(long, conflicts_with_all = ["calls", "calls_in", "frequency", "sampler"])]
    emulate: bool,

    #[command(flatten)]
    recording: RecordingArguments,

    /// The program and its arguments
    #[arg(value_name = "COMMAND", required_unless_present = "pid", trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    service: ServiceArguments,

    #[command(flatten)]
    job: JobArguments,
}

pub fn run(arguments: &Arguments) -> ExitCode {
    run_status::exit_code(record(arguments))
}

fn record(arguments: &Arguments) -> Result<u8> {
    let rank = arguments.job.rank()?;
    let number = rank.as_ref().map(|rank| rank.number);
    let output = output_name::prepare(&arguments.output, number, arguments.service.has_periods())?;
    if arguments.service.is_wanted() {
        return service::record(arguments, &output, rank.as_ref());
    }
    // First, since it may wait for a pipe's reader, and the recorder blocks signals.
    let destination = Output::open(&output)?;
    let mut recorder: Box<dyn Runner> = match arguments.emulate {
        true => Box::new(Emulator::new(&arguments.command, arguments.recording.options()?)?),
        false => Box::new(Recorder::new(&arguments.command, arguments.recording.options()?)?),
    };
    let mut series = Series { rank, ..Series::default() };
    let outcome = series.record(&mut *recorder, arguments);
    if series.kept > 0 {
        let written = destination.save(&series.profile)?;
        print_summary(series.profile, arguments, &written, series.rank.as_ref());
    }
    outcome.map(|()| series.first_failure.unwrap_or(0))
}

fn print_summary(profile: Profile, arguments: &Arguments, output: &Path, rank: Option<&Rank>) {
    if let Some(rank) = rank {
        return rank.print_summary(&arguments.output);
    }
    let figures = profile.into_figures();
    terminal::print_brief(&figures, output);
    terminal::print_warnings(figures.warnings());
}

#[derive(Default)]
struct Series {
    profile: Profile,
    rank: Option<Rank>,
    kept: u64,
    first_failure: Option<u8>,
}

impl Series {
    fn record(&mut self, recorder: &mut dyn Runner, arguments: &Arguments) -> Result<()> {
        let (warmup, all) = (arguments.warmup, arguments.warmup.saturating_add(arguments.runs));
        let mut input = StandardInput::as_inherited();
        for index in 0..all {
            let name = match index.checked_sub(warmup) {
                Some(kept) => format!("run {} of {}", kept + 1, arguments.runs),
                None => format!("warm-up run {} of {warmup}", index + 1),
            };
            if let Some(signal) = recorder.interruption() {
                terminal::print_note(format_args!("interrupted before {name}"));
                self.first_failure.get_or_insert(run_status::of_signal(signal));
                break;
            }
            if all > 1 && io::stderr().is_terminal() {
                terminal::print_note(&name);
            }
            input.rewind()?;
            if input.has_run_dry() {
                recorder.warn(DRAINED_PIPE);
            }
            let mut run = recorder.run()?;
            self.first_failure = self.first_failure.or(run_status::failure(run.status));
            if recorder.interruption().is_some() && self.kept > 0 {
                terminal::print_note(format_args!("{name} was interrupted, and is left out"));
                break;
            }
            // An interrupted warm-up is all that there will be.
            if index >= warmup || recorder.interruption().is_some() {
                self.rank.iter().try_for_each(|rank| rank.enlist(&mut run.profile, self.kept))?;
                self.profile.merge(&run.profile)?;
                self.kept += 1;
            } else if !run.status.success() {
                terminal::print_warning(format_args!("{name} failed ({})", run.status));
            }
        }
        Ok(())
    }
}
