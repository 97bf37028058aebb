//! The figures of the functions, with inlined ones either in their hosts or on their own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use tallyprof_profile::{Detail, Function, Method};

use super::values::{Amount, PackedSpread, Text, column, unit_name};
use crate::call_tree::FunctionIndex;
use crate::precision::SampledIntervals;
use crate::query::Query;
use crate::table::Page;
use crate::views::members::{self, Members};
use crate::views::{graph, notes};

/// For so many of the costliest, the page holds each run's self cost.
const PLOTTED: usize = 500;

/// A list for each field, with an item for each row.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FunctionCosts {
    runs: u64,
    /// The position among the names.
    frame: Vec<usize>,
    /// Only those that were measured, the chosen metric's first.
    columns: Vec<CostColumn>,
    /// The chosen metric's sum over the rows and the runs.
    whole: f64,
    /// Whether it means something when divided by calls.
    is_per_call: bool,
    /// The 95% interval of its mean self cost.
    interval: Vec<Option<[Amount; 2]>>,
    notes: Vec<Text>,
}

#[derive(Serialize)]
struct CostColumn {
    /// `self` or `total` of the chosen metric, and else the name in JSON.
    key: String,
    title: Text,
    unit: &'static str,
    values: Vec<PackedSpread>,
}

impl FunctionCosts {
    pub fn new(query: &Query<'_, '_>, index: &FunctionIndex<'_>) -> FunctionCosts {
        let (rows, chosen): (Vec<_>, _) = (query.functions().collect(), query.metric);
        let mut metrics = query.metrics.clone();
        metrics.sort_by_key(|metric| (metric.name != chosen.name, metric.detail));
        let mut columns = Vec::new();
        for metric in metrics.iter().filter(|metric| metric.is_measured()) {
            let (is_chosen, has_stacks) = (metric.name == chosen.name, metric.detail == Detail::Stacks);
            let costs: Vec<_> = rows.iter().map(|&function| metric.over_runs(function)).collect();
            let own = ("self", &metric.self_field, column(costs.iter().map(|it| query.self_cost(it))));
            let total = ("total", &metric.total_field, column(costs.iter().map(|it| it.total_cost)));
            let parts = [own, total].into_iter().take(1 + usize::from(is_chosen || !has_stacks));
            for (part, field, values) in parts {
                let key = if is_chosen { part } else { field }.to_owned();
                let title = match (has_stacks, is_chosen) {
                    (false, _) => field.replace('_', " ").into(),
                    (true, true) => part.into(),
                    (true, false) => Text::from(&metric.label),
                };
                let unit = unit_name(metric.unit.into());
                columns.extend(values.map(|values| CostColumn { key, title, unit, values }));
            }
        }
        let mut intervals = SampledIntervals::new(chosen);
        let interval = |&function| {
            let cost =
                query.self_cost(&chosen.over_runs(function)).filter(|_| chosen.method == Method::Sampled)?;
            Some(intervals.of(&cost.summary()?)?.map(Amount::rounded))
        };
        let mut page = Page::default();
        notes::functions(&mut page, query, rows.iter().copied());
        FunctionCosts {
            runs: query.figures.runs(),
            frame: rows.iter().map(|&function| index.position(function)).collect(),
            columns,
            whole: chosen.sum() as f64,
            is_per_call: chosen.has_lines() && !chosen.is_peak,
            interval: rows.iter().map(interval).collect(),
            notes: page.notes.iter().filter(|note| !note.contains("--metric")).map(Text::from).collect(),
        }
    }
}

/// What is shown of a chosen function. Lists are by row, as in [`FunctionCosts`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Details {
    pairs: Pairs,
    threads: Option<Balance>,
    ranks: Option<Balance>,
    /// Self cost, by the position among the names.
    each_run: BTreeMap<usize, Vec<u64>>,
}

/// Callers and callees, the costliest first, with the figures of a mean run.
#[derive(Default, Serialize)]
struct Pairs {
    caller: Vec<usize>,
    callee: Vec<usize>,
    cost: Vec<Option<Amount>>,
    calls: Vec<Option<Amount>>,
}

#[derive(Serialize)]
struct Balance {
    cost: Option<Vec<PackedSpread>>,
    calls: Option<Vec<PackedSpread>>,
    slowest: Vec<Option<Text>>,
}

impl Details {
    pub fn new(query: &Query<'_, '_>, index: &FunctionIndex<'_>) -> Details {
        let (figures, metric, rows): (_, _, Vec<_>) =
            (query.figures, query.metric, query.functions().collect());
        let (mut pairs, calls) = (Pairs::default(), figures.calls());
        for pair in graph::pairs(query) {
            let cost = pair.per_run(query, metric).filter(|_| metric.detail == Detail::Stacks);
            pairs.caller.push(index.position(pair.arc.caller));
            pairs.callee.push(index.position(pair.arc.callee));
            pairs.cost.push(cost.map(|mean| Amount::of(mean, metric.unit)));
            pairs.calls.push(pair.per_run(query, calls).map(Amount::from));
        }
        let balance = |members: Members| {
            let costs: Vec<_> = rows.iter().map(|&function| members.costs(metric, function)).collect();
            let cost =
                column(costs.iter().map(|it| query.self_cost(it))).filter(|_| metric.name != calls.name);
            let calls = column(rows.iter().map(|&function| members.costs(calls, function).self_cost));
            let slowest = rows.iter().zip(&costs).map(|(&it, costs)| members::slowest(query, it, costs));
            Balance { cost, calls, slowest: slowest.map(|it| it.map(Text::from)).collect() }
        };
        Details {
            pairs,
            threads: (figures.threads() > figures.ranks()).then(|| balance(Members::Threads)),
            ranks: (figures.ranks() > figures.runs()).then(|| balance(Members::Ranks)),
            each_run: each_run(query, index, rows),
        }
    }
}

/// A run's value has the inlined code in it, so it is no use where a row's self cost does not.
fn each_run(
    query: &Query<'_, '_>,
    index: &FunctionIndex<'_>,
    mut rows: Vec<Function<'_>>,
) -> BTreeMap<usize, Vec<u64>> {
    let metric = query.metric;
    rows.retain(|&function| {
        let costs = metric.over_runs(function);
        costs.self_cost.is_some_and(|it| it.count() > 1 && it.sum() > 0)
            && costs.self_cost == query.self_cost(&costs)
    });
    rows.sort_by_cached_key(|&function| Reverse(metric.over_runs(function).self_cost.map(|it| it.sum())));
    let values =
        rows.iter().take(PLOTTED).map(|&function| (index.position(function), metric.each_run(function)));
    values.filter(|(_, values)| !values.is_empty()).collect()
}
