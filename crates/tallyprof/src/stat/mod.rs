//! `tallyprof stat`.

mod goal;
mod series;
mod summary;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use tallyprof_launch::CommandFacts;
use tallyprof_record::stat::{Measurements, Meter, PerfEvent};

use self::goal::Goal;
use self::series::TimedRuns;
use self::summary::SummaryArguments;
use crate::repeating::RepeatingArguments;
use crate::saving::Output;
use crate::{job, output_name, run_status, terminal, values};

const EXAMPLES: &str = "\
The program keeps its own input and output; the summary goes to stderr.

Examples:
  tallyprof stat -r 10 --warmup 1 -- ./program input.txt
  tallyprof stat --precision 1% -o before.tally -- ./program > /dev/null
  tallyprof stat -r 5 -e cycles,instructions --prepare 'make clean' -- make";

/// Time whole runs of a program, and count their memory, faults and events
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Also write the runs as a profile; a file that is there is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    goal: Goal,

    #[command(flatten)]
    repeating: RepeatingArguments,

    /// Also count these events, by perf's names, such as cycles,instructions; may be repeated
    #[arg(short, long = "event", value_name = "EVENTS", value_delimiter = ',')]
    events: Vec<PerfEvent>,

    /// Count the runs that fail together with those that succeed
    #[arg(long)]
    keep_failed: bool,

    /// Collect the markers of libraries and children too, if the program itself has none
    #[arg(long)]
    markers: bool,

    /// Store a label with the profile; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = values::label, requires = "output")]
    labels: Vec<String>,

    #[command(flatten)]
    summary: SummaryArguments,

    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<u8> {
    arguments.goal.check()?;
    let rank = job::rank_number();
    let output = arguments.output.as_deref().map(|it| output_name::prepare(it, rank, false)).transpose()?;
    let destination = output.as_deref().map(Output::open).transpose()?;
    let meter = Meter::new(&arguments.command, &arguments.events, arguments.markers)?;
    let mut run_loop = arguments.repeating.run_loop()?;
    let summary = arguments.summary.of_rank(rank)?;
    let claim = summary.claim(output.as_deref())?;

    let facts = CommandFacts::new(&arguments.command, &arguments.labels);
    let mut measurements = Measurements::new(&meter, facts, arguments.keep_failed);
    let outcome =
        run_loop.run(&mut [Box::new(meter)], &mut TimedRuns::new(&arguments.goal, &mut measurements));
    if let Ok(Some(interruption)) = outcome {
        measurements.warn(format!("interrupted at run {}, which is left out", interruption.round.done + 1));
    }
    let outcome = outcome.map(|interruption| run_status::of_series(&run_loop, interruption));
    let Some(profile) = measurements.profile()? else {
        return outcome.inspect(|_| terminal::print_note("interrupted before any run was measured"));
    };
    let saved = destination.map_or(Ok(()), |destination| destination.save(&profile).map(drop));
    let shown = summary.write(&profile.into_figures(), claim);
    // No failure may hide another.
    [shown.err(), saved.err()].into_iter().flatten().fold(outcome, |earlier, error| {
        earlier.err().iter().for_each(terminal::print_error);
        Err(error)
    })
}
