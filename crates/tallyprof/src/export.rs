//! `tallyprof export`.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::builder::PossibleValue;
use tallyprof_formats::{Export, ExportOptions, Format};

use crate::inputs::{self, InputArguments};
use crate::output;
use crate::report::one_of;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  tallyprof export --to pprof -o profile.pb.gz
  tallyprof export --to folded | flamegraph.pl > flames.svg
  tallyprof export nightly/ --to gmon --exe ./program -o gmon.out";

/// Write a profile for another tool
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Profiles, or folders of them. Their runs are added up
    #[arg(value_name = "FILE", default_value = inputs::DEFAULT_FILE)]
    files: Vec<PathBuf>,

    /// The format to write
    #[arg(long, value_name = "FORMAT")]
    #[arg(value_parser = one_of(Export::ALL, |it| PossibleValue::new(it.name()).help(it.description())))]
    to: Export,

    /// Write to PATH instead of standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,

    /// Give inlined functions frames of their own in folded stacks
    #[arg(long)]
    inlines: bool,

    #[command(flatten)]
    inputs: InputArguments,
}

pub fn run(arguments: &Arguments) -> ExitCode {
    if arguments.inlines && arguments.to != Export::Folded {
        terminal::print_error(&anyhow!("--inlines is only for --to folded; pprof always has them"));
        return ExitCode::from(terminal::USAGE);
    }
    export(arguments).inspect_err(terminal::print_error).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn export(Arguments { files, to, output, inlines, inputs }: &Arguments) -> Result<()> {
    let (files, exe) = (inputs.files(files)?, inputs.options().exe);
    let output = output.as_deref().filter(|&path| path != Path::new("-"));
    match output {
        Some(path) => check_output(path, files.iter().chain(&exe))?,
        None => ensure!(
            to.is_text() || !io::stdout().is_terminal(),
            "{} is binary; name a file with -o",
            to.name()
        ),
    }
    let figures = inputs.merge_runs(&files)?.into_figures();
    let mut options = ExportOptions::default();
    (options.exe, options.inlines) = (exe.as_deref(), *inlines);
    let exported = to.write(&figures, &options)?;
    match output {
        Some(path) => replace(path, &exported.bytes)?,
        None => print(&exported.bytes)?,
    }
    terminal::print_warnings(&figures);
    exported.notes.iter().for_each(|note| terminal::print_note(format_args!("warning: {note}")));
    if let Some(path) = output {
        let runs =
            if figures.runs() > 1 { format!(": the sum of {} runs", figures.runs()) } else { String::new() };
        terminal::print_note(format_args!("wrote {}{runs}", path.display()));
    }
    Ok(())
}

/// An earlier export may be replaced, but nothing that cannot be made again.
fn check_output<'a>(output: &Path, mut inputs: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let identity =
        |path: &Path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    if let Some(existing) = identity(output) {
        let is_native =
            Format::of_file(output, None).is_ok_and(|format| format.is_some_and(Format::is_native));
        ensure!(
            !is_native && !inputs.any(|input| identity(input) == Some(existing)),
            "{} is an input or a tallyprof profile, which the export would destroy; give -o another name",
            output.display()
        );
    }
    output::probe(output).map_err(|cause| unwritable(output, &cause))
}

fn unwritable(path: &Path, cause: &io::Error) -> anyhow::Error {
    anyhow!("cannot write {}: {cause}; check the folder, its permissions and its free space", path.display())
}

/// Writes by rename, so that a failure leaves the file that was there.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return fs::write(path, bytes);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let mut file = tempfile::Builder::new()
            .make_in(target.parent().unwrap_or(&target), |it| fs::File::create_new(it))?;
        file.write_all(bytes)?;
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| unwritable(path, &cause))
}

/// A reader that has seen enough is no error.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow!("cannot write to standard output: {cause}"))
        }
        _ => Ok(()),
    }
}
