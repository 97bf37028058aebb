//! The tables whose rows are summaries.
//!
//! A profile has no row for a function that it never saw, yet its runs may count as zeros for it. So
//! a row names its scope, and `scopes` says how many zeros each profile has for whatever it does not list.

use std::io;

use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{CounterKind, Detail, Kind, Measure, MetricFigures, Object};
use tallyprof_stats::Summary;

use super::rows::{Emit, Layout, Source, count, function, id_of, summary};
use super::table::{Row, Value};

const ACCESSES: &str = "accesses";

pub const LAYOUTS: &[Layout] = &[
    Layout { name: "scopes", model: || scope(None, None), rows: scopes },
    Layout { name: "functions", model: || scoped(function(None), None, None, None), rows: functions },
    Layout { name: "objects", model: || scoped(object(None), None, None, None), rows: objects },
    Layout { name: "metrics", model: || metric(None, None, None), rows: metrics },
    Layout { name: "phases", model: || phase(None, None, None), rows: phases },
];

/// A metric with stacks is measured in all code. Any other has a scope for each module, and one for the rest.
fn scope_name(metric: MetricFigures<'_>, module: Option<&str>) -> String {
    match module.filter(|_| metric.detail != Detail::Stacks) {
        Some(module) => format!("{} in {module}", metric.name),
        None if metric.name == CPU.name => "time".to_owned(),
        None => metric.name.clone(),
    }
}

fn scope(name: Option<&str>, runs: Option<u64>) -> Row<'_> {
    vec![("scope", Value::Text(name)), ("n", count(runs))]
}

fn scopes(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    emit(scope(Some(ACCESSES), Some(figures.memory_runs())))?;
    for metric in figures.metrics() {
        let modules =
            figures.modules().map(|(module, _)| Some(module)).filter(|_| metric.detail != Detail::Stacks);
        for module in modules.chain([None]) {
            emit(scope(Some(&scope_name(metric, module)), Some(metric.runs_in(module))))?;
        }
    }
    Ok(())
}

fn scoped<'a>(
    mut row: Row<'a>,
    metric: Option<&'a str>,
    scope: Option<&'a str>,
    over: Option<Summary>,
) -> Row<'a> {
    row.extend([("metric", Value::Text(metric)), ("scope", Value::Text(scope))]);
    row.extend(summary(over));
    row
}

fn functions(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    let (listed, metrics) = (figures.functions().map(|it| (it, true)), figures.metrics());
    for (it, is_listed) in listed.chain(figures.idle_functions().map(|it| (it, false))) {
        let (module, names) = (it.module().filter(|_| it.kind() == Kind::Physical), function(Some(it)));
        for &metric in metrics.iter().filter(|metric| metric.is_measured()) {
            let (costs, scope) = (metric.over_runs(it), scope_name(metric, module));
            let runs = costs.self_cost.map_or(0, |cost| cost.count());
            // An exception to its scope needs a row, even one that says that no run measured it.
            let is_needed =
                runs != metric.runs_in(module) || (metric.detail == Detail::Pairs && is_listed && runs > 0);
            let leaf = (metric.detail == Detail::Stacks)
                .then(|| (metric.self_field.replacen("self", "own", 1), costs.leaf_cost));
            let total = metric.has_totals().then(|| (metric.total_field.clone(), costs.total_cost));
            for (field, cost) in
                [Some((metric.self_field.clone(), costs.self_cost)), leaf, total].into_iter().flatten()
            {
                if is_needed || cost.is_some_and(|cost| cost.sum() > 0) {
                    let over = cost.and_then(|it| it.summary());
                    emit(scoped(names.clone(), Some(&field), Some(&scope), over))?;
                }
            }
        }
    }
    Ok(())
}

fn object<'a>(object: Option<&Object<'a>>) -> Row<'a> {
    let name = object.map(|object| object.name);
    let known = |text: Option<&'a String>| Value::Text(text.map(String::as_str).filter(|it| !it.is_empty()));
    let id = name.map(|it| {
        id_of(&[it.kind.name(), &it.name, &it.module, &it.file, &it.line.to_string()].map(str::as_bytes))
    });
    vec![
        ("object_id", Value::Integer(id)),
        ("object", known(name.map(|it| &it.name))),
        ("module", known(name.map(|it| &it.module))),
        ("file", known(name.map(|it| &it.file))),
        ("line", count(name.map(|it| it.line.into()).filter(|&line| line > 0))),
        ("kind", Value::Text(name.map(|it| it.kind.name()))),
    ]
}

fn objects(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    for it in source.figures.objects() {
        for (metric, over) in [("reads", it.reads), ("writes", it.writes)] {
            emit(scoped(object(Some(&it)), Some(metric), Some(ACCESSES), over))?;
        }
    }
    Ok(())
}

fn metric<'a>(kind: Option<&'a str>, name: Option<&'a str>, over: Option<Summary>) -> Row<'a> {
    [vec![("kind", Value::Text(kind)), ("metric", Value::Text(name))], summary(over)].concat()
}

fn metrics(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    figures
        .run_metrics()
        .try_for_each(|it| emit(metric(Some("run"), Some(&it.metric.name), Some(it.summary))))?;
    for (name, kind, stats) in figures.counters() {
        let over_runs = |measure| figures.per_run(name, measure).map(|it| it.summary);
        let over = match kind {
            CounterKind::Counter => over_runs(Measure::Total),
            CounterKind::Peak => over_runs(Measure::Peak),
            CounterKind::Tag => over_runs(Measure::Tagged),
            CounterKind::Observation => Some(stats.values),
        };
        emit(metric(Some(kind.name()), Some(name), over))?;
    }
    Ok(())
}

fn phase<'a>(name: Option<&'a str>, metric: Option<&'a str>, over: Option<Summary>) -> Row<'a> {
    [vec![("phase", Value::Text(name)), ("metric", Value::Text(metric))], summary(over)].concat()
}

fn phases(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    for (name, it) in source.figures.phases() {
        let all = [
            ("span_ns", it.span_ns),
            ("covered_ns", it.covered_ns),
            ("busy_ns", it.busy_ns),
            ("workers", it.workers),
        ];
        let mut measured = all.into_iter().filter(|(_, over)| over.count() > 0);
        measured.try_for_each(|(metric, over)| emit(phase(Some(name), Some(metric), Some(over))))?;
    }
    Ok(())
}
