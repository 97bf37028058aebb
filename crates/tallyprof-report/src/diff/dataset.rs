//! A diff for programs.

use super::changes::Diff;
use super::figure::Side;
use super::judge::Row;
use crate::fields::Fields;
use crate::query::row_limit;
use crate::table::{Cell, Content, Dataset, Extra};
use crate::units::Unit;

fn fields<'a>() -> Fields<'a, 'a, &'a Row<'a>> {
    let mut fields = Fields::<&Row<'a>>::new();
    fields.add("kind", Content::Text, |row| Cell::text(row.kind.name));
    fields.add("name", Content::Text, |row| Cell::text(row.figure.subject.name));
    fields.add("metric", Content::Text, |row| Cell::text(row.figure.metric));
    for side in Side::BOTH {
        let summary =
            move |row: &Row<'_>| row.figure.sides[side as usize].as_ref().map(|series| series.summary);
        fields.add(side.name(), Content::Spread, move |row| Cell::spread(summary(row), row.figure.unit));
    }
    fields.add("change", Content::Number, |row| Cell::real(row.figure.change(), Unit::Change));
    for (end, name) in ["low", "high"].into_iter().enumerate() {
        fields.add(name, Content::Number, move |row| {
            Cell::real(row.bounds.map(|it| it[end]).filter(|it| it.is_finite()), Unit::Change)
        });
    }
    fields.add("verdict", Content::Text, |row| Cell::text(row.verdict.name()));
    fields.add("runs_needed", Content::Number, |row| Cell::total(row.runs_needed, Unit::Count));
    fields.add("fails", Content::Text, |row| Cell::Flag(row.fails));
    fields.add("only_in", Content::Text, |row| Cell::known(row.figure.subject.only_in.map(Side::name)));
    fields.add("module", Content::Text, |row| Cell::known(row.figure.subject.module));
    fields.add("file", Content::Path, |row| Cell::known(row.figure.subject.file));
    fields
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
    Dataset { header, table: fields().table(&Vec::from_iter(rows)) }
}
