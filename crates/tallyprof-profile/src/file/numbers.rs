//! Between numbers and their messages.

use std::hash::Hash;

use tallyprof_stats::{Counter, Summary};

use super::wire::numbers as wire;
use crate::ids::Map;
use crate::profile::RunId;

/// No run comes near this, and whoever adds up the totals of a file, or scales them, has room in 128 bits.
const TOTAL_BITS: u32 = 96;

/// The error says what is wrong with the file.
pub(super) type Checked<T> = Result<T, String>;

pub(super) fn all<I: IntoIterator, T, C: FromIterator<T>>(
    items: I,
    convert: impl FnMut(I::Item) -> Checked<T>,
) -> Checked<C> {
    items.into_iter().map(convert).collect()
}

/// Positions in these tables are references, so a repeated key would shift all that follow.
pub(super) fn table<T, K: Hash + Eq, V>(
    what: &str,
    rows: impl IntoIterator<Item = T>,
    mut convert: impl FnMut(T) -> Checked<(K, V)>,
) -> Checked<Map<K, V>> {
    let rows = rows.into_iter();
    let mut table = Map::with_capacity_and_hasher(rows.size_hint().0, Default::default());
    for (index, row) in rows.enumerate() {
        let (key, value) = convert(row).map_err(|cause| format!("{what} {index}: {cause}"))?;
        if table.insert(key, value).is_some() {
            return Err(format!("{what} {index} repeats an earlier one"));
        }
    }
    Ok(table)
}

pub(super) fn within(index: u64, size: usize, what: &str) -> Checked<u32> {
    if index < size as u64 { Ok(index as u32) } else { Err(format!("there is no {what} {index}")) }
}

fn trimmed(little_endian: &[u8]) -> Vec<u8> {
    let length = little_endian.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    little_endian[..length].to_vec()
}

fn padded<const N: usize>(little_endian: &[u8]) -> Checked<[u8; N]> {
    let mut bytes = [0; N];
    bytes.get_mut(..little_endian.len()).ok_or("a number is too long")?.copy_from_slice(little_endian);
    Ok(bytes)
}

pub(super) fn encode(number: u128) -> Vec<u8> {
    trimmed(&number.to_le_bytes())
}

pub(super) fn run_id(little_endian: &[u8]) -> Checked<RunId> {
    Ok(RunId(u128::from_le_bytes(padded(little_endian)?)))
}

pub(super) fn bounded(total: u128) -> Checked<Counter> {
    let is_within = total >> TOTAL_BITS == 0;
    is_within
        .then_some(Counter::new(total))
        .ok_or_else(|| format!("a total is past the limit of {TOTAL_BITS} bits"))
}

pub(super) fn counter(little_endian: &[u8]) -> Checked<Counter> {
    bounded(u128::from_le_bytes(padded(little_endian)?))
}

pub(super) fn encode_summary(summary: &Summary) -> wire::Summary {
    let short =
        wire::Summary { count: summary.count(), min: summary.min().unwrap_or(0), ..Default::default() };
    if short.count <= 1 {
        return short;
    }
    wire::Summary {
        max: summary.max().unwrap_or(0),
        sum: encode(summary.sum()),
        sum_of_squares: trimmed(summary.sum_of_squares().map(u64::to_le_bytes).as_flattened()),
        ..short
    }
}

pub(super) fn summary(message: &wire::Summary) -> Checked<Summary> {
    let squares: [u8; 24] = padded(&message.sum_of_squares)?;
    let squares = std::array::from_fn(|limb| u64::from_le_bytes(squares.as_chunks().0[limb]));
    summary_of([message.count, message.min, message.max], counter(&message.sum)?, squares)
}

/// With one observation, `min` alone is stored.
pub(super) fn summary_of([count, min, max]: [u64; 3], sum: Counter, squares: [u64; 3]) -> Checked<Summary> {
    match count {
        0 => Ok(Summary::default()),
        1 => Ok(Summary::of(min)),
        _ => Summary::from_parts(count, sum.get(), squares, min, max)
            .ok_or_else(|| "a summary fits no data".into()),
    }
}
