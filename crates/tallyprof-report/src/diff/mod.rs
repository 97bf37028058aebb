//! What changed between two profiles, and how sure that is.
//!
//! Each of the `kinds` lists its `figure`s. `judge` gives them verdicts, from the `evidence` of a
//! `ratio` and of the `rest` of the run. `gate` says which fail, and `page`, `dataset` and `html` show
//! them. `stacks` lays the two call trees over each other.

mod dataset;
mod doubts;
mod evidence;
mod figure;
mod gate;
mod html;
mod judge;
mod kinds;
mod page;
mod pairing;
mod ratio;
mod rest;
#[cfg(test)]
mod simulations;
mod stacks;

use std::path::PathBuf;

use tallyprof_profile::Figures;

use self::judge::Row;
use self::kinds::KINDS;
use crate::error::Error;
use crate::options::Format;
use crate::report::{Body, Report};

/// How changes are judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiffOptions {
    /// A change whose whole interval is within this fraction is none. The default is 0.05.
    pub threshold: f64,
    /// The metrics that fail when their whole interval is above the threshold. `time` stands for
    /// every time. The default is none.
    pub fail_on: Vec<String>,
    /// Where the old and the new profile were read from, for a page to name.
    pub inputs: Option<[PathBuf; 2]>,
}

impl Default for DiffOptions {
    fn default() -> Self {
        DiffOptions { threshold: 0.05, fail_on: Vec::new(), inputs: None }
    }
}

/// The changes from one profile to another, each with its interval and verdict.
#[derive(Debug)]
pub struct Diff<'a> {
    sides: [&'a Figures; 2],
    options: DiffOptions,
    paired: bool,
    rows: Vec<Row<'a>>,
    warnings: Vec<String>,
}

impl<'a> Diff<'a> {
    /// Tests every change. Runs that were interleaved are tested as pairs.
    ///
    /// # Errors
    /// If the two have no figure in common, or [`DiffOptions::fail_on`] names one that they lack.
    pub fn new(old: &'a Figures, new: &'a Figures, options: &DiffOptions) -> Result<Diff<'a>, Error> {
        let sides = [old, new];
        let paired = pairing::are_pairs(sides.map(|side| side.run_starts().collect()));
        let figures = KINDS.iter().map(|kind| (kind, (kind.figures)(sides))).collect();
        let mut rows = judge::rows(figures, paired, options.threshold);
        if rows.iter().all(|row| row.figure.both().is_none()) {
            return Err(Error::NothingInCommon);
        }
        gate::mark_failures(&mut rows, options)?;
        let mut warnings = doubts::about(sides);
        warnings.extend(gate::doubt(&rows, options));
        Ok(Diff { sides, options: options.clone(), paired, rows, warnings })
    }

    /// One sentence that names the regressions, if any row fails.
    pub fn regression(&self) -> Option<String> {
        gate::regression(&self.rows, &self.options)
    }

    /// Every reason to doubt either profile, or the comparison.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Puts a doubt of the caller's own before the others.
    pub fn warn(&mut self, warning: String) {
        self.warnings.insert(0, warning);
    }

    /// `top` is the most rows of each table, as in [`Options::top`](crate::Options::top).
    pub fn report(&self, format: Format, top: Option<usize>) -> Report<'_> {
        let body = match format {
            Format::Text => Body::Text(page::page(self, format, top)),
            Format::Json => Body::Json(dataset::dataset(self, top)),
            Format::Csv => Body::Csv(dataset::dataset(self, top)),
            Format::Markdown => Body::Markdown(page::page(self, format, top), self.warnings.clone()),
            Format::Html => Body::Html(html::document(self, top)),
            Format::Svg => Body::Svg(stacks::flame(self)),
        };
        // The verdict matters more than its picture, so this is no error.
        let is_blank = matches!(&body, Body::Svg(flame) if flame.tree.is_empty());
        let doubt = is_blank.then(|| Error::NoStacks("some runs have").to_string());
        Report::with_body(body, doubt.into_iter().collect())
    }

    /// The rows, divided by their heading. No part is empty.
    fn tables(&self) -> impl Iterator<Item = &[Row<'a>]> {
        self.rows.chunk_by(|one, next| one.heading() == next.heading())
    }
}
