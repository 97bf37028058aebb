//! `tallyprof browse`.

mod drawing;
mod keys;
mod screen;
mod session;
mod state;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tallyprof_profile::Figures;
use tallyprof_report::sheets::Sheets;
use tallyprof_report::{Diff, DiffOptions, Options, chosen_metric, select};

use self::screen::Screen;
use self::session::{Ending, Session};
use self::state::State;
use crate::inputs::{self, InputArguments};
use crate::selection::SelectionArguments;
use crate::terminal::{self, WrongUsage};

const EXAMPLES: &str = "\
Type ? for the keys, and q to leave.

Examples:
  tallyprof browse
  tallyprof browse --own nightly/
  tallyprof browse --diff before.tally after.tally";

/// Explore a profile in the terminal, from its functions down to their instructions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Profiles, or folders of them. Several are merged as runs
    #[arg(value_name = "FILE", default_value = inputs::DEFAULT_FILE)]
    files: Vec<PathBuf>,

    /// Show what changed from this profile, or folder of them, to the others
    #[arg(long, value_name = "OLD")]
    diff: Option<PathBuf>,

    #[command(flatten)]
    selection: SelectionArguments,

    /// Give inlined functions rows of their own
    #[arg(long)]
    inlines: bool,

    /// Look for sources in FOLDER first; may be repeated
    #[arg(long, value_name = "FOLDER")]
    source_dir: Vec<PathBuf>,

    #[command(flatten)]
    inputs: InputArguments,
}

/// Returns the exit status.
pub fn run(arguments: &Arguments) -> Result<u8> {
    let mistake = "browse needs a terminal; `tallyprof report` and `tallyprof diff` write to files and pipes";
    ensure!(
        io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb"),
        WrongUsage(mistake.to_owned())
    );
    let (inputs, mut options) = (&arguments.inputs, arguments.selection.options());
    let files = inputs.files(&arguments.files)?;
    let profiles = match &arguments.diff {
        Some(old) => Vec::from(inputs.merge_sides([&inputs.files(std::slice::from_ref(old))?, &files])?),
        None => vec![inputs.merge_runs(&files)?],
    };
    let wholes: Vec<_> = profiles.into_iter().map(|profile| profile.into_figures()).collect();
    (options.inlines, options.source_dirs) = (arguments.inlines, arguments.source_dir.clone());
    inputs.describe(&arguments.files, &files, &mut options)?;
    let status = browse(&wholes, options);
    wholes.iter().for_each(|figures| terminal::print_warnings(figures.warnings()));
    // Freeing hundreds of thousands of names would only keep the user waiting.
    std::mem::forget(wholes);
    status
}

/// Empty if the options keep all.
fn parts(wholes: &[Figures], options: &Options) -> Result<Vec<Figures>> {
    let is_narrowed =
        options.own || [&options.process, &options.thread, &options.phase].iter().any(|it| it.is_some());
    Ok(wholes
        .iter()
        .filter(|_| is_narrowed)
        .map(|whole| select(whole.clone(), options))
        .collect::<Result<_, _>>()?)
}

/// `wholes` is one profile, or the old and the new one. Sheets borrow the part that is shown, so each part has a session.
fn browse(wholes: &[Figures], options: Options) -> Result<u8> {
    let (mut narrowed, mut screen) = (parts(wholes, &options)?, None);
    chosen_metric(&wholes[wholes.len() - 1], options.metric.as_deref())?;
    let mut state = State::new(options, wholes);
    loop {
        let sides = if narrowed.is_empty() { wholes } else { &narrowed };
        let diff =
            if let [old, new] = sides { Some(Diff::new(old, new, &DiffOptions::default())?) } else { None };
        let figures = &sides[if state.shows_old { 0 } else { sides.len() - 1 }];
        let screen = match &mut screen {
            Some(screen) => screen,
            none => none.insert(Screen::open()?),
        };
        let before = state.options.clone();
        if let Ending::Quit(status) =
            Session::new(figures, Sheets::new(figures, diff.as_ref()), &mut state).run(screen)?
        {
            return Ok(status);
        }
        match parts(wholes, &state.options) {
            Ok(parts) => narrowed = parts,
            Err(error) => (state.options, state.message) = (before, error.to_string()),
        }
    }
}
