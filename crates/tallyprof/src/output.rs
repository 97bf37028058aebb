//! Where a report goes, and in which format.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::PossibleValue;
use tallyprof_report::{Format, Report};

use crate::terminal::WrongUsage;
use crate::values::one_of;
use crate::{inputs, pager, terminal, writing};

/// The formats that are for a browser.
const GRAPHICAL: [Format; 2] = [Format::Html, Format::Svg];
const ENDINGS: [(&str, Format); 3] = [("html", Format::Html), ("htm", Format::Html), ("svg", Format::Svg)];

#[derive(Clone, clap::Args)]
pub struct OutputArguments {
    /// How to write the report [default: text, or html or svg for a FILE that ends so]
    #[arg(long, value_parser = one_of(Format::ALL, |format| PossibleValue::new(format.name())))]
    format: Option<Format>,

    /// Write the report to FILE instead of standard output, which is -
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    path: Option<PathBuf>,

    /// Show the report in the browser, as HTML unless it is SVG. Without -o it goes to a temporary file
    #[arg(long)]
    open: bool,

    /// Print long text at once, not through TALLYPROF_PAGER, PAGER or less
    #[arg(long)]
    no_pager: bool,
}

impl OutputArguments {
    /// `None` for standard output.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref().filter(|&path| path != Path::new("-"))
    }

    pub fn format(&self) -> Format {
        let ending = self.path().and_then(Path::extension).unwrap_or_default();
        let implied =
            ENDINGS.into_iter().find(|(known, _)| ending.eq_ignore_ascii_case(known)).map(|it| it.1);
        self.format.or(implied).unwrap_or(if self.open { Format::Html } else { Format::Text })
    }

    /// Finds the mistakes that need no report to be found.
    pub fn check(&self) -> Result<()> {
        let (name, is_graphical) = (self.format().name(), GRAPHICAL.contains(&self.format()));
        if self.open && !is_graphical {
            bail!(WrongUsage(format!(
                "--open shows html or svg, not {name}; leave out one of --open and --format"
            )));
        }
        if is_graphical && !self.open && self.path().is_none() && io::stdout().is_terminal() {
            bail!(WrongUsage(format!("{name} is not for a terminal; add -o report.{name}, or --open")));
        }
        // By content, which covers the inputs under any of their names.
        if let Some(path) = self.path().filter(|path| inputs::starts_as_profile(path)) {
            bail!("{} is a profile, which the report would destroy; give -o another name", path.display());
        }
        Ok(())
    }

    /// Finds out whether the file can be written, and leaves it as it is.
    pub fn probe(&self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        writing::probe(path).map_err(|cause| {
            anyhow!("cannot write {}: {cause}; choose another place with -o", path.display())
        })
    }

    pub fn write(&self, report: &Report<'_>) -> Result<()> {
        let temporary =
            (self.open && self.path().is_none()).then(|| temporary_file(self.format())).transpose()?;
        let path = self.path().or(temporary.as_deref());
        write(report, path, !self.no_pager && self.format() == Format::Text && io::stdout().is_terminal())?;
        if let files @ 1.. = report.embedded_sources() {
            let files = terminal::counted(files as u64, "source file");
            terminal::print_note(format_args!(
                "the page holds lines of {files}; --no-source leaves them out"
            ));
        }
        path.filter(|_| self.open).into_iter().for_each(show);
        Ok(())
    }
}

/// It stays, since the browser reads it later. Only its owner may read it.
fn temporary_file(format: Format) -> Result<PathBuf> {
    let ending = format!(".{}", format.name());
    let made = tempfile::Builder::new().prefix("tallyprof-").suffix(&ending).disable_cleanup(true).tempfile();
    let file = made.context("cannot make a temporary file for --open; give the report a place with -o")?;
    Ok(file.path().into())
}

/// The report is written, so a missing browser is no error.
fn show(path: &Path) {
    terminal::print_note(format_args!("opening {}", path.display()));
    let absolute = std::path::absolute(path).map_err(anyhow::Error::from);
    if let Err(cause) = absolute.and_then(|path| Ok(opener::open_browser(path)?)) {
        terminal::print_warning(format_args!(
            "no browser started: {cause:#}; set BROWSER, or open the file yourself"
        ));
    }
}

fn write(report: &Report<'_>, output: Option<&Path>, is_paged: bool) -> Result<()> {
    let outcome = match output {
        None if is_paged => {
            let mut text = Vec::new();
            report.write(&mut text, terminal::screen_of(&io::stdout())).and_then(|()| pager::show(&text))
        }
        None => report.write(&mut io::stdout().lock(), terminal::screen_of(&io::stdout())),
        Some(path) => {
            File::create(path).and_then(|file| report.write(&mut &file, terminal::screen_of(&file)))
        }
    };
    let place = output.map_or("standard output".into(), Path::to_string_lossy);
    terminal::allow_broken_pipe(outcome)
        .map_err(|cause| anyhow!("cannot write the report to {place}: {cause}; choose another place with -o"))
}
