//! The fields of a diff's rows, and its tables for programs and for people.

use super::changes::Diff;
use super::figure::Side;
use super::judge::{Row, Verdict};
use super::lines::LineChange;
use super::moves::Move;
use crate::fields::Fields;
use crate::query::row_limit;
use crate::render::json::Object;
use crate::table::{Cell, Content, Dataset, Emphasis, Symbol, Table};
use crate::units::{Mean, Unit};

/// An interval from below 0 to above this says nothing, and its digits would crowd out a column.
const BOUNDLESS: f64 = 9.99;

/// `noun` heads the names for people.
pub(super) fn fields<'a>(noun: &str) -> Fields<'a, 'a, &'a Row<'a>> {
    let mut fields = Fields::<&Row<'a>>::new();
    fields.text("kind", |row| Some(row.kind.name));
    fields.text("name", |row| Some(row.figure.subject.name)).shown(5, noun).drawn(|row| symbol(row));
    fields.text("metric", |row| Some(row.figure.metric));
    for side in Side::BOTH {
        let spread = move |row: &&Row<'a>| {
            Cell::spread(row.figure.sides[side as usize].as_ref().map(|it| it.summary), row.figure.unit)
        };
        fields.add(side.name(), Content::Spread, spread).part(3, side.name(), "mean").spare(2);
    }
    let field = fields.add("change", Content::Number, |row| Cell::real(row.figure.change(), Unit::Change));
    field.shown(1, "change").drawn(|row| change(row)).shown(2, "95% interval").drawn(|row| interval(row));
    for (end, name) in ["low", "high"].into_iter().enumerate() {
        fields.add(name, Content::Number, move |row| {
            Cell::real(row.bounds.map(|it| it[end]).filter(|it| it.is_finite()), Unit::Change)
        });
    }
    fields.text("verdict", |row| Some(row.verdict.name())).shown(0, "verdict");
    let needed = fields.total("runs_needed", Unit::Count, |row| row.runs_needed);
    needed.shown(4, "needs").drawn(|row| needs(row)).spare(1);
    fields.flag("fails", |row| row.fails);
    fields.text("only_in", |row| row.figure.subject.only_in.map(Side::name));
    let module = fields.text("module", |row| row.figure.subject.module);
    module.shown(6, "module").drawn(|row| row.figure.subject.module.map_or(Cell::Blank, Cell::text)).spare(0);
    fields.text("file", |row| row.figure.subject.file);
    let reason = |row: &'a Row<'a>| {
        Some(row.figure.subject.tag.trim_matches([' ', '(', ')'])).filter(|_| row.kind.name == "site")
    };
    fields.text("reason", move |row| reason(row).filter(|reason| !reason.is_empty()));
    fields
}

pub(super) fn line_fields<'a>() -> Fields<'a, 'a, &'a LineChange<'a>> {
    let mut fields = Fields::<&LineChange<'a>>::new();
    fields.text("function", |it| Some(it.function)).shown(3, "function");
    let file = fields.add("file", Content::Path, |it| Cell::text(it.file)).shown(2, "line");
    file.drawn(|it| Cell::text(format!("{}:{}", it.file.rsplit('/').next().unwrap_or(it.file), it.line)));
    fields.total("line", Unit::Ordinal, |it| Some(it.line));
    for side in Side::BOTH {
        let amount =
            move |it: &&LineChange<'a>| Cell::Total(it.counts[side as usize].into(), it.metric.unit.into());
        fields.add(side.name(), Content::Number, amount).shown(side as u8, side.name());
    }
    fields.text("metric", |it| Some(&it.metric.name));
    fields
}

fn move_fields<'a>() -> Fields<'a, 'a, &'a Move> {
    let mut fields = Fields::<&Move>::new();
    fields.text("how", |it| Some(it.how));
    fields.text("from", |it| Some(&it.from));
    fields.text("to", |it| Some(&it.to));
    fields
}

/// For programs.
pub(super) fn table<'a>(diff: &'a Diff<'_>, top: Option<usize>) -> Table<'a> {
    let limit = |row: &Row<'_>| if row.kind.is_ranked { row_limit(top, usize::MAX) } else { usize::MAX };
    fields("").table(&Vec::from_iter(diff.tables().flat_map(|rows| rows.iter().take(limit(&rows[0])))))
}

pub(super) fn object<'a>(diff: &'a Diff<'_>, top: Option<usize>) -> Object<'a> {
    let [old_runs, new_runs] = diff.sides.map(|side| side.runs());
    let header = vec![
        ("old_runs", Cell::count(old_runs)),
        ("new_runs", Cell::count(new_runs)),
        ("paired", Cell::Flag(diff.paired)),
        ("threshold", Cell::Real(diff.options.threshold, Unit::Share)),
        ("fails", Cell::Flag(diff.rows.iter().any(|row| row.fails))),
        ("moves", Cell::list(move_fields().table(&Vec::from_iter(&diff.moves)))),
        ("lines", Cell::list(line_fields().table(&Vec::from_iter(&diff.lines)))),
    ];
    let dataset = Dataset { header, table: table(diff, top) };
    Object { view: "diff", runs: old_runs.saturating_add(new_runs), warnings: diff.warnings.clone(), dataset }
}

/// For people.
pub(super) fn draw<'a>(
    diff: &Diff<'_>,
    fields: &Fields<'_, 'a, &'a Row<'a>>,
    rows: &[&'a Row<'a>],
) -> Table<'a> {
    let mut table = fields.layout(.., None).table(rows, diff.sides[0].runs().min(diff.sides[1].runs()));
    let changes = table.rows.iter_mut().zip(rows).filter(|(_, row)| row.verdict.is_change());
    changes.for_each(|(drawn, _)| drawn.emphasis = Emphasis::Strong);
    table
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
        Some(runs) => Cell::count(runs),
        None if row.verdict == Verdict::Unsure && row.evidence.is_some() => Cell::text("many"),
        None => Cell::Blank,
    }
}

pub(super) fn symbol<'a>(row: &'a Row<'_>) -> Cell<'a> {
    let subject = &row.figure.subject;
    Cell::Symbol(Box::new(Symbol { lead: "", name: subject.name, tag: subject.tag.clone() }))
}
