//! Joins a view to a renderer.

use std::io::{self, Write};

use tallyprof_profile::Figures;

use crate::error::Error;
use crate::options::{Format, Options, Screen};
use crate::page::{Block, Page};
use crate::query::Query;
use crate::table::{Cell, Dataset, Extra};
use crate::units::Unit;
use crate::{render, views};

/// A report that is ready to be written.
#[derive(Debug)]
pub struct Report<'a> {
    body: Body<'a>,
    doubts: Vec<String>,
}

#[derive(Debug)]
enum Body<'a> {
    Text(Page<'a>),
    Json(Dataset<'a>),
    Csv(Dataset<'a>),
    /// With its warnings, since its readers do not see the terminal.
    Markdown(Page<'a>, Vec<String>),
}

impl<'a> Report<'a> {
    /// Makes the report. Only the annotated source reads files.
    ///
    /// # Errors
    /// As [`Options::check`], or if the chosen function or object is not exactly one of the profile's.
    pub fn new(figures: &'a Figures, options: &Options) -> Result<Report<'a>, Error> {
        let query = Query::new(figures, options)?;
        let maker = views::maker(options.view);
        let doubts = views::doubts(&query)?;
        let warnings = [figures.warnings(), &doubts].concat();
        let dataset = || {
            let mut dataset = (maker.dataset)(&query);
            let common = [
                ("view", Extra::Cell(Cell::text(maker.name))),
                ("runs", Extra::Cell(Cell::Total(figures.runs().into(), Unit::Count))),
                ("warnings", Extra::Texts(warnings.clone())),
            ];
            let phase = figures.only_phase().map(|phase| ("phase", Extra::Cell(Cell::text(phase))));
            dataset.header.splice(..0, common.into_iter().chain(phase));
            dataset
        };
        let page = || {
            let mut page = (maker.page)(&query);
            let phase = figures
                .only_phase()
                .map(|phase| format!("Only the time sampled in the phase {phase} is shown."));
            page.blocks.splice(..0, phase.map(Block::Sentence));
            page
        };
        Ok(Report { doubts, ..Report::in_format(options.format, &warnings, page, dataset) })
    }

    /// Warnings of this report's own, beyond the profile's: where it cannot show what was asked for.
    pub fn doubts(&self) -> &[String] {
        &self.doubts
    }

    pub(crate) fn in_format(
        format: Format,
        warnings: &[String],
        page: impl FnOnce() -> Page<'a>,
        dataset: impl FnOnce() -> Dataset<'a>,
    ) -> Report<'a> {
        let body = match format {
            Format::Text => Body::Text(page()),
            Format::Json => Body::Json(dataset()),
            Format::Csv => Body::Csv(dataset()),
            Format::Markdown => Body::Markdown(page(), warnings.to_vec()),
        };
        Report { body, doubts: Vec::new() }
    }

    /// About ten lines of text, for the end of a recording: the run metrics, the top functions and
    /// the command that tells more.
    ///
    /// # Errors
    /// As [`Report::new`].
    pub fn brief(figures: &'a Figures, options: &Options) -> Result<Report<'a>, Error> {
        Ok(Report { body: Body::Text(views::brief(&Query::new(figures, options)?)), doubts: Vec::new() })
    }

    /// Writes the report, buffered, and flushes it. Only JSON and Markdown hold the warnings, so the
    /// caller should show them too.
    ///
    /// # Errors
    /// If writing fails.
    pub fn write(&self, out: &mut dyn Write, screen: Screen) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        match &self.body {
            Body::Text(page) => render::text::write(page, &mut out, screen),
            Body::Json(dataset) => render::json::write(dataset, &mut out),
            Body::Csv(dataset) => render::csv::write(&dataset.table, &mut out, screen),
            Body::Markdown(page, warnings) => render::markdown::write(page, warnings, &mut out),
        }?;
        out.flush()
    }
}
