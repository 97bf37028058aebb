//! Each function over the threads, or the ranks, of all runs.

use tallyprof_profile::{Costs, Detail, Function, Kind, MetricFigures, Spread};

use super::{loads, notes};
use crate::fields::Fields;
use crate::query::{DEFAULT_ROWS, Maker, Query};
use crate::table::{Cell, Content, Dataset, Page, Table};
use crate::units::{Unit, counted};

pub(super) const THREADS: Maker = Maker {
    keys: |query| Members::Threads.fields(query).keys(),
    dataset: |query| Members::Threads.dataset(query),
    page: |page, query| Members::Threads.page(page, query),
};

pub(super) const RANKS: Maker = Maker {
    dataset: |query| Dataset { header: loads::extras(query.figures), ..Members::Ranks.dataset(query) },
    page: |page, query| Members::Ranks.page(page, query),
    ..THREADS
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Members {
    Threads,
    Ranks,
}

struct Balance<'a> {
    function: Function<'a>,
    /// For each of [`Query::metrics`].
    self_costs: Vec<Option<Spread>>,
    slowest: Option<&'a str>,
}

impl Balance<'_> {
    fn members(&self) -> Option<u64> {
        self.self_costs.iter().flatten().map(Spread::count).max()
    }
}

/// The profile ranks members by a function's cost with its inlined code. Where the self cost that is shown
/// leaves some of that out, another member may have the most.
pub(crate) fn slowest<'a>(
    query: &Query<'_, '_>,
    function: Function<'_>,
    costs: &Costs<'a>,
) -> Option<&'a str> {
    let shown = query.self_cost(costs).filter(|cost| cost.sum() > 0)?;
    costs
        .slowest
        .filter(|_| function.kind() == Kind::Inlined || shown.count() == 1 || costs.self_cost == Some(shown))
}

impl Members {
    pub fn costs<'a>(self, metric: MetricFigures<'a>, function: Function<'_>) -> Costs<'a> {
        if self == Members::Threads { metric.over_threads(function) } else { metric.over_ranks(function) }
    }

    fn noun(self) -> &'static str {
        ["thread", "rank"][self as usize]
    }

    fn fields<'q, 'a>(self, query: &'q Query<'a, '_>) -> Fields<'q, 'a, Balance<'a>> {
        let (mut fields, chosen) = (Fields::<Balance<'a>>::new(), query.position(query.line_metric));
        let heading = format!("{}s", self.noun());
        fields.show(0, &heading, Content::Number, |it| Cell::total(it.members(), Unit::Count));
        let name = fields.text("function", |it| Some(it.function.name()));
        name.short("name").shown(5, "function").drawn(|it| query.symbol("", it.function));
        for (at, &metric) in query.metrics.iter().enumerate() {
            let field = fields.spread(&metric.self_field, metric.unit.into(), move |it| it.self_costs[at]);
            field.last_if(query.is_extra(metric));
            if at == chosen {
                field.short("self").part(1, "min self", "min").spare(3);
                field.part(1, "mean self", "mean").part(1, "max self", "max");
            } else if metric.detail == Detail::Pairs {
                for (part, order) in [("min", 0), ("mean", 2), ("max", 0)] {
                    field.part(3, &format!("{part} {}", metric.label), part).spare(order);
                }
            }
        }
        let slowest = fields.add("slowest", Content::Path, |it| Cell::known(it.slowest));
        slowest.shown(4, "slowest").drawn(|it| it.slowest.map_or(Cell::Blank, Cell::text)).spare(4);
        fields.text("module", |it| it.function.module());
        fields.text("file", |it| it.function.file());
        fields.flag("inlined", |it| it.function.kind() == Kind::Inlined).column_if(query.has_inlines());
        // A rank that never ran a function is among its figures already.
        let all = if self == Members::Threads { query.figures.threads() } else { 0 };
        let imbalance = move |it: &Balance<'a>| {
            loads::imbalance(it.self_costs[chosen]?.summary().map(|it| it.padded_to(all.max(it.count()))))
        };
        fields.share("imbalance", imbalance).shown(2, "imbalance");
        fields
    }

    fn rows<'a>(self, query: &Query<'a, '_>) -> Vec<Balance<'a>> {
        let balance = |function| {
            let self_costs =
                query.metrics.iter().map(|&it| query.self_cost(&self.costs(it, function))).collect();
            let slowest = slowest(query, function, &self.costs(query.line_metric, function));
            Balance { function, self_costs, slowest }
        };
        let keys = query.sort.into_iter().chain(["self", "calls", "function"]);
        self.fields(query).sorted(query.functions().map(balance).collect(), keys)
    }

    fn dataset<'a>(self, query: &Query<'a, '_>) -> Dataset<'a> {
        self.fields(query).table(query.top(&self.rows(query))).into()
    }

    fn page<'a>(self, page: &mut Page<'a>, query: &Query<'a, '_>) {
        self.add_section(page, query, DEFAULT_ROWS);
        if self == Members::Threads {
            page.note("A thread takes part in a function if it called it or was sampled in it.");
            page.note(
                "imbalance is how far the most is above the mean of all threads, with 0 for the others.",
            );
        } else if query.figures.ranks() == query.figures.runs() {
            page.note("No run has several ranks; `tallyprof merge --one-run` joins the files of one job.");
        } else {
            page.note("imbalance is how far the most is above the mean; for a function, of its self cost.");
            page.note("A rank that never ran a function counts as 0 for it.");
        }
    }

    pub fn add_section<'a>(self, page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) {
        if self == Members::Ranks {
            loads::add_section(page, query.figures);
        }
        let (rows, count) =
            (self.rows(query), [query.figures.threads(), query.figures.ranks()][self as usize]);
        if rows.is_empty() {
            return page.say(notes::no_functions(query));
        }
        if count == 0 {
            return page.say("The profile was made from files that do not tell threads apart.");
        }
        let fields = self.fields(query);
        let layout = fields.layout(.., query.sort);
        let table = query.top_table(&rows, default_rows, |shown| {
            notes::functions(page, query, shown.iter().map(|row| row.function));
            let rows = shown.iter().map(|it| layout.row(it).out_of(it.members().unwrap_or(0)));
            Table::new(layout.columns.clone(), rows)
        });
        let heading = notes::by_metric(&format!("Per {}", self.noun()), query, query.line_metric);
        let (members, runs) = (counted(count, self.noun()), counted(query.figures.runs(), "run"));
        page.section(format!("{heading} ({members} in {runs})"), table);
    }
}
