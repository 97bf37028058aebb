//! One row per function of own code, and reason for waiting.

use std::cmp::Reverse;

use tallyprof_profile::metrics::{READY, WAIT};
use tallyprof_profile::{Kind, MetricFigures, Placeholder, Statistic};

use super::{annotated, heap, notes, suggestions};
use crate::fields::Fields;
use crate::options::View;
use crate::query::{DEFAULT_ROWS, Maker, Query};
use crate::shorten;
use crate::sites::SiteGroup;
use crate::table::{Block, Cell, Content, Emphasis, Page, Suggestion, Table};
use crate::units::{Mean, Unit};

pub(super) const MAKER: Maker = Maker {
    keys: |query| fields(query).keys(),
    dataset: |query| fields(query).table(query.top(&rows(query))).into(),
    page,
};

/// Less in a run is nothing to speak of, however short the run is.
const LEAST_NS: u128 = 10_000_000;
/// Waits that matter are in the summary from one part in so many of the CPU time.
const LEAST_PART: u128 = 20;
const NAME_COLUMNS: usize = 60;

/// How much of the story of a run its waits are.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Prominence {
    None,
    Part,
    Most,
}

fn metric<'a>(query: &Query<'a, '_>) -> Option<MetricFigures<'a>> {
    query.figures.metric(&WAIT).filter(MetricFigures::is_measured)
}

fn is_the_profilers(row: &SiteGroup<'_>) -> bool {
    let function = row.first().function;
    function.kind() == Kind::Placeholder && function.name() == Placeholder::Overhead.name()
}

/// Such a wait only mirrors what others do.
fn is_set_apart(row: &SiteGroup<'_>) -> bool {
    row.first().is_idle || row.first().reason == "join" || is_the_profilers(row)
}

fn fields<'q, 'a>(query: &'q Query<'a, '_>) -> Fields<'q, 'a, SiteGroup<'a>> {
    let (mut fields, metric) = (Fields::<SiteGroup<'a>>::new(), metric(query));
    let name = fields.text("function", |it| Some(it.first().function.name()));
    name.short("name").shown(4, "function").drawn(|it| query.symbol("", it.first().function));
    let file = fields.add("file", Content::Path, |it| Cell::known(it.first().file)).shown(3, "line");
    file.drawn(|it| annotated::location(query, it.first().file, it.first().line)).spare(0);
    fields.total("line", Unit::Ordinal, |it| it.first().line);
    fields.text("reason", |it| Some(it.first().reason)).shown(1, "reason").drawn(|it| {
        Cell::text(it.first().reason.to_owned() + if it.first().is_idle { ", idle" } else { "" })
    });
    fields
        .spread(&WAIT.name, Unit::Nanoseconds, move |it| metric?.over_runs_at(&it.sites))
        .short("self")
        .shown(0, "wait");
    fields.flag("idle", |it| it.first().is_idle);
    let lock = fields.text("lock", |it| it.first().object).shown(2, "on");
    lock.drawn(|it| it.first().object.map_or(Cell::Blank, Cell::text)).spare(1);
    fields.text("module", |it| it.first().function.module());
    fields
}

fn rows<'a>(query: &Query<'a, '_>) -> Vec<SiteGroup<'a>> {
    let mut rows = metric(query).map(SiteGroup::all).unwrap_or_default();
    rows.retain(|row| query.wants(row.first().function.name()));
    rows.sort_by_key(|row| (is_set_apart(row), is_the_profilers(row), Reverse(row.cost())));
    fields(query).sorted(rows, query.sort)
}

/// A run mostly waits if for most of its time no thread could run, or if its threads wait longer than they run.
pub(crate) fn prominence(query: &Query<'_, '_>) -> Prominence {
    let (figures, rows) = (query.figures, rows(query));
    let sum = |is_wanted: fn(&SiteGroup<'_>) -> bool| {
        rows.iter().filter(|it| is_wanted(it)).map(SiteGroup::cost).sum()
    };
    let (programs_ns, telling_ns): (u128, u128) =
        (sum(|it| !is_the_profilers(it)), sum(|it| !is_set_apart(it)));
    let of_whole = |statistic| figures.statistic(statistic).filter(|_| figures.is_whole());
    let cpu_ns = if figures.cpu().is_measured() {
        figures.cpu().sum()
    } else {
        of_whole(Statistic::CpuNs).unwrap_or(0)
    };
    let ready_ns = figures.metric(&READY).map_or(0, |it| it.sum());
    let blocked_ns =
        of_whole(Statistic::IdleNs).map_or(programs_ns, |ns| ns.saturating_sub(ready_ns).min(programs_ns));
    let least_ns = LEAST_NS * u128::from(figures.runs());
    let mostly_waits = blocked_ns > (cpu_ns + ready_ns).max(least_ns) || telling_ns > cpu_ns.max(least_ns);
    // Whoever records the heap asks about that first.
    if mostly_waits && !heap::has_data(query) {
        Prominence::Most
    } else if telling_ns > (cpu_ns / LEAST_PART).max(least_ns) {
        Prominence::Part
    } else {
        Prominence::None
    }
}

/// For a run that mostly waits.
pub(crate) fn headline(query: &Query<'_, '_>) -> Option<String> {
    let rows = rows(query);
    let longest_ns = rows.iter().filter(|row| !is_the_profilers(row)).map(SiteGroup::cost).max()?;
    // A moment's wait for a disk is not why a service is idle for an hour.
    let row = rows.iter().find(|row| row.cost() * 1000 >= longest_ns)?;
    let site = row.first();
    let time = Unit::Nanoseconds.mean(Mean::new(row.cost(), metric(query)?.runs())?);
    let place =
        site.file.map(|file| format!(" at {}", query.naming().location(file, site.line))).unwrap_or_default();
    let (name, reason) = (shorten::name(site.function.name(), NAME_COLUMNS), row.reason());
    Some(format!("The run mostly waits: {time} in {name}{place} ({reason})."))
}

fn table<'a>(query: &Query<'a, '_>, shown: &[SiteGroup<'a>]) -> Table<'a> {
    let mut table = fields(query).layout(.., query.sort).table(shown, query.figures.runs());
    let set_apart = table.rows.iter_mut().zip(shown).filter(|(_, row)| is_set_apart(row));
    set_apart.for_each(|(drawn, _)| drawn.emphasis = Emphasis::Faint);
    table
}

pub(super) fn brief<'a>(query: &Query<'a, '_>, most_rows: usize) -> Block<'a> {
    let rows = rows(query);
    Block::Table(table(query, &rows[..rows.len().min(most_rows)]))
}

pub(super) fn add_section<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, default_rows: usize) {
    let table = query.top_table(&rows(query), default_rows, |shown| {
        page.note("Waits are added up over threads, and put down to the nearest function of your own code.");
        if shown.iter().any(is_set_apart) {
            page.note(
                "Joins come last, with idle waits: those for work, or for the work that a thread handed out.",
            );
        }
        notes::placeholders(page, shown.iter().map(|row| row.first().function));
        table(query, shown)
    });
    page.section(notes::per_run("Waits", query), table);
}

pub(super) fn suggestion(query: &Query<'_, '_>) -> Option<Suggestion> {
    suggestions::view(query, View::Waits, "all waits")
}

fn page<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    match (metric(query), rows(query).is_empty()) {
        (None, _) => {
            page.say("Waits were not measured; `tallyprof record` measures them, unless it has --no-waits.")
        }
        (Some(metric), true) if metric.sum() > 0 && !query.is_narrowed() => page
            .say("The profile does not tell the reasons for its waits; --metric wait shows their functions."),
        (_, true) if query.is_narrowed() => page.say("No function that waited matches."),
        (_, true) => page.say("No thread was seen waiting."),
        (_, false) => {
            add_section(page, query, DEFAULT_ROWS);
            if query.options.metric.is_none() {
                let callers = suggestions::view(query, View::Graph, "the callers of each wait");
                page.next.extend(callers.and_then(|it| it.with("metric", &WAIT.label)));
            }
        }
    }
}
