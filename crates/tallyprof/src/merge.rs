//! `tallyprof merge`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use tallyprof_formats::{Error, Fault, Merged, Merging, Options};
use tallyprof_profile::{Destination, MergeError};

use crate::inputs::{self, InputArguments};
use crate::terminal::{self, counted};

const EXAMPLES: &str = "\
Examples:
  tallyprof merge monday.tally tuesday.tally -o week.tally
  tallyprof merge --keep-going fleet/ -o fleet.tally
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

    /// Skip the files that cannot be read or merged, and list them
    #[arg(short, long)]
    keep_going: bool,

    #[command(flatten)]
    inputs: InputArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let destination = Destination::check(&arguments.output)?;
    let files = arguments.inputs.files(&arguments.files)?;
    let Merged { profile, skipped, .. } =
        read(&files, arguments, &arguments.inputs.options()?).map_err(explained)?;
    let skipped_files = skipped.len();
    skipped.into_iter().for_each(|cause| terminal::print_note(format_args!("skipped: {}", explained(cause))));
    ensure!(skipped_files < files.len(), "every file was skipped, so nothing is written");
    destination.write(&profile)?;

    let figures = profile.into_figures();
    let mut contents = counted(figures.runs(), "run");
    if figures.ranks() > figures.runs() {
        contents += &format!(" ({})", counted(figures.ranks(), "rank"));
    }
    let mut sources = counted((files.len() - skipped_files) as u64, "file");
    if skipped_files > 0 {
        sources += &format!(", without the {skipped_files} skipped");
    }
    terminal::print_note(format_args!("wrote {}: {contents} from {sources}", arguments.output.display()));
    terminal::print_warnings(figures.warnings());
    Ok(())
}

fn read(files: &[PathBuf], arguments: &Arguments, options: &Options) -> Result<Merged, Error> {
    let bar = terminal::file_progress(files.len());
    let advance = |place| bar.set_position(place as u64);
    let mut merging = Merging::default();
    (merging.one_run, merging.keep_going) = (arguments.one_run, arguments.keep_going);
    merging.progress = Some(&advance);
    merging.run(files, options)
}

fn explained(error: Error) -> anyhow::Error {
    match error.fault {
        Fault::Merge(MergeError::NotOneRun(..)) => anyhow!("{error}; leave out --one-run"),
        _ => inputs::explained(error),
    }
}
