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
fn slowest(figures: &Figures) -> Option<(&'static str, (&str, f64))> {
    loads(figures).find_map(|(_, words, load)| Some((words, load.slowest()?)))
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
        ("slowest", Extra::Cell(Cell::known(slowest(figures).map(|(_, (rank, _))| rank)))),
        ("balance", Extra::Table(Table::new(columns.map(|(name, it)| Column::new(name, it)).into(), rows))),
    ]
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, figures: &'a Figures) {
    let Some((words, (rank, excess))) = slowest(figures) else { return };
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
    let (within, together) = match figures.runs() {
        ..=1 => (String::new(), ""),
        runs => (format!(" in {}", counted(runs, "run")), " over all runs together"),
    };
    page.section(format!("Balance of {}{within}", counted(ranks, "rank")), Table::new(columns, rows));
    let excess = Unit::Share.real(excess);
    page.say(format!("The slowest{together} is {rank}: its {words} is {excess} above the mean."));
    if figures.runs() > 1 {
        page.note("In the tables, a rank counts once for each run or period; the most is that in any one.");
    }
}
