//! Stores rows as columns of numbers, which are quick to read and compress well.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use prost::Message;

use super::check::{Checked, table};
use crate::ids::Map;

/// Rows of values that each take a fixed number of columns.
#[derive(Message)]
struct Columns {
    /// The first column, each row as its difference from the one before.
    #[prost(sint64, repeated, tag = "1")]
    key_steps: Vec<i64>,
    /// The others. Zeros at the end of a column, and empty columns at the end, are left out.
    #[prost(message, repeated, tag = "2")]
    columns: Vec<Column>,
    /// The texts that are not empty, in the order of the rows. Their column holds 1.
    #[prost(string, repeated, tag = "3")]
    texts: Vec<String>,
    /// The lists and maps that are not empty, likewise.
    #[prost(message, repeated, tag = "4")]
    nested: Vec<Columns>,
    /// The strings of bytes. They take no column.
    #[prost(bytes, repeated, tag = "5")]
    bytes: Vec<Vec<u8>>,
}

#[derive(Message)]
struct Column {
    #[prost(uint64, repeated, tag = "1")]
    values: Vec<u64>,
}

/// A value that takes a fixed number of columns.
pub(super) trait Packed: Sized {
    fn pack(&self, row: &mut Writer);
    fn unpack(row: &mut Reader) -> Checked<Self>;
}

#[derive(Default)]
pub(super) struct Writer {
    message: Columns,
    row: usize,
    column: usize,
    latest_key: u64,
}

impl Writer {
    pub fn nest<R>(&mut self, rows: impl IntoIterator<Item = R>, pack: impl Fn(R, &mut Writer)) {
        let mut writer = Writer::default();
        for row in rows {
            pack(row, &mut writer);
            (writer.row, writer.column) = (writer.row + 1, 0);
        }
        (writer.row > 0).pack(self);
        self.message.nested.extend((writer.row > 0).then_some(writer.message));
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.message.encode_to_vec()
    }
}

/// Of the tables that values refer to.
pub(super) type Sizes = [u64; 8];

pub(super) struct Reader {
    pub sizes: Sizes,
    key_steps: Vec<i64>,
    columns: Vec<Column>,
    texts: std::vec::IntoIter<String>,
    nested: std::vec::IntoIter<Columns>,
    bytes: std::vec::IntoIter<Vec<u8>>,
    row: usize,
    column: usize,
    key: u64,
}

impl Reader {
    fn new(Columns { key_steps, columns, texts, nested, bytes }: Columns, sizes: Sizes) -> Reader {
        let (texts, nested, bytes) = (texts.into_iter(), nested.into_iter(), bytes.into_iter());
        Reader { sizes, key_steps, columns, texts, nested, bytes, row: 0, column: 0, key: 0 }
    }

    pub fn from_bytes(bytes: &[u8]) -> Checked<Reader> {
        Ok(Reader::new(Columns::decode(bytes).map_err(|error| error.to_string())?, Sizes::default()))
    }

    pub fn nested<T: Packed>(&mut self) -> Checked<impl Iterator<Item = Checked<T>> + use<T>> {
        let message = if self.read()? { self.nested.next() } else { Some(Columns::default()) };
        let mut reader = Reader::new(message.ok_or("a table is missing")?, self.sizes);
        Ok((0..reader.key_steps.len()).map(move |row| {
            (reader.row, reader.column) = (row, 0);
            reader.read()
        }))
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

    fn unpack(row: &mut Reader) -> Checked<u64> {
        row.column += 1;
        let Some(column) = row.column.checked_sub(2) else {
            row.key = row.key.wrapping_add_signed(*row.key_steps.get(row.row).ok_or("a table is empty")?);
            return Ok(row.key);
        };
        Ok(row.columns.get(column).and_then(|it| it.values.get(row.row)).map_or(0, |&it| it))
    }
}

impl Packed for bool {
    fn pack(&self, row: &mut Writer) {
        u64::from(*self).pack(row);
    }

    fn unpack(row: &mut Reader) -> Checked<bool> {
        Ok(row.read::<u64>()? != 0)
    }
}

impl Packed for String {
    fn pack(&self, row: &mut Writer) {
        (!self.is_empty()).pack(row);
        row.message.texts.extend((!self.is_empty()).then(|| self.clone()));
    }

    fn unpack(row: &mut Reader) -> Checked<String> {
        Ok(if row.read()? { row.texts.next().ok_or("a text is missing")? } else { String::new() })
    }
}

impl Packed for Box<[u8]> {
    fn pack(&self, row: &mut Writer) {
        row.message.bytes.push(self.to_vec());
    }

    fn unpack(row: &mut Reader) -> Checked<Self> {
        Ok(row.bytes.next().ok_or("some bytes are missing")?.into())
    }
}

impl Packed for () {
    fn pack(&self, _: &mut Writer) {}

    fn unpack(_: &mut Reader) -> Checked<()> {
        Ok(())
    }
}

impl<A: Packed, B: Packed> Packed for (A, B) {
    fn pack(&self, row: &mut Writer) {
        self.0.pack(row);
        self.1.pack(row);
    }

    fn unpack(row: &mut Reader) -> Checked<Self> {
        Ok((row.read()?, row.read()?))
    }
}

impl<T: Packed + Copy + Default, const N: usize> Packed for [T; N] {
    fn pack(&self, row: &mut Writer) {
        self.iter().for_each(|value| value.pack(row));
    }

    fn unpack(row: &mut Reader) -> Checked<Self> {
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

    fn unpack(row: &mut Reader) -> Checked<Self> {
        table(row.nested()?)
    }
}

impl<K: Packed + Ord, V: Packed> Packed for BTreeMap<K, V> {
    fn pack(&self, row: &mut Writer) {
        row.nest(self, pack_entry);
    }

    fn unpack(row: &mut Reader) -> Checked<Self> {
        row.nested()?.collect()
    }
}

impl<T: Packed + Ord> Packed for BTreeSet<T> {
    fn pack(&self, row: &mut Writer) {
        row.nest(self, T::pack);
    }

    fn unpack(row: &mut Reader) -> Checked<Self> {
        row.nested()?.collect()
    }
}

impl<T: Packed> Packed for Vec<T> {
    fn pack(&self, row: &mut Writer) {
        row.nest(self, T::pack);
    }

    fn unpack(row: &mut Reader) -> Checked<Self> {
        row.nested()?.collect()
    }
}
