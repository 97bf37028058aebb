//! `tallyprof report`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::PossibleValue;
use tallyprof_report::{Mode, Options, Report, View};

use crate::output::OutputArguments;
use crate::selection::SelectionArguments;
use crate::values::{self, one_of};
use crate::{inputs, terminal};

const EXAMPLES: &str = "\
Examples:
  tallyprof report
  tallyprof report --open
  tallyprof report --view functions --sort calls --top 40
  tallyprof report --view lines --function parse_header
  tallyprof report --own --view lines
  tallyprof report --view asm --function parse_header
  tallyprof report --thread worker
  tallyprof report heap.pprof --metric alloc_space
  tallyprof report --view memory --group-bits 12 --mode pretty
  tallyprof report nightly/ --view graph --format json -o graph.json";

/// Show where the time and the calls went
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Profiles, or folders of them. Several are merged as runs
    #[arg(value_name = "FILE", default_value = inputs::DEFAULT_FILE)]
    files: Vec<PathBuf>,

    /// What to show
    #[arg(long, default_value = View::default().name())]
    #[arg(value_parser = one_of(View::ALL, |view| PossibleValue::new(view.name()).help(view.purpose())))]
    view: View,

    #[command(flatten)]
    output: OutputArguments,

    /// Show the first N rows; 0 shows all [default: a screenful of text, all of JSON and CSV]
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// Sort by a column: self, total, calls, name, or any JSON field of the view
    #[arg(long, value_name = "KEY")]
    sort: Option<String>,

    /// Keep the rows whose name contains TEXT, in any case
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,

    /// Keep one function, by its name or a unique part of it. With --view lines or asm, show its source or its instructions
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    #[command(flatten)]
    selection: SelectionArguments,

    /// Give inlined functions rows of their own
    #[arg(long)]
    inlines: bool,

    /// Look for sources in FOLDER first; may be repeated
    #[arg(long, value_name = "FOLDER")]
    source_dir: Vec<PathBuf>,

    /// Keep the text of sources out of an HTML page
    #[arg(long, conflicts_with = "source_dir")]
    no_source: bool,

    /// Show one object's accesses by offset, by its name or a unique part of it
    #[arg(long, value_name = "NAME", help_heading = "Memory")]
    object: Option<String>,

    /// Make buckets of 2^N bytes [default: a screenful of text, the finest kept in JSON and CSV]
    #[arg(long, value_name = "N", help_heading = "Memory", value_parser = clap::value_parser!(u32).range(..64))]
    group_bits: Option<u32>,

    /// Keep these addresses, or offsets of the object, both ends included: 0x4000-0x4fff
    #[arg(long, value_name = "FROM-TO", help_heading = "Memory", value_parser = address_range)]
    range: Option<RangeInclusive<u64>>,

    /// What text shows of each bucket
    #[arg(long, default_value = Mode::default().name(), help_heading = "Memory")]
    #[arg(value_parser = one_of(Mode::ALL, |mode| PossibleValue::new(mode.name())))]
    mode: Mode,

    #[command(flatten)]
    inputs: inputs::InputArguments,
}

fn address_range(text: &str) -> Result<RangeInclusive<u64>> {
    let address = |text: &str| values::address(text).ok();
    let range = text.split_once('-').and_then(|(from, to)| Some(address(from)?..=address(to)?));
    let range =
        range.ok_or_else(|| anyhow!("give two numbers, decimal or with 0x, such as 0x4000-0x4fff"))?;
    ensure!(!range.is_empty(), "it ends before it starts; give the lower address first");
    Ok(range)
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let mut options = options(arguments);
    Report::check(&options)?;
    if let Some(folder) = arguments.source_dir.iter().find(|folder| !folder.is_dir()) {
        bail!("{} is not a folder; give --source-dir the top of the sources", folder.display());
    }
    arguments.output.check()?;
    let files = arguments.inputs.files(&arguments.files)?;
    let figures = tallyprof_report::select(arguments.inputs.merge_runs(&files)?.into_figures(), &options)?;
    arguments.inputs.describe(&arguments.files, &files, &mut options)?;
    let report = Report::new(&figures, &options)?;
    let written = arguments.output.write(&report);
    // Last, so that a long report does not scroll them away.
    terminal::print_warnings(figures.warnings());
    terminal::print_warnings(report.warnings());
    written
}

fn options(arguments: &Arguments) -> Options {
    let mut options = arguments.selection.options();
    let means_objects = arguments.view == View::default() && arguments.object.is_some();
    options.view = if means_objects { View::Objects } else { arguments.view };
    options.object.clone_from(&arguments.object);
    options.group_bits = arguments.group_bits;
    options.range.clone_from(&arguments.range);
    options.mode = arguments.mode;
    options.format = arguments.output.format();
    options.top = arguments.top;
    options.sort.clone_from(&arguments.sort);
    options.filter.clone_from(&arguments.filter);
    options.function.clone_from(&arguments.function);
    options.inlines = arguments.inlines;
    options.source_dirs.clone_from(&arguments.source_dir);
    options.no_source = arguments.no_source;
    options
}
