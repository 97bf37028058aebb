//! A view's fields. Its sort keys, its order, its table for programs and its tables for people all follow from them.

use std::borrow::{Borrow, Cow};
use std::cmp::Reverse;
use std::ops::RangeBounds;

use itertools::Itertools;
use tallyprof_profile::Spread;

use crate::table::{Cell, Column, Content, Row, SPREAD_PARTS, Table};
use crate::units::{Mean, Unit};

/// What `--sort` accepts for a field: its name, and a short form if it has one.
pub(crate) type Key = (String, Option<&'static str>);

type Value<'q, 'a, R> = Box<dyn Fn(&R) -> Cell<'a> + 'q>;

pub(crate) struct Field<'q, 'a, R> {
    /// The name is empty if only people see it.
    column: Column,
    short: Option<&'static str>,
    value: Value<'q, 'a, R>,
    /// Among the columns for programs. `None` leaves it only a sort key.
    group: Option<u8>,
    shown: Vec<Shown<'q, 'a, R>>,
}

/// A field as a column for people.
struct Shown<'q, 'a, R> {
    position: u8,
    column: Column,
    draw: Option<Value<'q, 'a, R>>,
    /// A position in [`SPREAD_PARTS`].
    part: Option<usize>,
}

impl<'q, 'a, R> Field<'q, 'a, R> {
    pub fn short(&mut self, short: impl Into<Option<&'static str>>) -> &mut Self {
        self.short = short.into();
        self
    }

    /// A field that programs do not get is still a sort key.
    pub fn column_if(&mut self, is_column: bool) -> &mut Self {
        self.group = self.group.filter(|_| is_column);
        self
    }

    /// Puts it after the others, so that a profile that has it has those where all profiles do.
    pub fn last_if(&mut self, is_last: bool) -> &mut Self {
        self.group = self.group.map(|_| is_last.into());
        self
    }

    /// Gives it one more column for people. Those of one position keep their order.
    pub fn shown(&mut self, position: u8, heading: &str) -> &mut Self {
        let column = Column::new(heading, self.column.content);
        self.shown.push(Shown { position, column, draw: None, part: None });
        self
    }

    /// Returns `is_shown`.
    pub fn shown_if(&mut self, is_shown: bool, position: u8, heading: &'static str) -> bool {
        is_shown.then(|| self.shown(position, heading)).is_some()
    }

    /// Gives it a column for one part of a spread.
    pub fn part(&mut self, position: u8, heading: &str, part: &str) -> &mut Self {
        let part = SPREAD_PARTS.iter().position(|&it| it == part);
        self.shown(position, heading).change(|it| (it.column.content, it.part) = (Content::Number, part))
    }

    /// Says what the latest of those columns holds in place of the field's value.
    pub fn drawn(&mut self, draw: impl Fn(&R) -> Cell<'a> + 'q) -> &mut Self {
        self.change(|shown| shown.draw = Some(Box::new(draw)))
    }

    /// See [`Column::spare`].
    pub fn spare(&mut self, order: u8) -> &mut Self {
        self.change(|shown| shown.column.spare = Some(order))
    }

    fn change(&mut self, change: impl FnOnce(&mut Shown<'q, 'a, R>)) -> &mut Self {
        self.shown.last_mut().map(change).expect("the field is shown");
        self
    }

    fn is_called(&self, key: &str) -> bool {
        self.column.name == key || self.short == Some(key)
    }
}

pub(crate) struct Fields<'q, 'a, R>(Vec<Field<'q, 'a, R>>);

impl<'q, 'a, R> Fields<'q, 'a, R> {
    pub fn new() -> Self {
        Fields(Vec::new())
    }

    pub fn add(
        &mut self,
        name: &str,
        content: Content,
        value: impl Fn(&R) -> Cell<'a> + 'q,
    ) -> &mut Field<'q, 'a, R> {
        let (column, value) = (Column::new(name, content), Box::new(value));
        self.0.push_mut(Field { column, short: None, value, group: Some(0), shown: Vec::new() })
    }

    /// Here and below, `None` was not measured.
    pub fn text(&mut self, name: &str, of: impl Fn(&R) -> Option<&'a str> + 'q) -> &mut Field<'q, 'a, R> {
        self.add(name, Content::Text, move |row| Cell::known(of(row)))
    }

    pub fn flag(&mut self, name: &str, of: impl Fn(&R) -> bool + 'q) -> &mut Field<'q, 'a, R> {
        self.add(name, Content::Text, move |row| Cell::Flag(of(row)))
    }

    pub fn total<T: Into<u128>>(
        &mut self,
        name: &str,
        unit: Unit,
        of: impl Fn(&R) -> Option<T> + 'q,
    ) -> &mut Field<'q, 'a, R> {
        self.add(name, Content::Number, move |row| Cell::total(of(row), unit))
    }

    pub fn spread<T: Into<Spread>>(
        &mut self,
        name: &str,
        unit: Unit,
        of: impl Fn(&R) -> Option<T> + 'q,
    ) -> &mut Field<'q, 'a, R> {
        self.add(name, Content::Spread, move |row| Cell::spread(of(row), unit))
    }

    pub fn share(&mut self, name: &str, of: impl Fn(&R) -> Option<f64> + 'q) -> &mut Field<'q, 'a, R> {
        self.add(name, Content::Number, move |row| Cell::real(of(row), Unit::Share))
    }

    /// Adds a column that only people see.
    pub fn show(
        &mut self,
        position: u8,
        heading: &str,
        content: Content,
        value: impl Fn(&R) -> Cell<'a> + 'q,
    ) -> &mut Field<'q, 'a, R> {
        self.add("", content, value).column_if(false).shown(position, heading)
    }

    pub fn keys(&self) -> Vec<Key> {
        let named = self.0.iter().filter(|field| !field.column.name.is_empty());
        named.map(|field| (field.column.name.clone(), field.short)).collect()
    }

    /// Sorts by the first of `keys` that tells two rows apart. Rows that none does keep their order.
    pub fn sorted<'k>(&self, mut rows: Vec<R>, keys: impl IntoIterator<Item = &'k str>) -> Vec<R> {
        let fields =
            keys.into_iter().filter_map(|key| self.0.iter().find(|it| it.is_called(key))).collect_vec();
        rows.sort_by_cached_key(|row| fields.iter().map(|field| rank((field.value)(row))).collect_vec());
        rows
    }

    /// For programs.
    pub fn table(&self, rows: &[R]) -> Table<'a> {
        let mut fields: Vec<_> = self.0.iter().filter(|field| field.group.is_some()).collect();
        fields.sort_by_key(|field| field.group);
        let row = |row| Row::new(fields.iter().map(|field| (field.value)(row)).collect());
        Table::new(fields.iter().map(|field| field.column.clone()).collect(), rows.iter().map(row))
    }

    /// The table for people that has the columns at these positions.
    pub fn layout(&self, positions: impl RangeBounds<u8>, sort: Option<&str>) -> Layout<'_, 'q, 'a, R> {
        let all = self.0.iter().flat_map(|field| field.shown.iter().map(move |shown| (field, shown)));
        let mut shown: Vec<_> = all.filter(|(_, shown)| positions.contains(&shown.position)).collect();
        shown.sort_by_key(|(_, shown)| shown.position);
        // The column that explains the order must not be the one to make room.
        let column = |(field, shown): &(&Field<'_, '_, R>, &Shown<'_, '_, R>)| Column {
            spare: shown.column.spare.filter(|_| !sort.is_some_and(|key| field.is_called(key))),
            ..shown.column.clone()
        };
        Layout { columns: shown.iter().map(column).collect(), shown }
    }
}

pub(crate) struct Layout<'f, 'q, 'a, R> {
    pub columns: Vec<Column>,
    shown: Vec<(&'f Field<'q, 'a, R>, &'f Shown<'q, 'a, R>)>,
}

impl<'a, R> Layout<'_, '_, 'a, R> {
    pub fn row(&self, row: &R) -> Row<'a> {
        let cell = |(field, shown): &(&Field<'_, 'a, R>, &Shown<'_, 'a, R>)| {
            let cell = shown.draw.as_ref().unwrap_or(&field.value)(row);
            match (shown.part, &cell) {
                (Some(part), Cell::Spread(..)) => cell.spread_parts()[part].clone(),
                _ => cell,
            }
        };
        Row::new(self.shown.iter().map(cell).collect())
    }

    /// A mean of fewer values than `out_of` is marked.
    pub fn table(&self, rows: &[impl Borrow<R>], out_of: u64) -> Table<'a> {
        Table::new(self.columns.clone(), rows.iter().map(|row| self.row(row.borrow()).out_of(out_of)))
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
        Cell::Spread(spread, _) => Mean::of(*spread).map_or(Rank::Missing, |mean| amount(mean.fixed_point())),
    }
}
