//! How evenly whole ranks are loaded.

use tallyprof_profile::{Figures, Load};
use tallyprof_stats::Summary;

use crate::fields::Fields;
use crate::table::{Cell, Content, Page};
use crate::units::{Unit, counted};

/// By name, with the words for people.
const FIGURES: [(&str, &str); 5] = [
    (Load::OWN, "time outside MPI"),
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

/// With its name and its words.
type Row<'a> = (&'static str, &'static str, &'a Load);

fn loads(figures: &Figures) -> impl Iterator<Item = Row<'_>> {
    let all = FIGURES.into_iter().filter_map(|(name, words)| Some((name, words, figures.load(name)?)));
    all.filter(|(.., load)| load.summary.count() > 1)
}

/// By its own work and waits, or else by the first figure that all ranks have.
fn slowest(figures: &Figures) -> Option<(&'static str, (&str, f64))> {
    let ranks = loads(figures).map(|(.., load)| load.summary.count()).max()?;
    loads(figures)
        .filter(|(.., load)| load.summary.count() == ranks)
        .find_map(|(_, words, load)| Some((words, load.slowest()?)))
}

fn fields<'a>() -> Fields<'a, 'a, Row<'a>> {
    let mut fields = Fields::<Row<'a>>::new();
    // No rank has the most of nothing.
    let leader = |load: &Load, text: &'a str| {
        Cell::known(Some(text).filter(|it| !it.is_empty() && load.summary.sum() > 0))
    };
    fields.text("metric", |it| Some(it.0)).shown(4, "figure").drawn(|it| Cell::text(it.1));
    let value = fields.add("value", Content::Spread, |it| Cell::spread(Some(it.2.summary), Unit::of(it.0)));
    value.part(0, "min", "min").part(0, "mean", "mean").part(0, "max", "max");
    fields.share("imbalance", |it| imbalance(Some(it.2.summary))).shown(1, "imbalance");
    fields.add("rank", Content::Path, move |it| leader(it.2, &it.2.rank)).shown(2, "most in");
    fields.add("host", Content::Text, move |it| leader(it.2, &it.2.host)).shown(3, "on host").spare(0);
    fields
}

pub(super) fn extras(figures: &Figures) -> Vec<(&'static str, Cell<'_>)> {
    let balance = Cell::list(fields().table(&Vec::from_iter(loads(figures))));
    vec![("slowest", Cell::known(slowest(figures).map(|(_, (rank, _))| rank))), ("balance", balance)]
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, figures: &'a Figures) {
    let Some((words, (rank, excess))) = slowest(figures) else { return };
    let ranks = loads(figures).map(|(.., load)| load.summary.count()).max().unwrap_or(0);
    let rows: Vec<_> = loads(figures).filter(|(.., load)| load.summary.sum() > 0).collect();
    let (within, together) = match figures.runs() {
        ..=1 => (String::new(), ""),
        runs => (format!(" in {}", counted(runs, "run")), " over all runs together"),
    };
    let table = fields().layout(.., None).table(&rows, ranks);
    page.section(format!("Balance of {}{within}", counted(ranks, "rank")), table);
    let excess = Unit::Share.real(excess);
    page.say(format!("The slowest{together} is {rank}: its {words} is {excess} above the mean."));
    if figures.runs() > 1 {
        page.note("In the tables, a rank counts once for each run or period; the most is that in any one.");
    }
}
