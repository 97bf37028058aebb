//! One row per metric of whole runs.

use tallyprof_profile::{Fact, Figures};
use tallyprof_stats::Summary;

use super::{Maker, counters, phases};
use crate::fields::{Field, Fields};
use crate::mean::Mean;
use crate::page::Page;
use crate::precision::{relative_margin, relative_standard_error};
use crate::query::Query;
use crate::table::{Cell, Column, Content, Dataset, Row, Table};
use crate::units::{Unit, counted, grouped};

pub(super) const MAKER: Maker = Maker {
    name: "runs",
    purpose: "wall time, CPU time and memory of whole runs",
    has_functions: false,
    keys: || fields().keys(),
    dataset: |query| Dataset {
        header: if query.options.with_marks { super::marks_as_extras(query) } else { Vec::new() },
        table: fields().table(query.top(&rows(query))),
    },
    page,
};

/// The metrics that come first, and what a line of them calls each.
const LEADING: [(&str, &str); 8] = [
    ("wall_ns", "wall"),
    ("user_ns", "user"),
    ("system_ns", "system"),
    ("max_rss_bytes", "peak memory"),
    ("minor_faults", "minor faults"),
    ("major_faults", "major faults"),
    ("voluntary_switches", "voluntary switches"),
    ("involuntary_switches", "involuntary switches"),
];

/// The reasons for an event to have no figure. If runs differ, the first is given.
const ABSENCES: [(Fact, &str); 2] = [(Fact::Uncounted, "not counted"), (Fact::Unsupported, "not supported")];

pub(crate) struct Metric<'a> {
    pub name: &'a str,
    pub summary: Summary,
    pub values: Vec<u64>,
    /// Why no run measured it.
    absence: Option<&'static str>,
}

pub(super) fn fields<'a>() -> Fields<'a, Metric<'a>> {
    let field = Field::<Metric<'a>>::new;
    Fields(vec![
        field("metric", Content::Text, |metric| Cell::text(metric.name)).short("name"),
        field("value", Content::Spread, |metric| Cell::spread(Some(metric.summary), Unit::of(metric.name)))
            .short("mean"),
        field("median", Content::Number, |metric| Cell::mean(median(metric), Unit::of(metric.name))),
        field("relative_stderr", Content::Number, standard_error),
        field("relative_ci95", Content::Number, |metric| {
            Cell::real(relative_margin(&metric.summary), Unit::Share)
        }),
        field("status", Content::Text, |metric| Cell::text(metric.absence.unwrap_or("measured"))),
    ])
}

fn standard_error<'a>(metric: &Metric<'a>) -> Cell<'a> {
    Cell::real(relative_standard_error(&metric.summary), Unit::Share)
}

fn median(metric: &Metric<'_>) -> Option<Mean> {
    let mut values = metric.values.clone();
    values.sort_unstable();
    let (low, high) = (values.get(values.len().checked_sub(1)? / 2)?, values.get(values.len() / 2)?);
    Mean::new(u128::from(*low) + u128::from(*high), 2)
}

pub(crate) fn metrics(figures: &Figures) -> Vec<Metric<'_>> {
    let measured = figures.metrics().filter(|metric| metric.summary.count() > 0);
    let mut metrics: Vec<_> = measured
        .map(|metric| Metric {
            name: metric.name,
            summary: metric.summary,
            values: metric.values,
            absence: None,
        })
        .collect();
    for (fact, absence) in ABSENCES {
        for (name, _) in figures.facts(fact) {
            if metrics.iter().all(|metric| metric.name != name) {
                metrics.push(Metric {
                    name,
                    summary: Summary::default(),
                    values: vec![],
                    absence: Some(absence),
                });
            }
        }
    }
    metrics.sort_by_key(|metric| {
        LEADING.iter().position(|&(name, _)| name == metric.name).unwrap_or(LEADING.len())
    });
    metrics
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<Metric<'a>> {
    let mut rows = metrics(query.figures);
    rows.retain(|metric| query.wants(metric.name));
    fields().sort(&mut rows, query.sort);
    rows
}

pub(crate) fn label(metric: &str) -> &str {
    LEADING.iter().find(|&&(name, _)| name == metric).map_or(metric, |(_, label)| label)
}

/// Each metric in a few words, such as `wall 1.20 s ± 14.0 ms`. The page's notes explain the sign.
pub(super) fn phrases(figures: &Figures) -> Vec<String> {
    let phrase = |metric: &Metric<'_>| {
        let (label, unit, summary) = (label(metric.name), Unit::of(metric.name), metric.summary);
        let mut phrase = format!("{label} {}", unit.mean(Mean::of(&summary)?));
        if let Some(deviation) = summary.stddev() {
            phrase += &format!(" ± {}", unit.real(deviation));
        }
        if summary.count() < figures.runs() {
            phrase += &format!(" (in {} of {})", grouped(summary.count()), counted(figures.runs(), "run"));
        }
        Some(phrase)
    };
    metrics(figures).iter().filter_map(phrase).collect()
}

fn page<'a>(query: &Query<'a, '_>) -> Page<'a> {
    let mut page = Page::default();
    let rows = rows(query);
    let runs = query.figures.runs();
    match (rows.is_empty(), query.is_narrowed()) {
        (true, true) => page.say("No metric matches --filter."),
        (true, false) => page.say("The profile has no run metrics; `tallyprof record` measures them."),
        (false, _) => {
            let draw =
                |metrics: &[Metric<'a>]| if runs == 1 { draw_one(metrics) } else { draw_many(metrics, runs) };
            page.section(
                format!("Metrics of {}", counted(runs, "run")),
                query.top_table(&rows, usize::MAX, draw),
            );
            wall_interval(&rows).into_iter().for_each(|sentence| page.say(sentence));
        }
    }
    if query.options.with_marks {
        phases::add_section(&mut page, query, usize::MAX);
        counters::add_section(&mut page, query, usize::MAX);
    }
    if runs == 1 {
        page.note("One run has no spread; -r 10 takes ten.");
    } else if !rows.is_empty() {
        page.note("stddev is between runs; error is the mean's relative standard error.");
    }
    if rows.iter().any(|metric| metric.absence.is_none() && metric.values.is_empty()) {
        page.note("There is no median: past 10,000 runs, each run's values are not kept.");
    }
    page
}

fn wall_interval(metrics: &[Metric<'_>]) -> Option<String> {
    let wall = metrics.iter().find(|metric| metric.name == "wall_ns")?.summary;
    let (mean, margin) =
        (Unit::Nanoseconds.mean(Mean::of(&wall)?), Unit::Share.real(relative_margin(&wall)?));
    Some(format!("Mean wall time: {mean} ± {margin} (95% confidence interval)"))
}

fn draw_one<'a>(metrics: &[Metric<'a>]) -> Table<'a> {
    let row = |metric: &Metric<'a>| {
        let value = Cell::Total(metric.summary.sum(), Unit::of(metric.name));
        Row::new(vec![Cell::text(metric.name), metric.absence.map_or(value, Cell::text)])
    };
    Table::new(vec![Column::new("metric", Content::Text), Column::number("value")], metrics.iter().map(row))
}

fn draw_many<'a>(metrics: &[Metric<'a>], all_runs: u64) -> Table<'a> {
    let columns = vec![
        Column::new("metric", Content::Text),
        Column::number("runs"),
        Column::number("mean"),
        Column::number("stddev"),
        Column::number("error"),
        Column::number("median").spare(1),
        Column::number("min").spare(0),
        Column::number("max").spare(0),
    ];
    // A column that would only repeat the heading is left blank, and so takes no room.
    let is_partial = metrics.iter().any(|metric| (1..all_runs).contains(&metric.summary.count()));
    let row = |metric: &Metric<'a>| {
        if let Some(absence) = metric.absence {
            return Row::new(vec![Cell::text(metric.name), Cell::Blank, Cell::text(absence)]);
        }
        let unit = Unit::of(metric.name);
        let [runs, _, mean, stddev, min, max] = Cell::spread(Some(metric.summary), unit).spread_parts();
        // A mean of 0 was measured, but nothing is relative to it.
        let error = if metric.summary.sum() == 0 { Cell::Blank } else { standard_error(metric) };
        Row::new(vec![
            Cell::text(metric.name),
            if is_partial { runs } else { Cell::Blank },
            mean,
            stddev,
            error,
            Cell::mean(median(metric), unit),
            min,
            max,
        ])
    };
    Table::new(columns, metrics.iter().map(row))
}
