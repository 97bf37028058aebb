//! A function's instructions between its source lines, with their costs in the margin.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tallyprof_profile::{Function, Method, MetricFigures};

use super::remarks::{absence, explain};
use super::rows::{Costed, Instruction};
use crate::disassembly::arrows;
use crate::query::{Query, per_run};
use crate::source::Source;
use crate::table::{Block, Cell, Column, Content, Emphasis, Page, Row, Table};
use crate::units::{Unit, counted};
use crate::views::annotated;

const HOSTS: usize = 2;
const DEFAULT_INSTRUCTIONS: usize = 200;
/// Of a longer function, so many are shown on either side of the costliest.
const CONTEXT: usize = 6;
/// An instruction is hot if it has one part in this many of its function's cost.
const HOT_PART: u128 = 20;

enum Entry<'r, 'a> {
    Instruction(&'r Instruction<'a>),
    Line(&'r str, u32),
    Fold(usize),
}

pub(super) fn add_all<'a>(page: &mut Page<'a>, query: &Query<'a, '_>) {
    let mut all = Costed::all(query);
    if all.is_empty() {
        return page.say(absence(query));
    }
    if all.iter().all(|costed| query.chosen != Some(costed.function.name())) {
        page.say("That function is inlined, so these are the costliest of those that hold its code.");
        all.sort_by_cached_key(|costed| {
            Reverse(costed.cost_of(query.chosen, query.position(query.line_metric)))
        });
        all.truncate(query.limit(HOSTS));
    }
    for costed in &all {
        let (function, code) = (costed.function, costed.code(query));
        let rows = costed.instructions(query, code.as_deref());
        page.blocks.push(Block::Title(query.naming().symbol("", function)));
        if !query.figures.has_only_own_code() {
            page.say(annotated::totals(query, function));
        }
        match (&code, function.module().unwrap_or_default()) {
            (Some(_), _) if rows.iter().any(|row| row.text.is_some()) => {}
            (Some(_), _) => page.note("Instructions of this CPU cannot be decoded, so only their addresses are shown."),
            (None, module) if module.starts_with('[') => page.note(format!("The code of {module} is not kept.")),
            (None, module) => page.note(format!("The profile keeps the code of hot functions only, and that build of {module} was not found; --exe takes it, if its build ID is the same.")),
        }
        if !rows.is_empty() {
            page.blocks.push(Block::Table(table(query, &rows)));
        }
    }
    explain(page, query);
}

/// For each of the costliest functions whose code is at hand: it and those inlined into it, and its instructions.
pub(crate) fn costliest<'a>(query: &Query<'a, '_>, most: usize) -> Vec<(Vec<Function<'a>>, Page<'a>)> {
    let (mut all, at) = (Costed::all(query), query.position(query.line_metric));
    all.retain(|costed| costed.cost(at) > 0);
    all.sort_by_cached_key(|costed| Reverse(costed.cost(at)));
    let listing = |costed: &Costed<'a>| {
        let (mut page, rows) = (Page::default(), costed.instructions(query, Some(&*costed.code(query)?)));
        let table = table(query, &rows);
        page.notes.extend(
            table
                .footer
                .iter()
                .map(|_| "Only the code around the costliest instructions is shown.".to_owned()),
        );
        page.blocks.push(Block::Table(table));
        explain(&mut page, query);
        Some((costed.functions().collect(), page))
    };
    all.iter().take(most).filter_map(listing).collect()
}

/// The positions of all, or of those around the costliest.
fn shown(rows: &[Instruction<'_>], at: usize, limit: usize) -> BTreeSet<usize> {
    let mut by_cost: Vec<_> = (0..rows.len()).collect();
    by_cost.sort_by_key(|&position| Reverse(rows[position].costs[at]));
    let has_costs = rows.iter().any(|row| row.costs[at] > Some(0));
    let mut shown = BTreeSet::new();
    for position in
        by_cost.into_iter().filter(|&it| rows.len() <= limit || !has_costs || rows[it].costs[at] > Some(0))
    {
        if shown.len() >= limit {
            break;
        }
        shown.extend(position.saturating_sub(CONTEXT)..rows.len().min(position + CONTEXT + 1));
    }
    shown
}

fn entries<'r, 'a>(rows: &'r [Instruction<'a>], shown: &BTreeSet<usize>) -> Vec<Entry<'r, 'a>> {
    let (mut entries, mut next, mut line) = (Vec::new(), 0, None);
    for &position in shown {
        let row = &rows[position];
        if position > next {
            entries.push(Entry::Fold(position - next));
            line = None;
        }
        let new = row.line.as_ref().filter(|&it| line.replace(it) != Some(it));
        entries.extend(new.map(|(file, number)| Entry::Line(file, *number)));
        entries.push(Entry::Instruction(row));
        next = position + 1;
    }
    entries.extend((rows.len() > next).then(|| Entry::Fold(rows.len() - next)));
    entries
}

fn margins(entries: &[Entry<'_, '_>]) -> Vec<String> {
    let instruction = |entry: &Entry<'_, '_>| {
        if let Entry::Instruction(it) = entry { Some((it.address, it.jumps_to)) } else { None }
    };
    let positions: BTreeMap<_, _> =
        entries.iter().enumerate().filter_map(|(at, it)| Some((instruction(it)?.0, at))).collect();
    let jump =
        |entry| instruction(entry).and_then(|(from, to)| Some((to? <= from, positions.get(&to?).copied())));
    arrows(&Vec::from_iter(entries.iter().map(jump)))
}

fn table<'a>(query: &Query<'a, '_>, rows: &[Instruction<'a>]) -> Table<'a> {
    let chosen = query.position(query.line_metric);
    let is_in_margin = |&(at, metric): &(usize, &MetricFigures<'a>)| {
        at == chosen || (metric.is_of_execution() && metric.is_measured())
    };
    let metrics: Vec<_> = query.metrics.iter().enumerate().filter(is_in_margin).collect();
    let shown = shown(rows, chosen, query.limit(DEFAULT_INSTRUCTIONS));
    let (entries, mut sources) = (entries(rows, &shown), BTreeMap::new());
    let hot = (rows.iter().filter_map(|row| row.costs[chosen]).sum::<u128>() / HOT_PART).max(1);
    let remark = |text| Row::remark(metrics.len() + 1, text);
    let row = |(entry, arrows): (&Entry<'_, 'a>, String)| match *entry {
        Entry::Fold(count) => remark(format!("{arrows} ⋮ ({})", counted(count as u64, "instruction"))),
        Entry::Line(file, line) => {
            let read =
                || Source::read(file, &query.options.source_dirs).ok().filter(|_| !query.options.no_source);
            let source = sources
                .entry(file.to_owned())
                .or_insert_with(read)
                .as_ref()
                .filter(|it| line <= it.line_count());
            let text = source.map(|source| source.line(line)).unwrap_or_default();
            remark(format!("{arrows} {}:{line}  {}", file.rsplit('/').next().unwrap_or(file), text.trim()))
        }
        Entry::Instruction(it) => {
            let cost = |&(at, &metric): &(usize, &MetricFigures<'a>)| match it.costs[at] {
                Some(0) if metric.method != Method::Exact || !metric.is_of_execution() => Cell::Blank,
                cost => {
                    Cell::mean(cost.and_then(|cost| per_run(metric, it.function, cost)), metric.unit.into())
                }
            };
            let code = [
                Cell::Total(it.address.into(), Unit::Address),
                Cell::text(format!("{arrows}   {}", it.text.as_deref().unwrap_or("?"))),
            ];
            let row = Row::new(metrics.iter().map(cost).chain(code).collect()).out_of(query.figures.runs());
            row.with(if it.costs[chosen] >= Some(hot) { Emphasis::Strong } else { Emphasis::Plain })
        }
    };
    let titles = metrics.iter().map(|(_, metric)| Column::new(&metric.label, Content::Number));
    let columns = titles.chain([Column::number("address"), Column::new("code", Content::Text)]).collect();
    let footer = (shown.len() < rows.len())
        .then(|| "Only the code around the costliest instructions is shown; --top 0 shows all.".to_owned());
    Table { footer, ..Table::new(columns, entries.iter().zip(margins(&entries)).map(row)) }
}
