//! The figures of the functions, with inlined ones either in their hosts or on their own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use tallyprof_profile::{Function, Spreads, Work};

use super::Text;
use super::values::{Amount, Spread, column};
use crate::page::Page;
use crate::precision::TimeIntervals;
use crate::query::Query;
use crate::roster::Roster;
use crate::views::{graph, members, notes, work};

/// For so many of the costliest, the page holds each run's time.
const PLOTTED: usize = 500;

/// A list for each field, with an item for each row.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Costs {
    runs: u64,
    /// The position among the names.
    frame: Vec<usize>,
    /// By the names of the JSON view. Only those that were measured.
    metrics: BTreeMap<&'static str, Vec<Spread>>,
    /// The metric that shares are of, if there is one, and its sum over the rows and the runs.
    share_of: Option<(&'static str, f64)>,
    /// The 95% interval of the mean self time.
    interval: Vec<Option<[Amount; 2]>>,
    notes: Vec<Text>,
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Function<'a>> {
    query.functions().collect()
}

impl Costs {
    pub fn new(query: &Query<'_, '_>, roster: &Roster<'_>) -> Costs {
        let rows = rows(query);
        let spreads: Vec<_> = rows.iter().map(Function::over_runs).collect();
        let self_times = || spreads.iter().map(|spreads| query.self_ns(spreads));
        let columns = [
            ("self_ns", column(self_times())),
            ("total_ns", column(spreads.iter().map(|spreads| spreads.total_ns))),
            ("calls", column(spreads.iter().map(|spreads| spreads.calls))),
        ];
        let of_work = Work::ALL.map(|work| (work.name(), column(rows.iter().map(|it| it.work(work)))));
        let metrics = columns.into_iter().chain(of_work).filter_map(|(name, it)| Some((name, it?))).collect();
        let whole = work::whole(query).map(|(work, whole)| (work.name(), whole));
        let share_of = whole.or(Some(("self_ns", query.sampled_ns()))).filter(|&(_, whole)| whole > 0);
        let mut intervals = TimeIntervals::new(query.figures, query.sampled_ns());
        let interval = |time| Some(intervals.of(&time?)?.map(Amount::rounded));
        let mut page = Page::default();
        notes::functions(&mut page, query, rows.iter().copied());
        Costs {
            runs: query.figures.runs(),
            frame: rows.iter().map(|&function| roster.position(function)).collect(),
            metrics,
            share_of: share_of.map(|(name, whole)| (name, whole as f64)),
            interval: self_times().map(interval).collect(),
            notes: page.notes.iter().map(Text::from).collect(),
        }
    }
}

/// What is shown of a chosen function. Lists are by row, as in [`Costs`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Details {
    pairs: Pairs,
    threads: Option<Members>,
    ranks: Option<Members>,
    /// Self time, by the position among the names.
    each_run: BTreeMap<usize, Vec<u64>>,
}

/// Callers and callees, the costliest first, with the figures of a mean run.
#[derive(Default, Serialize)]
struct Pairs {
    caller: Vec<usize>,
    callee: Vec<usize>,
    ns: Vec<Option<Amount>>,
    calls: Vec<Option<Amount>>,
}

#[derive(Serialize)]
struct Members {
    ns: Option<Vec<Spread>>,
    calls: Option<Vec<Spread>>,
    slowest: Vec<Option<Text>>,
}

impl Details {
    pub fn new<'a>(query: &Query<'a, '_>, roster: &Roster<'_>) -> Details {
        let (figures, rows) = (query.figures, rows(query));
        let mut pairs = Pairs::default();
        for pair in graph::pairs(query) {
            pairs.caller.push(roster.position(pair.caller));
            pairs.callee.push(roster.position(pair.callee));
            pairs.ns.push(pair.ns_per_run().map(|mean| Amount::rounded(mean.to_f64())));
            pairs.calls.push(pair.calls_per_run().map(Amount::from));
        }
        let members = |over: fn(&Function<'a>) -> Spreads<'a>| {
            let spreads: Vec<_> = rows.iter().map(over).collect();
            let slowest = |(&function, it)| members::slowest(function, it, query.self_ns(it)).map(Text::from);
            Members {
                ns: column(spreads.iter().map(|spreads| query.self_ns(spreads))),
                calls: column(spreads.iter().map(|spreads| spreads.calls)),
                slowest: rows.iter().zip(&spreads).map(slowest).collect(),
            }
        };
        Details {
            pairs,
            threads: (figures.threads() > figures.ranks()).then(|| members(Function::over_threads)),
            ranks: (figures.ranks() > figures.runs()).then(|| members(Function::over_ranks)),
            each_run: each_run(query, roster, rows),
        }
    }
}

/// A run's value has the inlined code in it, so it is no use where a row's self time does not.
fn each_run(
    query: &Query<'_, '_>,
    roster: &Roster<'_>,
    mut rows: Vec<Function<'_>>,
) -> BTreeMap<usize, Vec<u64>> {
    rows.retain(|function| {
        let spreads = function.over_runs();
        spreads.self_ns.is_some_and(|ns| ns.count() > 1 && ns.sum() > 0)
            && spreads.self_ns == query.self_ns(&spreads)
    });
    rows.sort_by_cached_key(|function| Reverse(function.over_runs().self_ns.map(|ns| ns.sum())));
    let values =
        rows.iter().take(PLOTTED).map(|&function| (roster.position(function), function.each_run().self_ns));
    values.filter(|(_, values)| !values.is_empty()).collect()
}
