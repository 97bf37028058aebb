//! The figures, options and metric that a sheet is made from.

use std::cell::OnceCell;
use std::rc::Rc;

use tallyprof_profile::{Figures, MetricFigures};

use crate::error::Error;
use crate::naming::Naming;
use crate::options::{Options, View};
use crate::query::Query;
use crate::table::Page;
use crate::views;

/// The most rows of a table, but for that of all functions.
pub(super) const MOST_ROWS: usize = 5_000;

/// What makes queries of one profile.
#[derive(Clone)]
pub(super) struct Context<'a> {
    pub figures: &'a Figures,
    pub options: Options,
    pub metric: MetricFigures<'a>,
    pub naming: Rc<OnceCell<Naming<'a>>>,
}

impl<'a> Context<'a> {
    pub fn query(&self) -> Query<'a, '_> {
        let mut query = Query::of_all(self.figures, &self.options, self.metric);
        query.naming = Rc::clone(&self.naming);
        query
    }

    pub fn page(mut self, view: View, function: Option<&str>) -> Result<Page<'a>, Error> {
        let is_listing = function.is_some() && [View::Asm, View::Lines].contains(&view);
        (self.options.view, self.options.top) = (view, Some(if is_listing { 0 } else { MOST_ROWS }));
        self.options.top = self.options.top.filter(|_| view != View::Summary);
        let inlines = self.options.inlines;
        let chosen = match function.map(|name| self.query().choose(name)) {
            Some(Err(Error::OnlyInlined { .. })) if !inlines => {
                self.options.inlines = true;
                return self.page(view, function);
            }
            chosen => chosen.transpose()?,
        };
        let (mut query, mut page) = (self.query(), Page::default());
        query.chosen = chosen;
        (views::maker(view).page)(&mut page, &query);
        page.next.clear();
        Ok(page)
    }
}
