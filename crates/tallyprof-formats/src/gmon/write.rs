//! Writes a tagged gmon.out. A count that its field cannot hold is spread over repeats of its record,
//! which readers add up.

use tallyprof_symbols::CodeMap;

use super::data::{Gmon, PcHistogram};
use super::parse::{ARC, BLOCKS, HISTOGRAM};
use super::word_format::{MAGIC, TAGGED_HEADER_BYTES};
use crate::exported::ExportError;
use crate::words::WordFormat;

/// GNU gprof adds bins in a signed 32-bit number.
pub(super) const FULLEST_BIN: u64 = i32::MAX as u64;
const MOST_BYTES: u128 = 1 << 28;

pub(crate) fn to_bytes(gmon: &Gmon, code: &CodeMap) -> Result<Vec<u8>, ExportError> {
    let words = WordFormat::of(code);
    let largest_word = u64::MAX >> (64 - 8 * words.word);
    check_size(gmon, largest_word)?;
    let mut bytes = MAGIC.to_vec();
    words.put(&mut bytes, 1, 4);
    bytes.resize(TAGGED_HEADER_BYTES, 0);
    gmon.histograms.iter().for_each(|histogram| put_histogram(&mut bytes, histogram, words));
    for arc in &gmon.arcs {
        for calls in parts(arc.calls, u32::MAX.into()) {
            bytes.push(ARC);
            [arc.from, arc.to].iter().for_each(|&address| words.put(&mut bytes, address, words.word));
            words.put(&mut bytes, calls, 4);
        }
    }
    let pairs = |&(address, count): &(u64, u64)| parts(count, largest_word).map(move |part| [address, part]);
    let blocks: Vec<_> = gmon.blocks.iter().flat_map(pairs).collect();
    if !blocks.is_empty() {
        bytes.push(BLOCKS);
        words.put(&mut bytes, blocks.len() as u64, 4);
        blocks.iter().flatten().for_each(|&word| words.put(&mut bytes, word, words.word));
    }
    Ok(bytes)
}

/// How many records a count takes: at least one.
fn repeats(count: u64, largest: u64) -> u64 {
    count.div_ceil(largest).max(1)
}

/// At least one part, none above `largest`.
fn parts(count: u64, largest: u64) -> impl Iterator<Item = u64> {
    (0..repeats(count, largest)).map(move |part| (count - part * largest).min(largest))
}

fn fullest(histogram: &PcHistogram) -> u64 {
    histogram.counts.iter().map(|&(_, count)| count).max().unwrap_or(0)
}

fn check_size(gmon: &Gmon, largest_word: u64) -> Result<(), ExportError> {
    let repeats = |count: u64, largest: u64| u128::from(repeats(count, largest));
    let bytes = |it: &PcHistogram| 41 + 2 * u128::from(it.shape.bins);
    let histograms = gmon.histograms.iter().map(|it| repeats(fullest(it), u16::MAX.into()) * bytes(it));
    let arcs = gmon.arcs.iter().map(|arc| 21 * repeats(arc.calls, u32::MAX.into()));
    let blocks = gmon.blocks.iter().map(|&(_, count)| 16 * repeats(count, largest_word));
    let fits = gmon.histograms.iter().all(|histogram| fullest(histogram) <= FULLEST_BIN)
        && histograms.chain(arcs).chain(blocks).sum::<u128>() <= MOST_BYTES;
    fits.then_some(()).ok_or(ExportError::TooLargeForGmon)
}

fn put_histogram(bytes: &mut Vec<u8>, histogram: &PcHistogram, words: WordFormat) {
    let PcHistogram { shape, counts } = histogram;
    let largest = u64::from(u16::MAX);
    for repeat in 0..repeats(fullest(histogram), largest) {
        bytes.push(HISTOGRAM);
        [shape.addresses.start, shape.addresses.end].iter().for_each(|&it| words.put(bytes, it, words.word));
        [shape.bins, shape.rate].iter().for_each(|&number| words.put(bytes, number.into(), 4));
        bytes.extend(shape.unit);
        let start = bytes.len();
        for &(position, count) in counts {
            bytes.resize(start + 2 * position as usize, 0);
            words.put(bytes, count.saturating_sub(repeat * largest).min(largest), 2);
        }
        bytes.resize(start + 2 * shape.bins as usize, 0);
    }
}
