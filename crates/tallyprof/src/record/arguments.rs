//! The options of `record`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use tallyprof_profile::Profile;
use tallyprof_report::{Options, Report};

use crate::inputs::DEFAULT_FILE;
use crate::job::{JobArguments, Rank};
use crate::recording::RecordingArguments;
use crate::repeating::RepeatingArguments;
use crate::terminal;
use crate::values::duration;

const EXAMPLES: &str = "\
Running and waiting are sampled in any program. Calls are counted too, exactly, with --calls or in code built with -pg.

Examples:
  tallyprof record -- ./program input.txt
  tallyprof record --calls -- ./program
  tallyprof record --heap -- ./program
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
    pub output: PathBuf,

    /// Record this many runs, so that every figure has a spread
    #[arg(short, long, value_name = "RUNS", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    pub runs: u64,

    #[command(flatten)]
    pub repeating: RepeatingArguments,

    #[command(flatten)]
    pub recording: RecordingArguments,

    /// The program and its arguments
    #[arg(value_name = "COMMAND", required_unless_present = "pid", trailing_var_arg = true)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    pub service: ServiceArguments,

    #[command(flatten)]
    pub job: JobArguments,
}

impl Arguments {
    /// Prints the run metrics and top functions of the profile, and the command that tells more.
    pub fn print_summary(&self, profile: Profile, written: &Path, rank: Option<&Rank>) {
        if let Some(rank) = rank {
            return rank.print_summary(&self.output);
        }
        let figures = profile.into_figures();
        let mut options = Options::default();
        options.inputs.extend((written != Path::new(DEFAULT_FILE)).then(|| written.to_owned()));
        if let Ok(brief) = Report::brief(&figures, &options) {
            let _ = brief.write(&mut io::stderr(), terminal::screen_of(&io::stderr()));
        }
        terminal::print_warnings(figures.warnings());
    }
}

/// The kernel accounts a running process's time no finer.
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
#[command(next_help_heading = "For a program that goes on")]
#[group(conflicts_with_all = ["runs", "warmup", "prepare", "emulate"])]
pub struct ServiceArguments {
    /// Sample this running process, with its threads and descendants, until it ends or Ctrl-C is typed
    #[arg(short, long, conflicts_with = "command", value_hint = clap::ValueHint::Other, value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pub pid: Option<u32>,

    /// End the recording after this time, such as 30s, and leave the program running
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub duration: Option<Duration>,

    /// Write a profile for each period of this length, with its time and number added to FILE's name
    #[arg(long, value_name = "TIME", value_parser = period)]
    pub every: Option<Duration>,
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
}
