//! How evenly whole ranks are loaded.

use tallyprof_profile::{Figures, Load};
use tallyprof_stats::Summary;

use crate::page::Page;
use crate::table::{Cell, Column, Content, Extra, Row, Table};
use crate::units::{Unit, counted};

/// By name, with the words for people.
const FIGURES: [(&str, &str); 4] = [
    (Load::COMPUTE, "CPU time outside MPI"),
    (Load::MPI, "CPU time in MPI"),
    (Load::METRICS[0], "wall time"),
    (Load::METRICS[1], "peak memory"),
];

/// By how much the greatest value exceeds the mean, as a fraction.
pub(super) fn imbalance(summary: Option<Summary>) -> Option<f64> {
    let summary = summary.filter(|summary| summary.sum() > 0)?;
    let paced = u128::from(summary.max()?) * u128::from(summary.count());
    Some(paced.saturating_sub(summary.sum()) as f64 / summary.sum() as f64)
}

fn loads(figures: &Figures) -> impl Iterator<Item = (&'static str, &'static str, &Load)> {
    let all = FIGURES.into_iter().filter_map(|(name, words)| Some((name, words, figures.load(name)?)));
    all.filter(|(.., load)| load.summary.count() > 1)
}

/// By its own work, or else by the clock.
fn slowest(figures: &Figures) -> Option<(&'static str, &Load)> {
    let mut times = loads(figures).filter(|(name, ..)| [Load::COMPUTE, Load::METRICS[0]].contains(name));
    times.find(|(.., load)| load.summary.sum() > 0).map(|(_, words, load)| (words, load))
}

/// No rank has the most of nothing.
fn leader(load: &Load) -> [Cell<'_>; 2] {
    [&load.rank, &load.host]
        .map(|text| Cell::known(Some(&text[..]).filter(|it| !it.is_empty() && load.summary.sum() > 0)))
}

pub(super) fn extras(figures: &Figures) -> Vec<(&'static str, Extra<'_>)> {
    let columns = [
        ("metric", Content::Text),
        ("value", Content::Spread),
        ("imbalance", Content::Number),
        ("rank", Content::Text),
        ("host", Content::Text),
    ];
    let rows = loads(figures).map(|(name, _, load)| {
        let over_ranks = Some(load.summary);
        let cells = [
            Cell::text(name),
            Cell::spread(over_ranks, Unit::of(name)),
            Cell::real(imbalance(over_ranks), Unit::Share),
        ];
        Row::new(cells.into_iter().chain(leader(load)).collect())
    });
    vec![
        ("slowest", Extra::Cell(Cell::known(slowest(figures).map(|(_, load)| &load.rank[..])))),
        ("balance", Extra::Table(Table::new(columns.map(|(name, it)| Column::new(name, it)).into(), rows))),
    ]
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, figures: &'a Figures) {
    let Some((words, slowest)) = slowest(figures) else { return };
    let ranks = loads(figures).map(|(.., load)| load.summary.count()).max().unwrap_or(0);
    let rows = loads(figures).filter(|(.., load)| load.summary.sum() > 0).map(|(name, words, load)| {
        let [_, _, mean, _, min, max] = Cell::spread(Some(load.summary), Unit::of(name)).spread_parts();
        let cells = [min, mean, max, Cell::real(imbalance(Some(load.summary)), Unit::Share)];
        Row::new(cells.into_iter().chain(leader(load)).chain([Cell::text(words)]).collect()).out_of(ranks)
    });
    let mut columns = Vec::from(["min", "mean", "max", "imbalance"].map(Column::number));
    columns.extend([
        Column::new("most in", Content::Path),
        Column::new("on host", Content::Text).spare(0),
        Column::new("figure", Content::Text),
    ]);
    page.section(format!("Balance of {}", counted(ranks, "rank")), Table::new(columns, rows));
    let excess = Unit::Share.real(imbalance(Some(slowest.summary)).unwrap_or(0.0));
    page.say(format!("The slowest is {}: its {words} is {excess} above the mean.", slowest.rank));
}
