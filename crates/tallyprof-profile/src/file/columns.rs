//! Stores rows as columns of numbers, which are quick to read and compress well.

use std::collections::BTreeMap;
use std::hash::Hash;

use super::numbers::{Checked, table};
use super::wire::numbers::{Column, Columns};
use crate::ids::Map;
use crate::names::Names;

/// A value that takes a fixed number of columns.
pub(super) trait Packed: Sized {
    fn pack(&self, row: &mut Writer);
    fn unpack(row: &mut Reader<'_>) -> Checked<Self>;
}

#[derive(Default)]
pub(super) struct Writer {
    message: Columns,
    row: usize,
    column: usize,
    latest_key: u64,
}

impl Writer {
    pub fn rows<R>(rows: impl IntoIterator<Item = R>, pack: impl Fn(R, &mut Writer)) -> Columns {
        let mut writer = Writer::default();
        for row in rows {
            pack(row, &mut writer);
            (writer.row, writer.column) = (writer.row + 1, 0);
        }
        writer.message
    }

    /// The one row that `pack` writes.
    pub fn one(pack: impl Fn(&mut Writer)) -> Columns {
        Writer::rows([()], |(), row| pack(row))
    }

    pub fn nest<R>(&mut self, rows: impl IntoIterator<Item = R>, pack: impl Fn(R, &mut Writer)) {
        self.message.nested.push(Writer::rows(rows, pack));
        0_u64.pack(self);
    }
}

pub(super) struct Reader<'a> {
    pub names: &'a Names,
    columns: Vec<Column>,
    texts: std::vec::IntoIter<String>,
    nested: std::vec::IntoIter<Columns>,
    row: usize,
    column: usize,
    key: u64,
}

impl<'a> Reader<'a> {
    pub fn rows<T: Packed>(message: Columns, names: &'a Names) -> impl Iterator<Item = Checked<T>> {
        let Columns { key_steps, columns, texts, nested } = message;
        let (texts, nested) = (texts.into_iter(), nested.into_iter());
        let mut reader = Reader { names, columns, texts, nested, row: 0, column: 0, key: 0 };
        key_steps.into_iter().enumerate().map(move |(row, step)| {
            (reader.row, reader.column, reader.key) = (row, 0, reader.key.wrapping_add_signed(step));
            T::unpack(&mut reader)
        })
    }

    pub fn one<T: Packed>(message: Columns, names: &'a Names) -> Checked<T> {
        Reader::rows(message, names).next().ok_or("a table is empty")?
    }

    pub fn nested<T: Packed>(&mut self) -> Checked<impl Iterator<Item = Checked<T>> + use<'a, T>> {
        self.column += 1;
        Ok(Reader::rows(self.nested.next().ok_or("a table is missing")?, self.names))
    }

    pub fn read<T: Packed>(&mut self) -> Checked<T> {
        T::unpack(self)
    }
}

impl Packed for u64 {
    fn pack(&self, row: &mut Writer) {
        let Writer { message, row, column, latest_key } = row;
        if *column == 0 {
            message.key_steps.push(self.wrapping_sub(std::mem::replace(latest_key, *self)).cast_signed());
        } else if *self != 0 {
            message.columns.resize_with(message.columns.len().max(*column), Column::default);
            let values = &mut message.columns[*column - 1].values;
            values.resize(*row, 0);
            values.push(*self);
        }
        *column += 1;
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<u64> {
        row.column += 1;
        let value = |column| {
            row.columns.get(column).and_then(|it: &Column| it.values.get(row.row)).map_or(0, |&it| it)
        };
        Ok(row.column.checked_sub(2).map_or(row.key, value))
    }
}

impl Packed for bool {
    fn pack(&self, row: &mut Writer) {
        u64::from(*self).pack(row);
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<bool> {
        Ok(row.read::<u64>()? != 0)
    }
}

impl Packed for String {
    fn pack(&self, row: &mut Writer) {
        (!self.is_empty()).pack(row);
        row.message.texts.extend((!self.is_empty()).then(|| self.clone()));
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<String> {
        Ok(if row.read()? { row.texts.next().ok_or("a text is missing")? } else { String::new() })
    }
}

impl Packed for () {
    fn pack(&self, _: &mut Writer) {}

    fn unpack(_: &mut Reader<'_>) -> Checked<()> {
        Ok(())
    }
}

impl<A: Packed, B: Packed> Packed for (A, B) {
    fn pack(&self, row: &mut Writer) {
        self.0.pack(row);
        self.1.pack(row);
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<Self> {
        Ok((row.read()?, row.read()?))
    }
}

impl<T: Packed + Copy + Default, const N: usize> Packed for [T; N] {
    fn pack(&self, row: &mut Writer) {
        self.iter().for_each(|value| value.pack(row));
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<Self> {
        let mut values = [T::default(); N];
        values.iter_mut().try_for_each(|value| row.read().map(|read| *value = read))?;
        Ok(values)
    }
}

fn pack_entry<K: Packed, V: Packed>((key, value): (&K, &V), row: &mut Writer) {
    key.pack(row);
    value.pack(row);
}

impl<K: Packed + Hash + Eq, V: Packed> Packed for Map<K, V> {
    fn pack(&self, row: &mut Writer) {
        row.nest(self, pack_entry);
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<Self> {
        table("row", row.nested()?, |entry| entry)
    }
}

impl<K: Packed + Ord, V: Packed> Packed for BTreeMap<K, V> {
    fn pack(&self, row: &mut Writer) {
        row.nest(self, pack_entry);
    }

    fn unpack(row: &mut Reader<'_>) -> Checked<Self> {
        row.nested()?.collect()
    }
}
