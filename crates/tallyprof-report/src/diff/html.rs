//! A diff as a web page.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Serialize;
use tallyprof_profile::Fact;

use super::changes::Diff;
use super::figure::Side;
use super::judge::{Row, Verdict};
use super::{fields, page, stacks};
use crate::call_tree::Label;
use crate::html::{self, Document, Plot};
use crate::query::row_limit;
use crate::render::cells::draw;
use crate::shorten;
use crate::table::{Block, Cell, Content, Page, Table};
use crate::units::grouped;

const SIGNIFICANT_ROWS: usize = 12;
const HEADLINE_COLUMNS: usize = 44;

#[derive(Serialize)]
struct Changes {
    /// The verdict that sums it up.
    tone: &'static str,
    headline: html::Text,
    result: html::Text,
    tables: html::Blocks,
}

pub(super) fn document(diff: &Diff<'_>, top: Option<usize>) -> Document {
    let flame = stacks::flame(diff);
    let mut facts = page::facts(diff);
    let inputs = ["old file", "new file"].into_iter().zip(diff.options.inputs.iter().flatten());
    facts.extend(inputs.map(|(label, path)| (label, vec![path.display().to_string()])));
    facts.push(("host", machines(diff)));
    let mut document = Document::new(&flame.title, &facts, &diff.warnings);
    let mut tables = page::tables(diff, row_limit(top, html::ROWS));
    let changes = significant(diff);
    let (verdict, headline) = headline(diff, changes.first().copied());
    let (tone, headline, result) = (verdict.name(), headline.into(), page::result(diff).into());
    tables.blocks.splice(..0, first_table(diff, changes));
    document.add_view("changes", &Changes { tone, headline, result, tables: html::Blocks::of(&tables) });
    document.add_metric(flame.metric);
    if !flame.tree.is_empty() {
        document.add("verdicts", &verdicts(diff, &flame.frames));
        let stacks = html::Stacks::new(flame.tree, flame.metric, flame.frames.len(), flame.periods);
        let sides = diff.sides.iter().filter_map(|side| side.metric(flame.metric));
        document.add_view("flame", &stacks.noting(sides));
        document.add("names", &html::Names::new(&flame.frames));
    }
    let plots = plots(diff);
    if !plots.is_empty() {
        document.add_view("runs", &html::Runs { plots, tables: html::Blocks::of(&Page::default()) });
    }
    document
}

fn machines(diff: &Diff<'_>) -> Vec<String> {
    let facts = [Fact::Host, Fact::Cpu].into_iter().flat_map(|fact| diff.sides.map(|side| side.facts(fact)));
    facts.flat_map(|texts| texts.take(2)).map(|(text, _)| text.to_owned()).unique().collect()
}

/// The changes of all tables: those that fail, then by verdict, then the largest. A function says more
/// than the totals that follow from it.
fn significant<'a>(diff: &'a Diff<'_>) -> Vec<&'a Row<'a>> {
    let mut rows: Vec<_> = diff.rows.iter().filter(|row| row.verdict.is_change()).collect();
    rows.retain(|row| {
        row.fails || !row.figure.is_off_cpu || (row.kind.name == "site" && !row.figure.is_excused)
    });
    let group = |row: &Row<'_>| (!row.fails, row.verdict, !row.figure.is_time(), !row.kind.is_ranked);
    rows.sort_by(|one, other| {
        group(one).cmp(&group(other)).then(other.figure.gain().abs().total_cmp(&one.figure.gain().abs()))
    });
    rows
}

fn headline(diff: &Diff<'_>, first: Option<&Row<'_>>) -> (Verdict, String) {
    let Some(row) = first else {
        let is_open = |row: &Row<'_>| row.verdict == Verdict::Unsure && row.figure.is_comparable();
        return match diff.rows.iter().any(is_open) {
            true => (Verdict::Unsure, "No change is proved, but some cannot be ruled out".to_owned()),
            false => (Verdict::Same, "Nothing changed beyond the threshold".to_owned()),
        };
    };
    let (name, metric) = (shorten::name(row.figure.subject.name, HEADLINE_COLUMNS), row.figure.metric);
    let change = row.figure.change_text();
    let interval = bracketed_interval(row);
    let figure = if name == metric { String::new() } else { format!("{} ", metric.replace("_ns", " time")) };
    let verb = if row.verdict == Verdict::Changed { "" } else { "is " };
    let name = if row.kind.name == "run" { name.replace("_ns", " time") } else { name };
    (row.verdict, format!("{name} {verb}{}: {figure}{change}{interval}", row.verdict.name()))
}

fn bracketed_interval(row: &Row<'_>) -> String {
    fields::interval_text(row).map(|text| format!(" ({text})")).unwrap_or_default()
}

fn first_table<'a>(diff: &Diff<'_>, mut rows: Vec<&'a Row<'a>>) -> Vec<Block<'a>> {
    if rows.is_empty() {
        return Vec::new();
    }
    let left_out = rows.split_off(rows.len().min(SIGNIFICANT_ROWS)).len();
    let mut fields = fields::fields("name");
    fields.show(u8::MAX, "in", Content::Text, |row| Cell::text(row.figure.heading.to_string()));
    let table = fields::draw(diff, &fields, &rows);
    let footer = (left_out > 0).then(|| format!("… {} more in the tables below", grouped(left_out as u64)));
    vec![Block::Heading("Significant changes".to_owned()), Block::Table(Table { footer, ..table })]
}

/// For the tooltips: what was found for each frame's function, as a label and a text.
fn verdicts(diff: &Diff<'_>, frames: &[Label<'_>]) -> FxHashMap<usize, Vec<[String; 2]>> {
    let positions: FxHashMap<_, _> =
        frames.iter().map(|it| (it.symbol.name, it.module, it.file)).zip(0..).collect();
    let mut verdicts = FxHashMap::<usize, Vec<_>>::default();
    for row in diff.rows.iter().filter(|row| row.kind.name == "function" && row.figure.both().is_some()) {
        let subject = &row.figure.subject;
        let Some(&position) = positions.get(&(subject.name, subject.module, subject.file)) else { continue };
        let [old, new] = Side::BOTH.map(|side| draw(&fields::mean(row, side), 0).text);
        let interval = bracketed_interval(row);
        let text = format!("{old} → {new}, {}{interval}", row.verdict.name());
        verdicts.entry(position).or_default().push([row.figure.heading.to_string(), text]);
    }
    verdicts
}

fn plots(diff: &Diff<'_>) -> Vec<Plot> {
    let metrics = diff.rows.iter().filter(|row| row.kind.name == "run");
    let plot = |row: &Row<'_>| {
        let series = Side::BOTH.into_iter().zip(row.figure.both()?);
        let series = series.map(|(side, it)| (side.name(), it.summary, it.values.clone()));
        Plot::new(row.figure.metric, row.figure.unit, series)
    };
    metrics.filter_map(plot).collect()
}
