//! The rows that one profile gives each table.

use std::io;

use tallyprof_profile::{Fact, Figures, Function, Kind};
use tallyprof_stats::Summary;
use twox_hash::XxHash3_128;

use super::table::{Row, Value};

pub type Emit<'e> = dyn FnMut(Row<'_>) -> io::Result<()> + 'e;

/// A table, but for the columns that all have.
pub struct Layout {
    pub name: &'static str,
    /// A row of nulls, which gives the columns even to a table that stays empty.
    pub model: fn() -> Row<'static>,
    pub rows: fn(&Source<'_>, &mut Emit<'_>) -> io::Result<()>,
}

pub struct Source<'a> {
    pub path: &'a str,
    pub figures: &'a Figures,
}

pub const LAYOUTS: &[Layout] = &[
    Layout { name: "profiles", model: || profile(None), rows: |source, emit| emit(profile(Some(source))) },
    Layout { name: "facts", model: || fact(None, None, None), rows: facts },
];

pub fn count(count: Option<u64>) -> Value<'static> {
    Value::Integer(count.and_then(|count| count.try_into().ok()))
}

/// The same in every export.
pub fn id_of(parts: &[&[u8]]) -> i64 {
    XxHash3_128::oneshot(&parts.join(&0)) as i64
}

fn kind_name(function: Function<'_>) -> &'static str {
    match function.kind() {
        Kind::Physical => "physical",
        Kind::Inlined => "inlined",
        Kind::Placeholder => "placeholder",
    }
}

/// Of all that tells functions apart in a merge.
pub fn function_id(function: Function<'_>) -> i64 {
    let (module, build) = (function.module().unwrap_or(""), function.only_build().unwrap_or(""));
    id_of(&[module, kind_name(function), function.file_key(), function.name(), build].map(str::as_bytes))
}

pub fn reference<'a>([id, name]: [&'static str; 2], function: Option<Function<'a>>) -> Row<'a> {
    vec![(id, Value::Integer(function.map(function_id))), (name, Value::Text(function.map(|it| it.name())))]
}

pub fn function(function: Option<Function<'_>>) -> Row<'_> {
    let mut row = reference(["function_id", "function"], function);
    row.extend([
        ("module", Value::Text(function.and_then(|it| it.module()))),
        ("file", Value::Text(function.and_then(|it| it.file()))),
        ("kind", Value::Text(function.map(kind_name))),
    ]);
    row
}

/// The fields that merge. M2 comes from the exact variance, since sums of squares cancel in doubles.
pub fn summary(summary: Option<Summary>) -> Row<'static> {
    let all = summary.unwrap_or_default();
    let measured = summary.filter(|summary| summary.count() > 0);
    let squares = match all.sum_of_squares() {
        [low, high, 0] => Some(u128::from(high) << 64 | u128::from(low)),
        _ => None,
    };
    let m2 = |it: Summary| it.variance().map_or(0.0, |variance| variance * (it.count() - 1) as f64);
    vec![
        ("n", count(Some(all.count()))),
        ("sum", Value::Exact(measured.map(|it| it.sum()))),
        ("sum_of_squares", Value::Exact(measured.and(squares))),
        ("min", Value::Exact(all.min().map(u128::from))),
        ("max", Value::Exact(all.max().map(u128::from))),
        ("mean", Value::Real(all.mean())),
        ("m2", Value::Real(measured.map(m2))),
    ]
}

fn profile<'a>(source: Option<&Source<'a>>) -> Row<'a> {
    let figures = source.map(|source| source.figures);
    let started = figures.and_then(|it| it.run_starts().find(|&ns| ns > 0));
    vec![
        ("path", Value::Text(source.map(|source| source.path))),
        ("started", Value::Time(started.map(|ns| (ns / 1000) as i64))),
        ("runs", count(figures.map(Figures::runs))),
        ("ranks", count(figures.map(Figures::ranks))),
        ("threads", count(figures.map(Figures::threads).filter(|&threads| threads > 0))),
    ]
}

fn fact<'a>(kind: Option<&'a str>, text: Option<&'a str>, ranks: Option<u64>) -> Row<'a> {
    vec![("kind", Value::Text(kind)), ("text", Value::Text(text)), ("ranks", count(ranks))]
}

fn facts(source: &Source<'_>, emit: &mut Emit<'_>) -> io::Result<()> {
    for kind in [Fact::Command, Fact::Host, Fact::Cpu, Fact::Sampler, Fact::Label, Fact::Failure] {
        let mut texts = source.figures.facts(kind);
        texts.try_for_each(|(text, ranks)| emit(fact(Some(kind.key()), Some(text), Some(ranks))))?;
    }
    source.figures.warnings().iter().try_for_each(|text| emit(fact(Some("warning"), Some(text), None)))
}
