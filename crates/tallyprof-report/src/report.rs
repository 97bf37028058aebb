//! Joins a view to a renderer.

use std::io::{self, Write};

use tallyprof_profile::{Figures, Origin, RunBuilder};

use crate::error::Error;
use crate::flame::Flame;
use crate::html::{self, Document};
use crate::options::{Format, Options, Screen};
use crate::query::{Maker, Query};
use crate::render::json::Object;
use crate::table::{Cell, Page, Table};
use crate::{render, selection, views};

/// A report that is ready to be written.
#[derive(Debug)]
pub struct Report<'a> {
    pub(crate) body: Body<'a>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug)]
pub(crate) enum Body<'a> {
    Text(Page<'a>),
    Json(Object<'a>),
    Csv(Table<'a>),
    /// With its warnings, since its readers do not see the terminal.
    Markdown(Page<'a>, Vec<String>),
    Html(Document),
    Svg(Flame<'a>),
}

impl<'a> Report<'a> {
    /// Finds the mistakes that need no profile to be found.
    ///
    /// # Errors
    /// If the options do not suit the view or the format.
    pub fn check(options: &Options) -> Result<(), Error> {
        options.check()?;
        // The sort keys of costs follow from a profile's metrics. The others are those of any profile.
        if options.view.has_costs() {
            return Ok(());
        }
        let empty = RunBuilder::default().finish(Origin::Imported).into_figures();
        check_sort_key(&Query::new(&empty, options)?, &views::maker(options.view))
    }

    /// Makes the report. Only the annotated source and the web page read files.
    ///
    /// # Errors
    /// As [`Report::check`], or if the metric, sort key, function or object is not exactly one of the profile's,
    /// or a flame graph would have no stacks.
    pub fn new(figures: &'a Figures, options: &Options) -> Result<Report<'a>, Error> {
        let query = Query::new(figures, options)?;
        let maker = views::maker(options.view);
        check_sort_key(&query, &maker)?;
        let mut own_warnings = views::memory::warnings(&query)?;
        own_warnings.extend(selection::warning(figures, options));
        let warnings = [figures.warnings(), &own_warnings].concat();
        let object = |warnings| {
            let mut dataset = (maker.dataset)(&query);
            let only = selection::restrictions(figures, options).into_iter();
            dataset.header.splice(..0, only.map(|(noun, name)| (noun, Cell::text(name))));
            Object { view: options.view.name(), runs: figures.runs(), warnings, dataset }
        };
        let page = || {
            let mut page = Page::default();
            if !figures.is_whole() {
                page.say(format!("Only what was measured{} is shown.", selection::within(figures, options)));
            }
            (maker.page)(&mut page, &query);
            views::own::explain(&mut page, &query);
            page
        };
        let body = match options.format {
            Format::Text => Body::Text(page()),
            Format::Json => Body::Json(object(warnings)),
            Format::Csv => Body::Csv((maker.dataset)(&query).table),
            Format::Markdown => Body::Markdown(page(), warnings),
            Format::Html => {
                let document = html::report(&query);
                own_warnings.extend(html::warning(&document, options.view));
                Body::Html(document)
            }
            Format::Svg => Body::Svg(Flame::of_profile(&query)?),
        };
        Ok(Report { body, warnings: own_warnings })
    }

    /// How many source files the report quotes from without showing it at first sight.
    pub fn embedded_sources(&self) -> usize {
        if let Body::Html(document) = &self.body { document.source_files } else { 0 }
    }

    /// Warnings of this report's own, beyond the profile's: where it cannot show what was asked for.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// About ten lines of text, for the end of a recording: the run metrics, the top functions and
    /// the command that tells more.
    ///
    /// # Errors
    /// As [`Report::new`].
    pub fn brief(figures: &'a Figures, options: &Options) -> Result<Report<'a>, Error> {
        Ok(Report { body: Body::Text(views::brief(&Query::new(figures, options)?)), warnings: Vec::new() })
    }

    /// Writes the report, buffered, and flushes it. Text and CSV do not hold the warnings, so the
    /// caller should show them too.
    ///
    /// # Errors
    /// If writing fails.
    pub fn write(&self, out: &mut dyn Write, screen: Screen) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        match &self.body {
            Body::Text(page) => render::text::write(page, &mut out, screen),
            Body::Json(object) => render::json::write(object, &mut out),
            Body::Csv(table) => render::csv::write(table, &mut out, screen),
            Body::Markdown(page, warnings) => render::markdown::write(page, warnings, &mut out),
            Body::Html(document) => document.write(&mut out),
            Body::Svg(flame) => render::svg::write(flame, &mut out),
        }?;
        out.flush()
    }
}

fn check_sort_key(query: &Query<'_, '_>, maker: &Maker) -> Result<(), Error> {
    let Some(key) = query.sort else { return Ok(()) };
    let keys = (maker.keys)(query);
    if keys.iter().any(|(name, short)| name == key || *short == Some(key)) {
        return Ok(());
    }
    let keys =
        keys.into_iter().map(|(name, short)| short.map_or(name.clone(), |short| format!("{name} ({short})")));
    Err(Error::SortKey { view: query.options.view.name(), key: key.to_owned(), keys: keys.collect() })
}
