//! What changed between two profiles, and how sure that is.
//!
//! Each of the `kinds` lists its `figure`s. `judge` gives them verdicts, from the `evidence` of a
//! `ratio` and of the `rest` of the run. `gate` says which fail, and `fields`, `page` and `html` show
//! them. `stacks` lays the two call trees over each other.

mod changes;
mod evidence;
mod fields;
mod figure;
mod gate;
mod html;
mod judge;
mod kinds;
mod page;
mod ratio;
mod rest;
#[cfg(test)]
mod simulations;
mod stacks;
mod warnings;

use tallyprof_profile::Figures;

pub use self::changes::{Diff, DiffOptions};
use self::kinds::KINDS;
use crate::error::Error;
use crate::options::Format;
use crate::report::{Body, Report};

impl<'a> Diff<'a> {
    /// Tests every change. Runs that were interleaved are tested as pairs.
    ///
    /// # Errors
    /// If the two have no figure in common, or [`DiffOptions::fail_on`] names one that they lack.
    pub fn new(old: &'a Figures, new: &'a Figures, options: &DiffOptions) -> Result<Diff<'a>, Error> {
        let sides = [old, new];
        let paired = ratio::are_pairs(sides.map(|side| side.run_starts().collect()));
        let figures = KINDS.iter().map(|kind| (kind, (kind.figures)(sides))).collect();
        let mut rows = judge::rows(figures, paired, options.threshold);
        if rows.iter().all(|row| row.figure.both().is_none()) {
            return Err(Error::NothingInCommon);
        }
        gate::mark_failures(&mut rows, options)?;
        let mut warnings = warnings::about(sides);
        warnings.extend(gate::warning(&rows, options));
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

    /// Puts a warning of the caller's own before the others.
    pub fn warn(&mut self, warning: String) {
        self.warnings.insert(0, warning);
    }

    /// `top` is the most rows of each table, as in [`Options::top`](crate::Options::top).
    pub fn report(&self, format: Format, top: Option<usize>) -> Report<'_> {
        let body = match format {
            Format::Text => Body::Text(page::page(self, format, top)),
            Format::Json => Body::Json(fields::object(self, top)),
            Format::Csv => Body::Csv(fields::table(self, top)),
            Format::Markdown => Body::Markdown(page::page(self, format, top), self.warnings.clone()),
            Format::Html => Body::Html(html::document(self, top)),
            Format::Svg => Body::Svg(stacks::flame(self)),
        };
        // The verdict matters more than its picture, so this is no error.
        let is_blank = matches!(&body, Body::Svg(flame) if flame.tree.is_empty());
        let warning = is_blank.then(|| Error::NoStacks("some runs have").to_string());
        Report { body, warnings: warning.into_iter().collect() }
    }
}
