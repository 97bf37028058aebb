//! Where the summary goes, and in what form.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::builder::PossibleValue;
use tallyprof_profile::Figures;
use tallyprof_report::{Format, Options, Report, View};

use crate::saving::Claim;
use crate::values::one_of;
use crate::{inputs, output_name, terminal, writing};

const STANDARD_OUTPUT: &str = "-";
const FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Csv, Format::Markdown];

#[derive(clap::Args)]
pub struct SummaryArguments {
    /// How to write the summary
    #[arg(long, default_value = Format::default().name())]
    #[arg(value_parser = one_of(FORMATS, |format| PossibleValue::new(format.name())))]
    format: Format,

    /// Write it as CSV, with this character between the fields; \t is a tab
    #[arg(short = 'x', long, value_name = "SEP", value_parser = separator, conflicts_with = "format")]
    field_separator: Option<u8>,

    /// Write it to FILE instead of stderr; - is standard output
    #[arg(long = "summary", value_name = "FILE")]
    file: Option<PathBuf>,
}

fn separator(text: &str) -> Result<u8> {
    match text.as_bytes() {
        br"\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(byte),
        _ => bail!(r"give one ASCII character other than a quote or a line break, such as , or ; or \t"),
    }
}

impl SummaryArguments {
    /// With a file that no other rank of a job writes.
    pub fn of_rank(&self, rank: Option<u32>) -> Result<Self> {
        let own = |path: &Path| match path == STANDARD_OUTPUT {
            true => Ok(path.to_owned()),
            false => output_name::prepare(path, rank, false),
        };
        Ok(SummaryArguments { file: self.file.as_deref().map(own).transpose()?, ..*self })
    }

    /// Finds out before the runs, which may take hours, that the file cannot be written.
    pub fn claim(&self, profile: Option<&Path>) -> Result<Option<Claim>> {
        let Some(path) = self.file.as_deref().filter(|&path| path != STANDARD_OUTPUT) else {
            return Ok(None);
        };
        let absolute = |path: &Path| std::path::absolute(path).ok();
        ensure!(
            profile.and_then(absolute) != absolute(path) && !inputs::starts_as_profile(path),
            "the summary would destroy the profile {}; give --summary another name",
            path.display()
        );
        writing::probe(path).map_err(|cause| self.cannot_write(&cause))?;
        Ok(Some(Claim::stake(path)))
    }

    pub fn write(&self, figures: &Figures, file: Option<Claim>) -> Result<()> {
        let mut options = Options::default();
        options.view = View::Runs;
        options.with_marks = true;
        options.format = if self.field_separator.is_some() { Format::Csv } else { self.format };
        let report = Report::new(figures, &options)?;
        let outcome = match file {
            Some(claim) => claim.write(|path| self.write_to(&report, File::create(path))).map(drop),
            None if self.file.is_some() => self.write_to(&report, Ok(io::stdout())),
            None => self.write_to(&report, Ok(io::stderr())),
        };
        // JSON holds them itself, and text after it on the same stream would spoil it.
        if self.file.is_some() || options.format != Format::Json {
            terminal::print_warnings(figures.warnings());
        }
        outcome
    }

    fn write_to(&self, report: &Report<'_>, out: io::Result<impl Write + AsFd + IsTerminal>) -> Result<()> {
        let mut out = out.map_err(|cause| self.cannot_write(&cause))?;
        let mut screen = terminal::screen_of(&out);
        screen.separator = self.field_separator;
        terminal::allow_broken_pipe(report.write(&mut out, screen)).map_err(|cause| self.cannot_write(&cause))
    }

    fn cannot_write(&self, cause: &io::Error) -> anyhow::Error {
        let place = self.file.as_deref().map_or("stderr".into(), Path::to_string_lossy);
        anyhow!("cannot write the summary to {place}: {cause}; choose another place with --summary")
    }
}
