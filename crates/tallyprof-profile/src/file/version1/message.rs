//! Reads the fields of a protobuf message by their tags.

use std::collections::{BTreeMap, BTreeSet};

use prost::encoding::{WireType, decode_key, decode_varint};
use tallyprof_stats::{Counter, Floor, Histogram, Peak, Summary};

use crate::file::check::{Checked, bounded, histogram, narrow, summary};
use crate::ids::Count;
use crate::profile::RunId;

/// One occurrence of a field. The default stands for a field that is left out.
#[derive(Clone, Copy, Default)]
pub struct Value<'a> {
    tag: u32,
    number: u64,
    bytes: &'a [u8],
}

/// What all the occurrences of one tag can be read as.
pub trait Field<'a>: Sized {
    fn read(values: &[Value<'a>]) -> Checked<Self>;
}

/// Its values, by tag.
pub struct Message<'a>(Vec<Value<'a>>);

impl<'a> Message<'a> {
    pub fn parse(mut rest: &'a [u8]) -> Checked<Message<'a>> {
        let mut values = Vec::new();
        while !rest.is_empty() {
            let (tag, wire_type) = decode_key(&mut rest).map_err(|error| error.to_string())?;
            let number = varint(&mut rest)?;
            let bytes = match wire_type {
                WireType::Varint => &[],
                WireType::LengthDelimited => {
                    rest.split_off(..narrow(number)?).ok_or("a field is cut short")?
                }
                _ => return Err(format!("field {tag} has no known type")),
            };
            values.push(Value { tag, number, bytes });
        }
        values.sort_by_key(|value| value.tag);
        Ok(Message(values))
    }

    fn values(&self, tag: u32) -> &[Value<'a>] {
        &self.0[self.0.partition_point(|it| it.tag < tag)..self.0.partition_point(|it| it.tag <= tag)]
    }

    pub fn get<T: Field<'a>>(&self, tag: u32) -> Checked<T> {
        T::read(self.values(tag))
    }

    /// Each message of a repeated field.
    pub fn each(&self, tag: u32) -> impl Iterator<Item = Checked<Message<'a>>> {
        self.values(tag).iter().map(|value| Message::parse(value.bytes))
    }

    pub fn rows<T, C: FromIterator<T>>(&self, tag: u32, read: impl Fn(&Self) -> Checked<T>) -> Checked<C> {
        self.each(tag).map(|row| read(&row?)).collect()
    }

    /// A packed list.
    pub fn numbers(&self, tag: u32) -> Checked<Vec<u64>> {
        let mut rest = last(self.values(tag)).bytes;
        std::iter::from_fn(|| (!rest.is_empty()).then(|| varint(&mut rest))).collect()
    }
}

fn varint(rest: &mut &[u8]) -> Checked<u64> {
    decode_varint(rest).map_err(|error| error.to_string())
}

fn last<'a>(values: &[Value<'a>]) -> Value<'a> {
    values.last().copied().unwrap_or_default()
}

/// A long number is little-endian, without trailing zeros.
fn padded<const N: usize>(number: &[u8]) -> Checked<[u8; N]> {
    let mut bytes = [0; N];
    bytes.get_mut(..number.len()).ok_or("a number is too long")?.copy_from_slice(number);
    Ok(bytes)
}

/// Types that are read as another, and converted.
macro_rules! fields {
    ($($type:ty = |$value:ident: $stored:ty| $convert:expr;)*) => {$(
        impl<'a> Field<'a> for $type {
            fn read(values: &[Value<'a>]) -> Checked<Self> {
                let $value = <$stored>::read(values)?;
                $convert
            }
        }
    )*};
}

impl<'a> Field<'a> for Value<'a> {
    fn read(values: &[Value<'a>]) -> Checked<Self> {
        Ok(last(values))
    }
}

fields! {
    u64 = |it: Value<'a>| Ok(it.number);
    u32 = |it: u64| narrow(it);
    u8 = |it: u64| narrow(it);
    bool = |it: u64| Ok(it != 0);
    Count = |it: u64| Ok(Count(it));
    Peak = |it: Option<u64>| Ok(it.map(Peak::new).unwrap_or_default());
    Floor = |it: Option<u64>| Ok(it.map(Floor::new).unwrap_or_default());
    String = |it: Value<'a>| String::from_utf8(it.bytes.to_vec()).map_err(|error| error.to_string());
    RunId = |it: Value<'a>| Ok(RunId(u128::from_le_bytes(padded(it.bytes)?)));
    Counter = |it: Value<'a>| bounded(u128::from_le_bytes(padded(it.bytes)?));
    Message<'a> = |it: Value<'a>| Message::parse(it.bytes);
    Histogram = |it: Message<'a>| histogram(it.numbers(1)?.into_iter().zip(it.numbers(2)?));
    Summary = |it: Message<'a>| {
        let squares: [u8; 24] = padded(it.get::<Value<'a>>(5)?.bytes)?;
        let squares = std::array::from_fn(|limb| u64::from_le_bytes(squares.as_chunks().0[limb]));
        summary([it.get(1)?, it.get(2)?, it.get(3)?], it.get(4)?, squares)
    };
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn read(values: &[Value<'a>]) -> Checked<Self> {
        (!values.is_empty()).then(|| T::read(values)).transpose()
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn read(values: &[Value<'a>]) -> Checked<Self> {
        values.chunks(1).map(T::read).collect()
    }
}

impl<'a, T: Field<'a> + Ord> Field<'a> for BTreeSet<T> {
    fn read(values: &[Value<'a>]) -> Checked<Self> {
        values.chunks(1).map(T::read).collect()
    }
}

impl<'a, K: Field<'a> + Ord, V: Field<'a>> Field<'a> for BTreeMap<K, V> {
    fn read(values: &[Value<'a>]) -> Checked<Self> {
        Vec::<Message<'a>>::read(values)?.iter().map(|entry| Ok((entry.get(1)?, entry.get(2)?))).collect()
    }
}

/// A struct from a message, given each field's tag.
macro_rules! by_tags {
    ($message:expr => $type:ident { $($field:ident: $tag:literal),* } $(, $other:ident)*) => {
        $type { $($field: $message.get($tag)?,)* $($other,)* }
    };
}
pub(super) use by_tags;
