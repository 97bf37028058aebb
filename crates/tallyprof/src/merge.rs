//! `tallyprof merge`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use tallyprof_profile::{Destination, MergeError, Profile};

use crate::inputs::{self, InputArguments};
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  tallyprof merge monday.tally tuesday.tally -o week.tally
  tallyprof merge --one-run ranks/ -o job.tally";

/// Join profiles into one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Profiles, or folders of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Where to write the result. It may be one of the inputs; a file that is there is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Take the inputs for the ranks of one job, and add them up into one run
    #[arg(long)]
    one_run: bool,

    #[command(flatten)]
    inputs: InputArguments,
}

pub fn run(arguments: &Arguments) -> ExitCode {
    match merge(arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::print_error(&error);
            ExitCode::FAILURE
        }
    }
}

fn merge(arguments: &Arguments) -> Result<()> {
    let destination = Destination::check(&arguments.output)?;
    let inputs = &arguments.inputs;
    let files = inputs.files(&arguments.files)?;
    let merged = if arguments.one_run { merge_ranks(&files, inputs) } else { inputs.merge_runs(&files) }?;
    destination.write(&merged)?;

    let figures = merged.into_figures();
    let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let mut contents = counted(figures.runs(), "run");
    if figures.ranks() > figures.runs() {
        contents += &format!(" ({})", counted(figures.ranks(), "rank"));
    }
    let sources = counted(files.len() as u64, "file");
    terminal::print_note(format_args!("wrote {}: {contents} from {sources}", arguments.output.display()));
    terminal::print_warnings(&figures);
    Ok(())
}

fn merge_ranks(files: &[PathBuf], inputs: &InputArguments) -> Result<Profile> {
    let mut job = Profile::default();
    let outcome = tallyprof_formats::for_each_run(files, &inputs.options(), |path, mut rank| {
        rank.name_rank(&path.to_string_lossy()).and_then(|()| job.add_rank(&rank)).map_err(|cause| {
            let remedy =
                if matches!(cause, MergeError::NotOneRun(..)) { "; leave out --one-run" } else { "" };
            anyhow!("cannot merge {}: {cause}{remedy}", path.display())
        })
    });
    outcome.map_err(|error| error.downcast().map_or_else(|other| other, inputs::explained))?;
    Ok(job)
}
