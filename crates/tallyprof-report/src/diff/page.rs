//! A diff for people.

use itertools::Itertools;
use tallyprof_profile::Fact;
use tallyprof_profile::metrics::ALLOCATIONS;

use super::changes::Diff;
use super::costs;
use super::evidence::MOST_RUNS;
use super::fields::{draw, fields, line_fields, mean, symbol};
use super::figure::Side;
use super::gate;
use super::judge::{Row, Verdict};
use super::moves::Move;
use crate::fields::Fields;
use crate::options::Format;
use crate::query::{more, row_limit};
use crate::table::{Block, Cell, Content, Page, Table};
use crate::units::{counted, grouped};

const DEFAULT_ROWS: usize = 12;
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
    // Counting distorts times, and a gate on counts takes too few runs to judge them.
    let is_by_counts = !diff.options.fail_on.is_empty()
        && costs::instructions(diff.sides).or(costs::shared(diff.sides, &ALLOCATIONS)).is_some()
        && !gate::watches_time(&diff.rows, &diff.options);
    let with_sites = diff.sides[1].metrics().into_iter().filter(|it| it.sites().next().is_some());
    let by_site = Vec::from_iter(with_sites.map(|it| it.declaration().self_field.as_str()));
    let is_shown = |row: &&Row<'_>| {
        let is_named = diff
            .options
            .fail_on
            .iter()
            .any(|name| [row.figure.metric, row.figure.label].contains(&name.as_str()));
        // The function that makes a system call, or calls the allocator, says less than the site.
        let is_by_site =
            (row.figure.is_off_cpu || by_site.contains(&row.figure.metric)) && row.kind.name != "site";
        row.fails || is_named || (!is_by_site && (!is_by_counts || row.figure.is_counted()))
    };
    for rows in diff.tables().map(|rows| Vec::from_iter(rows.iter().filter(is_shown))) {
        if rows
            .iter()
            .any(|row| row.figure.both().is_some() && !(row.figure.is_off_cpu && row.figure.is_slight()))
        {
            add_section(&mut page, diff, &rows, limit);
        }
    }
    for (side, heading) in [(Side::New, "Appeared"), (Side::Old, "Vanished")] {
        add_lone_subjects(&mut page, diff, side, heading, limit);
    }
    add_moves(&mut page, diff, limit);
    for lines in diff.lines.chunk_by(|one, next| one.metric == next.metric) {
        let table = line_fields().layout(.., None).table(&Vec::from_iter(lines), 1);
        page.section(format!("Lines that account for the change in {}", lines[0].metric.title), table);
    }
    if !is_by_counts || diff.rows.iter().filter(is_shown).any(|row| row.evidence.is_some()) {
        explain(&mut page, diff);
    }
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
    facts.extend(
        diff.options
            .per
            .iter()
            .map(|name| ("per", vec![format!("each run is scaled to the old number of calls of {name}")])),
    );
    facts
}

/// Of many rows, only those are shown that have something to say.
fn is_shown(row: &Row<'_>) -> bool {
    let is_same_count = !row.figure.is_time() && !row.figure.is_sampled() && row.verdict == Verdict::Same;
    !row.kind.is_ranked || (row.figure.is_comparable() && !is_same_count)
}

fn add_section<'a>(page: &mut Page<'a>, diff: &Diff<'_>, rows: &[&'a Row<'_>], limit: usize) {
    let (mut shown, hidden): (Vec<_>, Vec<_>) = rows.iter().copied().partition(|row| is_shown(row));
    let left_out = shown.split_off(if rows[0].kind.is_ranked { limit.min(shown.len()) } else { shown.len() });
    let slight = hidden.iter().filter(|row| row.figure.is_slight()).count();
    let same = hidden.iter().filter(|row| row.verdict == Verdict::Same).count();
    let (noun, whole) = (rows[0].kind.noun, if rows[0].figure.is_time() { "the time" } else { "all" });
    let reasons = [
        (slight, &*format!("under 1% of {whole}, not tested")),
        (same, "the same"),
        (hidden.len() - slight - same, "measured on one side only"),
    ];
    let reasons = reasons.iter().filter(|(count, _)| *count > 0);
    let remarks = reasons.map(|(count, reason)| format!("{}: {reason}", counted(*count as u64, noun)));
    let remarks = (!left_out.is_empty()).then(|| more(left_out.len())).into_iter().chain(remarks).join(". ");
    let footer = (!remarks.is_empty()).then(|| remarks + ".");
    page.blocks.push(Block::Heading(rows[0].figure.heading.to_string()));
    match shown.is_empty() {
        true => page.blocks.extend(footer.map(Block::Sentence)),
        false => page.blocks.push(Block::Table(Table { footer, ..draw(diff, &fields(noun), &shown) })),
    }
}

fn add_lone_subjects<'a>(page: &mut Page<'a>, diff: &'a Diff<'_>, side: Side, heading: &str, limit: usize) {
    let lone = diff.rows.iter().filter(|row| row.figure.subject.only_in == Some(side));
    let rows = lone.unique_by(|&row| (row.kind.name, &row.figure.subject)).collect_vec();
    if rows.is_empty() {
        return;
    }
    let mut fields = Fields::<&Row<'a>>::new();
    fields.show(0, side.name(), Content::Number, move |row| mean(row, side));
    fields.show(1, "metric", Content::Text, |row| Cell::text(row.figure.metric));
    fields.show(2, "name", Content::Text, |row| symbol(row));
    let table = fields.layout(.., None).table(&rows[..limit.min(rows.len())], 0);
    page.section(heading, Table { footer: (rows.len() > limit).then(|| more(rows.len() - limit)), ..table });
}

fn add_moves(page: &mut Page<'_>, diff: &Diff<'_>, limit: usize) {
    page.blocks.extend((!diff.moves.is_empty()).then(|| Block::Heading("Moved".to_owned())));
    for Move { how, from, to } in diff.moves.iter().take(limit) {
        page.say(match *how {
            "inlined" => format!("{from} was inlined into {to}."),
            "outlined" => format!("{to} was outlined from {from}."),
            _ => format!("{from} was renamed to {to}."),
        });
    }
    (diff.moves.len() > limit).then(|| page.say(more(diff.moves.len() - limit)));
}

fn conclusion(diff: &Diff<'_>) -> String {
    let count = |verdict: Verdict| {
        let has_it = |row: &&Row<'_>| row.verdict == verdict && row.figure.is_comparable();
        let count = diff.rows.iter().filter(has_it).count() as u64;
        (count > 0).then(|| format!("{} {}", grouped(count), verdict.name()))
    };
    let verdicts = [Verdict::Worse, Verdict::Better, Verdict::Changed, Verdict::Same, Verdict::Unsure];
    let counts = verdicts.into_iter().filter_map(count).join(", ");
    let threshold = gate::percent(diff.options.threshold);
    match diff.options.fail_on.is_empty() {
        true => format!("Rows: {counts}."),
        false => format!("No regression above {threshold} was proved. Rows: {counts}."),
    }
}

fn explain(page: &mut Page<'_>, diff: &Diff<'_>) {
    let tested = || diff.rows.iter().filter(|row| row.evidence.is_some());
    if diff.rows.iter().all(|row| row.figure.exact().is_some() || row.figure.both().is_none()) {
        return;
    } else if diff.sides.iter().any(|side| side.runs() < 2) {
        return page
            .note("One run has no spread, so times are unsure; `tallyprof compare` takes several a side.");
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
