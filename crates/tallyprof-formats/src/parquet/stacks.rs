//! The tables of arcs, lines and stacks. Each has columns for time, and a twin with a row for each other metric.

use std::io;

use tallyprof_profile::{Arc, Detail, Figures, Line, MetricFigures, Stack};

use super::rows::{Emit, Layout, Source, count, function_id, id_of, reference};
use super::table::{Row, Value};

pub const LAYOUTS: &[Layout] = &[
    Layout { name: "arcs", model: || with_time(arc(None), [None; 2]), rows: arcs },
    Layout { name: "lines", model: || with_self_ns(line(None), None), rows: lines },
    Layout { name: "stacks", model: || with_self_ns(stack(None, None, None), None), rows: stacks },
    Layout { name: "arc_metrics", model: || with_value(arc(None), None), rows: arc_metrics },
    Layout { name: "line_metrics", model: || with_value(line(None), None), rows: line_metrics },
    Layout {
        name: "stack_metrics",
        model: || with_value(stack(None, None, None), None),
        rows: stack_metrics,
    },
];

fn with_time(mut row: Row<'_>, [calls, total_ns]: [Option<u128>; 2]) -> Row<'_> {
    row.extend([("calls", Value::Exact(calls)), ("total_ns", Value::Exact(total_ns))]);
    row
}

fn with_self_ns(mut row: Row<'_>, ns: Option<u128>) -> Row<'_> {
    row.push(("self_ns", Value::Exact(ns)));
    row
}

fn with_value<'a>(mut row: Row<'a>, value: Option<(&'a str, u128)>) -> Row<'a> {
    let (metric, value) = value.unzip();
    row.extend([("metric", Value::Text(metric)), ("value", Value::Exact(value))]);
    row
}

fn others(figures: &Figures) -> impl Iterator<Item = MetricFigures<'_>> {
    figures.metrics().into_iter().filter(|it| it.detail == Detail::Stacks && it.name != figures.cpu().name)
}

fn arc(arc: Option<Arc<'_>>) -> Row<'_> {
    let caller = reference(["caller_id", "caller"], arc.map(|it| it.caller));
    [caller, reference(["callee_id", "callee"], arc.map(|it| it.callee))].concat()
}

/// With inlined functions folded into their hosts.
fn arcs(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    let metrics = [figures.calls(), figures.cpu()];
    let arcs = figures.arcs().into_iter().map(|it| (it, metrics.map(|metric| metric.of_arc(it, false))));
    arcs.filter(|(_, totals)| totals.iter().any(|&it| it > Some(0)))
        .try_for_each(|(it, totals)| emit(with_time(arc(Some(it)), totals)))
}

fn arc_metrics(Source { figures, .. }: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    others(figures).try_for_each(|metric| {
        let with_total = |it| Some((it, metric.of_arc(it, false).filter(|&total| total > 0)?));
        let mut arcs = figures.arcs().into_iter().filter_map(with_total);
        arcs.try_for_each(|(it, total)| emit(with_value(arc(Some(it)), Some((&metric.total_field, total)))))
    })
}

fn line(line: Option<Line<'_>>) -> Row<'_> {
    let mut row = reference(["function_id", "function"], line.map(|line| line.host));
    row.extend([
        ("file", Value::Text(line.and_then(|it| it.file))),
        ("line", count(line.and_then(|it| it.line).map(u64::from))),
    ]);
    row
}

fn lines(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    let mut lines = source.figures.cpu().lines().filter(|it| it.self_cost > 0);
    lines.try_for_each(|it| emit(with_self_ns(line(Some(it)), Some(it.self_cost))))
}

fn line_metrics(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    others(source.figures).try_for_each(|metric| {
        let mut lines = metric.lines().filter(|it| it.self_cost > 0);
        lines.try_for_each(|it| emit(with_value(line(Some(it)), Some((&metric.self_field, it.self_cost)))))
    })
}

fn stack(id: Option<i64>, parent: Option<i64>, node: Option<Stack<'_>>) -> Row<'_> {
    let ids = vec![("stack_id", Value::Integer(id)), ("parent_id", Value::Integer(parent))];
    [ids, reference(["function_id", "function"], node.map(|node| node.function))].concat()
}

/// Each node of a metric's tree, with its self cost.
fn nodes(metric: MetricFigures<'_>) -> impl Iterator<Item = (Row<'_>, u128)> {
    let mut ids = Vec::<i64>::new();
    metric.stacks().into_iter().map(move |node| {
        let parent = node.parent.map(|parent| ids[parent]);
        let id = id_of(&[&parent.unwrap_or(0).to_le_bytes(), &function_id(node.function).to_le_bytes()]);
        ids.push(id);
        (stack(Some(id), parent, Some(node)), node.self_cost)
    })
}

fn stacks(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    nodes(source.figures.cpu()).try_for_each(|(row, ns)| emit(with_self_ns(row, Some(ns))))
}

fn stack_metrics(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    others(source.figures).try_for_each(|metric| {
        nodes(metric).try_for_each(|(row, cost)| emit(with_value(row, Some((&metric.self_field, cost)))))
    })
}
