//! `tallyprof export`.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::builder::{PossibleValue, ValueParser};
use tallyprof_formats::{Export, ExportOptions, Format, Tables, TablesError};
use tallyprof_report::chosen_metric;

use crate::inputs::{self, InputArguments};
use crate::selection::SelectionArguments;
use crate::terminal::{self, WrongUsage};
use crate::values::by_name;
use crate::writing;

const EXAMPLES: &str = "\
Examples:
  tallyprof export --to pprof -o profile.pb.gz
  tallyprof export --to folded | flamegraph.pl > flames.svg
  tallyprof export --to firefox -o profile.json
  tallyprof export nightly/ --to gmon --exe ./program -o gmon.out
  tallyprof export fleet/ --to parquet -o tables";

#[derive(Clone, Copy, PartialEq)]
enum Target {
    File(Export),
    Parquet,
}

fn targets() -> ValueParser {
    let file = |&it: &Export| (Target::File(it), PossibleValue::new(it.name()).help(it.description()));
    let parquet = PossibleValue::new("parquet").help("For SQL engines: a folder of tables");
    by_name(Export::ALL.iter().map(file).chain([(Target::Parquet, parquet)]))
}

/// Write a profile for another tool
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Profiles, or folders of them. Their runs are added up, except in parquet
    #[arg(value_name = "FILE", default_value = inputs::DEFAULT_FILE)]
    files: Vec<PathBuf>,

    /// The format to write
    #[arg(long, value_name = "FORMAT", value_parser = targets())]
    to: Target,

    /// Write to PATH instead of standard output
    #[arg(short, long, value_name = "PATH", required_if_eq("to", "parquet"))]
    output: Option<PathBuf>,

    /// Give inlined functions frames of their own in folded stacks
    #[arg(long)]
    inlines: bool,

    #[command(flatten)]
    selection: SelectionArguments,

    #[command(flatten)]
    inputs: InputArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mistake = match arguments.to {
        to if arguments.inlines && to != Target::File(Export::Folded) => {
            "--inlines is only for --to folded; pprof and firefox always have them"
        }
        Target::Parquet if arguments.selection != SelectionArguments::default() => {
            "parquet holds whole profiles and every metric; choose among them in SQL"
        }
        Target::File(Export::Gmon) if arguments.selection.metric.is_some() => {
            "a gmon.out holds only CPU time and calls; leave out --metric"
        }
        Target::File(Export::Gmon | Export::Callgrind) if arguments.selection.own => {
            "that format has no inlined frames, in which own code may lie; leave out --own, or export to pprof"
        }
        Target::File(format) => return export(arguments, format),
        Target::Parquet => return export_tables(arguments),
    };
    Err(WrongUsage(mistake.to_owned()).into())
}

fn export_tables(Arguments { files, output, inputs, .. }: &Arguments) -> Result<()> {
    let folder =
        output.as_deref().filter(|&path| path != Path::new("-") && (path.is_dir() || !path.exists()));
    let folder = folder.ok_or_else(|| anyhow!("parquet is a file for each table; name a folder with -o"))?;
    let files = inputs.files(files)?;
    let bar = terminal::file_progress(files.len());
    let outcome = Tables::write(&files, &inputs.options()?, folder, &|| bar.inc(1));
    drop(bar);
    let Tables { profiles, runs, warnings, .. } = outcome.map_err(|error| match error {
        TablesError::Input(error) => inputs::explained(error),
        other => other.into(),
    })?;
    warnings.iter().for_each(terminal::print_warning);
    let contents =
        format!("{} in {}", terminal::counted(runs, "run"), terminal::counted(profiles, "profile"));
    terminal::print_note(format_args!("wrote tables into {}: {contents}", folder.display()));
    Ok(())
}

fn export(Arguments { files, output, inlines, selection, inputs, .. }: &Arguments, to: Export) -> Result<()> {
    let (files, exe) = (inputs.files(files)?, inputs.exe.clone());
    let output = output.as_deref().filter(|&path| path != Path::new("-"));
    match output {
        Some(path) => check_output(path, files.iter().chain(&exe))?,
        None if to.is_text() => {}
        None => ensure!(!io::stdout().is_terminal(), "{} is binary; name a file with -o", to.name()),
    }
    let figures = tallyprof_report::select(inputs.merge_runs(&files)?.into_figures(), &selection.options())?;
    let mut options = ExportOptions::default();
    (options.exe, options.inlines) = (exe.as_deref(), *inlines || selection.own);
    options.metric =
        selection.metric.as_deref().map(|name| chosen_metric(&figures, Some(name))).transpose()?;
    let exported = to.write(&figures, &options)?;
    match output {
        Some(path) => writing::replace(path, &exported.bytes)?,
        None => writing::print(&exported.bytes)?,
    }
    terminal::print_warnings(figures.warnings());
    exported.notes.iter().for_each(terminal::print_warning);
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
    writing::probe(output).map_err(|cause| writing::unwritable(output, &cause))
}
