//! What changed between two profiles, and how sure that is.
//!
//! `sides` pairs the functions, by `matching` and `moves`. Each of the `kinds` lists its `figure`s. `judge` gives them verdicts, from the `evidence` of a
//! `ratio` and of the `rest` of the run. `gate` says which fail, and `fields`, `page` and `html` show
//! them. `stacks` lays the two call trees over each other.

mod changes;
mod closures;
mod costs;
mod drift;
mod evidence;
mod fields;
mod figure;
mod gate;
mod html;
mod judge;
mod kinds;
mod lines;
mod matching;
mod moves;
mod page;
mod ratio;
mod rest;
mod sides;
#[cfg(test)]
mod simulations;
mod stacks;
mod warnings;

use tallyprof_profile::{Figures, Metric};

pub use self::changes::{Diff, DiffOptions};
use self::sides::Sides;
use crate::error::Error;
use crate::flame::Flame;
use crate::options::Format;
use crate::report::{Body, Report};
use crate::table::Page;

impl<'a> Diff<'a> {
    /// Tests every change. Runs that were interleaved are tested as pairs.
    ///
    /// # Errors
    /// If the two have no figure in common, or [`DiffOptions::fail_on`] names one that they lack.
    pub fn new(old: &'a Figures, new: &'a Figures, options: &DiffOptions) -> Result<Diff<'a>, Error> {
        let (sides, mut warnings) = (Sides::new([old, new]), warnings::about([old, new]));
        let options = gate::with_metrics_chosen(options, sides.figures);
        let paired = ratio::are_pairs(sides.figures.map(|side| side.run_starts().collect()));
        let figures = kinds::figures(&sides, &options, &mut warnings)?;
        let mut rows =
            judge::rows(figures, paired, options.threshold, evidence::ALPHA * options.share_of_risk);
        if rows.iter().all(|row| row.figure.both().is_none()) {
            return Err(Error::NothingInCommon);
        }
        if !paired && drift::allow_for(sides.figures, &mut rows) {
            warnings.push(drift::WARNING.to_owned());
        }
        gate::mark_failures(sides.figures, &mut rows, &options)?;
        warnings.extend(gate::warnings(&sides, &rows, &options));
        let lines = lines::of(&sides, &rows);
        Ok(Diff { sides: sides.figures, options, paired, rows, moves: sides.moves, lines, warnings })
    }

    /// Whether the gate watches any figure that is not an exact count.
    pub fn watches_time(&self) -> bool {
        gate::watches_time(&self.rows, &self.options)
    }

    /// Whether more pairs, up to `most_runs`, could still change what the gate says. Without a gate, whether counts vary.
    pub fn needs_more_runs(&self, most_runs: u64) -> bool {
        gate::is_open(&self.rows, &self.options, most_runs)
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

    pub(crate) fn page(&self, rows: usize) -> Page<'_> {
        page::page(self, Format::Markdown, Some(rows))
    }

    pub(crate) fn flame_of(&self, metric: &'a Metric) -> Flame<'a> {
        stacks::flame_of(self, metric)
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
