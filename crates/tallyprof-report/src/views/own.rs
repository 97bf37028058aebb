//! The user's own functions and lines, each with the library code under it, for the summary.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Detail, Function, FunctionId, Line};

use super::{annotated, notes};
use crate::fields::Fields;
use crate::query::{Query, per_run};
use crate::table::{Cell, Content, Page, Table};

/// Own code gets tables of its own if at least one part in so many is library code under it.
const LEAST_PART: u128 = 10;

/// A line of own code in all the functions that it is inlined into.
#[derive(Clone, Copy)]
pub(crate) struct OwnLine<'a> {
    pub function: Function<'a>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    /// Over all runs.
    pub cost: u128,
}

pub(crate) struct OwnCode<'a> {
    /// The costliest first.
    pub lines: Vec<OwnLine<'a>>,
    /// Likewise each function's costliest line, with the cost of all of its lines.
    pub functions: Vec<OwnLine<'a>>,
    /// Whether much of its cost lies in library code, where other tables do not show it as its own.
    pub is_buried: bool,
}

impl<'a> OwnCode<'a> {
    pub fn of(query: &Query<'a, '_>) -> OwnCode<'a> {
        let (mut sums, mut buried) = (FxHashMap::default(), 0_u128);
        let is_wanted = |line: &Line<'_>| {
            line.own_cost > 0 && line.function.is_own() && query.wants(line.function.name())
        };
        for Line { function, file, line, own_cost, self_cost, .. } in
            query.line_metric.lines().filter(is_wanted)
        {
            sums.entry((function.id(), file, line))
                .or_insert(OwnLine { function, file, line, cost: 0 })
                .cost += own_cost;
            buried += own_cost.saturating_sub(self_cost);
        }
        let order = |it: &OwnLine<'a>| (Reverse(it.cost), it.function.id(), it.file, it.line);
        let mut lines: Vec<_> = sums.into_values().collect();
        lines.sort_unstable_by_key(order);
        let mut functions = FxHashMap::<FunctionId, OwnLine<'a>>::default();
        lines.iter().for_each(|line| {
            functions.entry(line.function.id()).or_insert(OwnLine { cost: 0, ..*line }).cost += line.cost
        });
        let mut functions: Vec<_> = functions.into_values().collect();
        functions.sort_unstable_by_key(order);
        OwnCode {
            lines,
            functions,
            is_buried: buried > 0 && buried.saturating_mul(LEAST_PART) >= query.line_metric.sum(),
        }
    }

    pub fn add_functions(&self, page: &mut Page<'a>, query: &Query<'a, '_>, rows: usize) {
        let heading = notes::by_metric("Own functions", query, query.line_metric)
            + ", with the library code under them";
        page.section(
            notes::per_run(&heading, query),
            query.top_table(&self.functions, rows, |shown| table(query, shown, ["function", "hottest line"])),
        );
    }

    pub fn add_lines(&self, page: &mut Page<'a>, query: &Query<'a, '_>, rows: usize) {
        let heading = notes::by_metric("Own lines", query, query.line_metric) + ", likewise";
        page.section(
            notes::per_run(&heading, query),
            query.top_table(&self.lines, rows, |shown| table(query, shown, ["function", "line"])),
        );
    }

    pub fn brief(&self, query: &Query<'a, '_>, rows: usize) -> Table<'a> {
        table(
            query,
            &self.functions[..rows.min(self.functions.len())],
            ["own function, with libraries", "hottest line"],
        )
    }
}

fn table<'a>(query: &Query<'a, '_>, shown: &[OwnLine<'a>], [function, line]: [&str; 2]) -> Table<'a> {
    let (mut fields, metric) = (Fields::<OwnLine<'a>>::new(), query.line_metric);
    let whole = metric.sum();
    fields.show(0, "share", Content::Number, move |it| Cell::share(Some(it.cost), whole));
    fields.show(1, "own", Content::Number, move |it| {
        Cell::mean(per_run(metric, it.function, it.cost), metric.unit.into())
    });
    fields.show(2, function, Content::Text, |it| {
        Cell::Symbol(Box::new(query.naming().symbol_among(true, "", it.function)))
    });
    fields.show(3, line, Content::Path, |it| annotated::location(query, it.file, it.line));
    fields.layout(.., None).table(shown, query.figures.runs())
}

/// Says what `--own` has done, if it was given.
pub(crate) fn explain(page: &mut Page<'_>, query: &Query<'_, '_>) {
    if query.figures.has_only_own_code() {
        page.note(match query.metric.detail {
            Detail::Stacks => "Self includes the library code under each function. Other code is listed only where no own code called it.",
            _ => "Self includes the library code that is inlined. This metric has no stacks, so functions of libraries keep their rows.",
        });
    }
}
