//! A diff for programs.

use super::Diff;
use super::figure::Side;
use super::judge::Row;
use crate::query::row_limit;
use crate::table::{self, Cell, Column, Content, Dataset, Extra, Table};
use crate::units::Unit;

type Field = (&'static str, Content, for<'a> fn(&Row<'a>) -> Cell<'a>);

const FIELDS: [Field; 14] = [
    ("kind", Content::Text, |row| Cell::text(row.kind.name)),
    ("name", Content::Text, |row| Cell::text(row.figure.subject.name)),
    ("metric", Content::Text, |row| Cell::text(row.figure.metric)),
    ("old", Content::Spread, |row| spread(row, Side::Old)),
    ("new", Content::Spread, |row| spread(row, Side::New)),
    ("change", Content::Number, |row| Cell::real(row.figure.change(), Unit::Change)),
    ("low", Content::Number, |row| bound(row, 0)),
    ("high", Content::Number, |row| bound(row, 1)),
    ("verdict", Content::Text, |row| Cell::text(row.verdict.name())),
    ("runs_needed", Content::Number, |row| Cell::total(row.runs_needed, Unit::Count)),
    ("fails", Content::Text, |row| Cell::Flag(row.fails)),
    ("only_in", Content::Text, |row| Cell::known(row.figure.subject.only_in.map(Side::name))),
    ("module", Content::Text, |row| Cell::known(row.figure.subject.module)),
    ("file", Content::Path, |row| Cell::known(row.figure.subject.file)),
];

fn spread(row: &Row<'_>, side: Side) -> Cell<'static> {
    Cell::spread(row.figure.sides[side as usize].as_ref().map(|series| series.summary), row.figure.unit())
}

fn bound(row: &Row<'_>, end: usize) -> Cell<'static> {
    Cell::real(row.bounds.map(|bounds| bounds[end]).filter(|bound| bound.is_finite()), Unit::Change)
}

pub(super) fn dataset<'a>(diff: &'a Diff<'_>, top: Option<usize>) -> Dataset<'a> {
    let count = |count: u64| Extra::Cell(Cell::Total(count.into(), Unit::Count));
    let [old_runs, new_runs] = diff.sides.map(|side| side.runs());
    let header = vec![
        ("view", Extra::Cell(Cell::text("diff"))),
        ("runs", count(old_runs.saturating_add(new_runs))),
        ("warnings", Extra::Texts(diff.warnings.clone())),
        ("old_runs", count(old_runs)),
        ("new_runs", count(new_runs)),
        ("paired", Extra::Cell(Cell::Flag(diff.paired))),
        ("threshold", Extra::Cell(Cell::Real(diff.options.threshold, Unit::Share))),
        ("fails", Extra::Cell(Cell::Flag(diff.rows.iter().any(|row| row.fails)))),
    ];
    let limit = row_limit(top, usize::MAX);
    let rows = diff
        .tables()
        .flat_map(|rows| rows.iter().take(if rows[0].kind.is_ranked { limit } else { usize::MAX }));
    let columns = FIELDS.iter().map(|&(name, content, _)| Column::new(name, content)).collect();
    let cells = |row| table::Row::new(FIELDS.iter().map(|(_, _, cell)| cell(row)).collect());
    Dataset { header, table: Table::new(columns, rows.map(cells)) }
}
