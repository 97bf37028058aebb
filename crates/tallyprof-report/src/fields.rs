//! A view's fields, from which its sort keys, its order and its table for programs all follow.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use crate::mean::Mean;
use crate::table::{Cell, Column, Content, Row, Table};
use crate::units::Unit;

/// What `--sort` accepts for a field.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub name: &'static str,
    pub short: &'static str,
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name == self.short {
            true => formatter.write_str(self.name),
            false => write!(formatter, "{} ({})", self.name, self.short),
        }
    }
}

pub(crate) struct Field<'a, R> {
    key: Key,
    content: Content,
    value: fn(&R) -> Cell<'a>,
    is_column: bool,
}

impl<'a, R> Field<'a, R> {
    pub fn new(name: &'static str, content: Content, value: fn(&R) -> Cell<'a>) -> Self {
        Field { key: Key { name, short: name }, content, value, is_column: true }
    }

    pub fn short(self, short: &'static str) -> Self {
        Field { key: Key { short, ..self.key }, ..self }
    }

    /// A field that is no column is still a sort key.
    pub fn column_if(self, is_column: bool) -> Self {
        Field { is_column, ..self }
    }
}

pub(crate) struct Fields<'a, R>(pub Vec<Field<'a, R>>);

impl<'a, R> Fields<'a, R> {
    pub fn keys(&self) -> Vec<Key> {
        self.0.iter().map(|field| field.key).collect()
    }

    /// Sorts by the first of `names` that tells two rows apart. Rows that none does keep their order.
    pub fn sort<'n>(&self, rows: &mut [R], names: impl IntoIterator<Item = &'n str>) {
        let named = |name| self.0.iter().find(|field| field.key.name == name);
        let fields: Vec<_> = names.into_iter().filter_map(named).collect();
        rows.sort_by_cached_key(|row| {
            fields.iter().map(|field| rank((field.value)(row))).collect::<Vec<_>>()
        });
    }

    pub fn table(&self, rows: &[R]) -> Table<'a> {
        let fields = || self.0.iter().filter(|field| field.is_column);
        let columns = fields().map(|field| Column::new(field.key.name, field.content)).collect();
        Table::new(
            columns,
            rows.iter().map(|row| Row::new(fields().map(|field| (field.value)(row)).collect())),
        )
    }
}

/// Names and positions go up, amounts go down, and what is missing comes last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank<'a> {
    Name(Cow<'a, str>),
    Position(u128),
    Amount(Reverse<(u128, u64)>),
    Missing,
}

fn rank(cell: Cell<'_>) -> Rank<'_> {
    let amount = |fixed_point| Rank::Amount(Reverse(fixed_point));
    match cell {
        Cell::Unmeasured | Cell::Blank | Cell::Parts(..) => Rank::Missing,
        Cell::List(_, text) | Cell::Interval(_, text) => Rank::Name(text.into()),
        Cell::AtLeast(count) => amount((count.into(), 0)),
        Cell::Text(text) => Rank::Name(text),
        Cell::Symbol(symbol) => Rank::Name(symbol.name.into()),
        Cell::Flag(flag) => amount((flag.into(), 0)),
        Cell::Total(position, Unit::Ordinal) => Rank::Position(position),
        Cell::Total(total, _) => amount((total, 0)),
        Cell::Mean(mean, _) => amount(mean.fixed_point()),
        Cell::Real(real, _) => amount((real as u128, (real.fract() * u64::MAX as f64) as u64)),
        Cell::Spread(summary, _) => {
            Mean::of(&summary).map_or(Rank::Missing, |mean| amount(mean.fixed_point()))
        }
    }
}
