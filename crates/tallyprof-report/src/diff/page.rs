//! A diff for people.

use tallyprof_profile::Fact;

use super::changes::Diff;
use super::evidence::MOST_RUNS;
use super::figure::Side;
use super::gate;
use super::judge::{Row, Verdict};
use crate::mean::Mean;
use crate::options::Format;
use crate::page::{Block, Page};
use crate::query::{more, row_limit};
use crate::table::{self, Cell, Column, Content, Emphasis, Symbol, Table};
use crate::units::{Unit, counted, grouped};

const DEFAULT_ROWS: usize = 12;
/// An interval from below 0 to above this says nothing, and its digits would crowd out a column.
const BOUNDLESS: f64 = 9.99;
const COMMANDS_AT_MOST: usize = 3;

pub(super) fn page<'a>(diff: &'a Diff<'_>, format: Format, top: Option<usize>) -> Page<'a> {
    let mut page = tables(diff, row_limit(top, DEFAULT_ROWS));
    page.blocks.insert(0, Block::Facts(facts(diff)));
    // A terminal shows the end of a report, and a browser its start.
    let place = if format == Format::Markdown { 0 } else { page.blocks.len() };
    page.blocks.splice(place..place, [Block::Heading("Result".to_owned()), Block::Sentence(result(diff))]);
    page
}

pub(super) fn tables<'a>(diff: &'a Diff<'_>, limit: usize) -> Page<'a> {
    let mut page = Page::default();
    for rows in diff.tables().filter(|rows| rows.iter().any(|row| row.figure.both().is_some())) {
        add_section(&mut page, diff, rows, limit);
    }
    for (side, heading) in [(Side::New, "Appeared"), (Side::Old, "Vanished")] {
        add_lone_subjects(&mut page, diff, side, heading, limit);
    }
    explain(&mut page, diff);
    page
}

pub(super) fn result(diff: &Diff<'_>) -> String {
    diff.regression().unwrap_or_else(|| conclusion(diff))
}

pub(super) fn facts(diff: &Diff<'_>) -> Vec<(&'static str, Vec<String>)> {
    let mut facts = Vec::new();
    for side in Side::BOTH {
        let figures = diff.sides[side as usize];
        let commands = figures.facts(Fact::Command).take(COMMANDS_AT_MOST);
        facts.extend(commands.map(|(command, _)| (side.name(), vec![command.to_owned()])));
    }
    let [old, new] = diff.sides.map(|side| grouped(side.runs()));
    let runs =
        if diff.paired { format!("{old} interleaved pairs") } else { format!("{old} old and {new} new") };
    facts.push(("runs", vec![runs]));
    facts
}

/// Of many rows, only those are shown that have something to say.
fn is_shown(row: &Row<'_>) -> bool {
    let is_same_count = !row.figure.is_time() && !row.figure.is_sampled() && row.verdict == Verdict::Same;
    !row.kind.is_ranked || (row.figure.is_comparable() && !is_same_count)
}

fn add_section<'a>(page: &mut Page<'a>, diff: &Diff<'_>, rows: &'a [Row<'_>], limit: usize) {
    let (mut shown, hidden): (Vec<_>, Vec<_>) = rows.iter().partition(|row| is_shown(row));
    let left_out = shown.split_off(if rows[0].kind.is_ranked { limit.min(shown.len()) } else { shown.len() });
    let slight = hidden.iter().filter(|row| row.figure.is_slight()).count();
    let same = hidden.iter().filter(|row| row.verdict == Verdict::Same).count();
    let reasons = [
        (
            slight,
            if rows[0].figure.is_time() {
                "under 1% of the time, not tested"
            } else {
                "under 1% of all, not tested"
            },
        ),
        (same, "the same"),
        (hidden.len() - slight - same, "measured on one side only"),
    ];
    let reasons = reasons.iter().filter(|(count, _)| *count > 0);
    let remarks =
        reasons.map(|(count, reason)| format!("{}: {reason}", counted(*count as u64, rows[0].kind.noun)));
    let remarks: Vec<_> =
        (!left_out.is_empty()).then(|| more(left_out.len())).into_iter().chain(remarks).collect();
    let footer = (!remarks.is_empty()).then(|| remarks.join(". ") + ".");
    page.blocks.push(Block::Heading(rows[0].figure.heading.to_string()));
    match shown.is_empty() {
        true => page.blocks.extend(footer.map(Block::Sentence)),
        false => page.blocks.push(Block::Table(Table { footer, ..draw(diff, &shown) })),
    }
}

pub(super) fn draw<'a>(diff: &Diff<'_>, rows: &[&'a Row<'_>]) -> Table<'a> {
    let columns = vec![
        Column::new("verdict", Content::Text),
        Column::number("change"),
        Column::number("95% interval"),
        Column::number("old").spare(2),
        Column::number("new").spare(2),
        Column::number("needs").spare(1),
        Column::new(rows[0].kind.noun, Content::Text),
        Column::new("module", Content::Text).spare(0),
    ];
    let fewest_runs = diff.sides[0].runs().min(diff.sides[1].runs());
    let cells = |row: &&'a Row<'_>| {
        let cells = vec![
            Cell::text(row.verdict.name()),
            change(row),
            interval(row),
            mean(row, Side::Old),
            mean(row, Side::New),
            needs(row),
            symbol(row),
            row.figure.subject.module.map_or(Cell::Blank, Cell::text),
        ];
        let emphasis = if row.verdict.is_change() { Emphasis::Strong } else { Emphasis::Plain };
        table::Row::new(cells).out_of(fewest_runs).with(emphasis)
    };
    Table::new(columns, rows.iter().map(cells))
}

fn change(row: &Row<'_>) -> Cell<'static> {
    match (row.figure.change(), row.figure.both()) {
        (None, Some(_)) if row.figure.gain() > 0.0 => Cell::text("from 0"),
        (None, Some(_)) => Cell::Blank,
        (change, _) => Cell::real(change, Unit::Change),
    }
}

fn interval(row: &Row<'_>) -> Cell<'static> {
    let Some(text) = interval_text(row) else { return Cell::Blank };
    match row.bounds.zip(row.figure.change()) {
        Some(([low, high], change)) => Cell::Interval(Box::new([low, change, high]), text),
        None => Cell::text(text),
    }
}

pub(super) fn interval_text(row: &Row<'_>) -> Option<String> {
    Some(match row.bounds {
        _ if row.figure.exact().is_some() => "exact".to_owned(),
        Some([low, high]) if low < 0.0 && high > BOUNDLESS => format!("{} to +∞", Unit::Change.real(low)),
        Some([low, high]) => format!("{} to {}", Unit::Change.real(low), Unit::Change.real(high)),
        None if row.figure.is_slight() => "too small".to_owned(),
        None => return None,
    })
}

pub(super) fn mean(row: &Row<'_>, side: Side) -> Cell<'static> {
    let series = row.figure.sides[side as usize].as_ref();
    Cell::mean(series.and_then(|series| Mean::of(series.summary)), row.figure.unit)
}

fn needs(row: &Row<'_>) -> Cell<'static> {
    match row.runs_needed {
        Some(runs) => Cell::Total(runs.into(), Unit::Count),
        None if row.verdict == Verdict::Unsure && row.evidence.is_some() => Cell::text("many"),
        None => Cell::Blank,
    }
}

fn symbol<'a>(row: &'a Row<'_>) -> Cell<'a> {
    let subject = &row.figure.subject;
    Cell::Symbol(Box::new(Symbol { lead: "", name: subject.name, tag: subject.tag.clone() }))
}

fn add_lone_subjects<'a>(page: &mut Page<'a>, diff: &'a Diff<'_>, side: Side, heading: &str, limit: usize) {
    let lone = diff.rows.iter().filter(|row| row.figure.subject.only_in == Some(side));
    let mut seen = rustc_hash::FxHashSet::default();
    let rows: Vec<_> = lone.filter(|row| seen.insert((row.kind.name, &row.figure.subject))).collect();
    if rows.is_empty() {
        return;
    }
    let columns = vec![
        Column::number(side.name()),
        Column::new("metric", Content::Text),
        Column::new("name", Content::Text),
    ];
    let cells = |row: &&'a Row<'_>| {
        table::Row::new(vec![mean(row, side), Cell::text(row.figure.metric), symbol(row)])
    };
    let footer = (rows.len() > limit).then(|| more(rows.len() - limit));
    page.section(heading, Table { footer, ..Table::new(columns, rows.iter().take(limit).map(cells)) });
}

fn conclusion(diff: &Diff<'_>) -> String {
    let count = |verdict: Verdict| {
        let has_it = |row: &&Row<'_>| row.verdict == verdict && row.figure.is_comparable();
        let count = diff.rows.iter().filter(has_it).count() as u64;
        (count > 0).then(|| format!("{} {}", grouped(count), verdict.name()))
    };
    let verdicts = [Verdict::Worse, Verdict::Better, Verdict::Changed, Verdict::Same, Verdict::Unsure];
    let counts = verdicts.into_iter().filter_map(count).collect::<Vec<_>>().join(", ");
    match diff.options.fail_on.is_empty() {
        true => format!("Rows: {counts}."),
        false => format!(
            "No regression above {} was proved. Rows: {counts}.",
            gate::percent(diff.options.threshold)
        ),
    }
}

fn explain(page: &mut Page<'_>, diff: &Diff<'_>) {
    let tested = || diff.rows.iter().filter(|row| row.evidence.is_some());
    if diff.sides.iter().any(|side| side.runs() < 2) {
        return page
            .note("One run has no spread, so times are unsure; `tallyprof compare` takes ten a side.");
    }
    page.note(format!(
        "Intervals are corrected for the {} tested; 'same' is within {} either way.",
        counted(tested().count() as u64, "row"),
        gate::percent(diff.options.threshold)
    ));
    if tested().any(|row| row.verdict == Verdict::Unsure) {
        let beyond = tested().any(|row| row.verdict == Verdict::Unsure && row.runs_needed.is_none());
        let many = if beyond { format!("; 'many' is over {}", grouped(MOST_RUNS)) } else { String::new() };
        page.note(format!("'needs' is about how many runs a side would settle a row{many}."));
    }
    if !diff.paired {
        page.note(
            "The runs were not interleaved, so a change in the machine's speed passes for the program's; \
             `tallyprof compare` avoids that.",
        );
    }
}
