//! One row per metric of whole runs.

use tallyprof_profile::{Fact, Figures, Statistic};
use tallyprof_stats::Summary;

use super::{counters, phases};
use crate::fields::Fields;
use crate::options::View;
use crate::precision::{relative_margin, relative_standard_error};
use crate::query::{Maker, Query};
use crate::table::{Cell, Content, Dataset, Page, Row, Table};
use crate::units::{Mean, Unit, counted, grouped};

pub(super) const MAKER: Maker = Maker {
    keys: |_| fields().keys(),
    dataset: |query| Dataset {
        header: if query.options.with_marks { marks_as_extras(query) } else { Vec::new() },
        table: fields().table(query.top(&rows(query))),
    },
    page,
};

/// The metrics that come first, and what a line of them calls each.
const LEADING: [(&str, &str); 13] = [
    ("wall_ns", "wall"),
    ("user_ns", "user"),
    ("system_ns", "system"),
    ("max_rss_bytes", "peak memory"),
    ("executed_instructions", "instructions"),
    ("allocations", "allocations"),
    ("allocated_bytes", "allocated"),
    ("peak_heap_bytes", "peak heap"),
    ("leaked_bytes", "leaked"),
    ("minor_faults", "minor faults"),
    ("major_faults", "major faults"),
    ("voluntary_switches", "voluntary switches"),
    ("involuntary_switches", "involuntary switches"),
];

/// The reasons for an event to have no figure. If runs differ, the first is given.
const ABSENCES: [(Fact, &str); 2] = [(Fact::Uncounted, "not counted"), (Fact::Unsupported, "not supported")];

pub(crate) struct RunFigure<'a> {
    pub name: &'a str,
    pub unit: Unit,
    pub summary: Summary,
    pub values: Vec<u64>,
    /// Why no run measured it.
    absence: Option<&'static str>,
}

/// Where the columns for one run end, and those for many begin.
const MANY: u8 = 2;

pub(super) fn fields<'a>() -> Fields<'a, 'a, RunFigure<'a>> {
    let mut fields = Fields::<RunFigure<'a>>::new();
    fields.text("metric", |it| Some(it.name)).short("name").shown(0, "metric").shown(MANY, "metric");
    let spread = |it: &RunFigure<'a>| Cell::spread(Some(it.summary), it.unit);
    let value = fields.add("value", Content::Spread, spread).short("mean");
    value.part(1, "value", "sum").drawn(move |it| it.absence.map_or(spread(it), Cell::text));
    value.part(3, "runs", "n").part(4, "mean", "mean").part(5, "stddev", "stddev");
    value.part(8, "min", "min").spare(0).part(9, "max", "max").spare(0);
    fields.add("median", Content::Number, |it| Cell::mean(median(it), it.unit)).shown(7, "median").spare(1);
    let error = |it: &RunFigure<'a>| Cell::real(relative_standard_error(&it.summary), Unit::Share);
    // A mean of 0 was measured, but nothing is relative to it.
    let drawn = move |it: &RunFigure<'a>| if it.summary.sum() == 0 { Cell::Blank } else { error(it) };
    fields.add("relative_stderr", Content::Number, error).shown(6, "error").drawn(drawn);
    fields.share("relative_ci95", |it| relative_margin(&it.summary));
    fields.text("status", |it| it.absence.or(Some("measured")));
    fields
}

/// The phases and the counters, as far as there are any, for the head of another view.
pub(super) fn marks_as_extras<'a>(query: &Query<'a, '_>) -> Vec<(&'static str, Cell<'a>)> {
    let tables = [(View::Phases, phases::MAKER), (View::Counters, counters::MAKER)];
    let tables = tables.map(|(view, maker)| (view.name(), (maker.dataset)(query).table));
    let with_rows = tables.into_iter().filter(|(_, table)| !table.rows.is_empty());
    with_rows.map(|(name, table)| (name, Cell::list(table))).collect()
}

fn median(metric: &RunFigure<'_>) -> Option<Mean> {
    let mut values = metric.values.clone();
    values.sort_unstable();
    let (low, high) = (values.get(values.len().checked_sub(1)? / 2)?, values.get(values.len() / 2)?);
    Mean::new(u128::from(*low) + u128::from(*high), 2)
}

pub(crate) fn metrics(figures: &Figures) -> Vec<RunFigure<'_>> {
    let measured = figures.run_metrics().filter(|it| it.summary.count() > 0).map(|it| {
        let (name, unit) = (it.metric.name.as_str(), it.metric.unit.into());
        RunFigure { name, unit, summary: it.summary, values: it.values, absence: None }
    });
    let mut metrics: Vec<_> = measured.collect();
    for (fact, absence) in ABSENCES {
        for (name, _) in figures.facts(fact) {
            let (unit, summary, values, absence) =
                (Unit::Count, Summary::default(), Vec::new(), Some(absence));
            let is_new = metrics.iter().all(|metric| metric.name != name);
            metrics.extend(is_new.then_some(RunFigure { name, unit, summary, values, absence }));
        }
    }
    metrics.sort_by_key(|it| LEADING.iter().take_while(|&&(name, _)| name != it.name).count());
    metrics
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<RunFigure<'a>> {
    let wanted = metrics(query.figures).into_iter().filter(|metric| query.wants(metric.name));
    fields().sorted(wanted.collect(), query.sort)
}

pub(crate) fn label(metric: &str) -> &str {
    LEADING.iter().find(|&&(name, _)| name == metric).map_or(metric, |(_, label)| label)
}

/// Each metric in a few words, such as `wall 1.20 s ± 14.0 ms`. The page's notes explain the sign.
pub(super) fn phrases(figures: &Figures) -> Vec<String> {
    let phrase = |metric: &RunFigure<'_>| {
        let (label, unit, summary) = (label(metric.name), metric.unit, metric.summary);
        let mut phrase = format!("{label} {}", unit.mean(Mean::of(summary)?));
        if let Some(deviation) = summary.stddev() {
            phrase += &format!(" ± {}", unit.real(deviation));
        }
        if summary.count() < figures.runs() {
            phrase += &format!(" (in {} of {})", grouped(summary.count()), counted(figures.runs(), "run"));
        }
        Some(phrase)
    };
    metrics(figures).iter().filter_map(phrase).chain(uncounted_share(figures)).collect()
}

/// How much of the run a count of its instructions is likely to miss.
fn uncounted_share(figures: &Figures) -> Option<String> {
    let uncounted = figures.statistic(Statistic::SamplesInUncountedCode)?;
    let all = Some(uncounted + figures.statistic(Statistic::SamplesInCountedCode)?).filter(|&all| all > 0)?;
    let (share, samples) = (Unit::Share.real(uncounted as f64 / all as f64), counted(all as u64, "sample"));
    Some(format!("{share} of {samples} in uncounted code"))
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let rows = rows(query);
    let runs = query.figures.runs();
    match (rows.is_empty(), query.is_narrowed()) {
        (true, true) => page.say("No metric matches --filter."),
        (true, false) => page.say("The profile has no run metrics; `tallyprof record` measures them."),
        (false, _) => {
            let table = query.top_table(&rows, usize::MAX, |shown| draw(query, shown));
            page.section(format!("Metrics of {}", counted(runs, "run")), table);
            uncounted_share(query.figures)
                .into_iter()
                .for_each(|share| page.say(format!("There were {share}.")));
            wall_interval(&rows).into_iter().for_each(|sentence| page.say(sentence));
        }
    }
    if query.options.with_marks {
        phases::add_section(page, query, usize::MAX);
        counters::add_section(page, query, usize::MAX);
    }
    if runs == 1 {
        page.note("One run has no spread; -r 10 takes ten.");
    } else if !rows.is_empty() {
        page.note("stddev is between runs; error is the mean's relative standard error.");
    }
    if rows.iter().any(|metric| metric.absence.is_none() && metric.values.is_empty()) {
        page.note("There is no median: past 10,000 runs, each run's values are not kept.");
    }
}

fn wall_interval(metrics: &[RunFigure<'_>]) -> Option<String> {
    let wall = metrics.iter().find(|metric| metric.name == "wall_ns")?.summary;
    let (mean, interval) = (Unit::Nanoseconds.mean(Mean::of(wall)?), interval(wall, Unit::Nanoseconds)?);
    Some(format!("Mean wall time: {mean}; with 95% confidence, {interval}"))
}

/// The mean's 95% interval, by its ends: `±` is for standard deviations.
pub(crate) fn interval(summary: Summary, unit: Unit) -> Option<String> {
    let (mean, margin) = (summary.mean()?, relative_margin(&summary)?);
    Some(format!("{} to {}", unit.real(mean * (1.0 - margin).max(0.0)), unit.real(mean * (1.0 + margin))))
}

fn draw<'a>(query: &Query<'_, '_>, metrics: &[RunFigure<'a>]) -> Table<'a> {
    let (fields, runs) = (fields(), query.figures.runs());
    if runs == 1 {
        return fields.layout(..MANY, None).table(metrics, 0);
    }
    let mut table = fields.layout(MANY.., query.sort).table(metrics, 0);
    // A column that would only repeat the heading is left blank, and so takes no room.
    let is_partial = metrics.iter().any(|metric| (1..runs).contains(&metric.summary.count()));
    for (row, metric) in table.rows.iter_mut().zip(metrics) {
        match metric.absence {
            Some(absence) => *row = Row::new(vec![Cell::text(metric.name), Cell::Blank, Cell::text(absence)]),
            None if !is_partial => row.cells[1] = Cell::Blank,
            None => {}
        }
    }
    table
}
