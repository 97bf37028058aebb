//! The table that or1ksim's `mprofile` makes of a `sim.mprofile`.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use tallyprof_profile::Direction;

use crate::error::{Error, Fault};
use crate::registry;
use crate::traces::access_cache::{AccessCache, AccessSink, Executions};
use crate::traces::or1ksim;
pub use crate::traces::or1ksim::ByteOrder;

/// New counts are sorted in when there are as many as old ones, and at least this many.
const LEAST_UNSORTED: usize = 1 << 16;
const THIRD_COLUMN: u64 = 2;
const CHUNK_BYTES: usize = 64 << 10;
const NUMBER_COLUMNS: usize = 10;

/// What each line shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Reads, writes and fetches.
    #[default]
    Detail,
    /// Their total, and a logarithmic bar.
    Pretty,
    /// Their total.
    Access,
    /// Bytes, half words and words. A fetch is a word.
    Width,
}

/// What is asked for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// What each line shows.
    pub mode: Mode,
    /// Each line is for 2^`group_bits` bytes. More than 32 are 32.
    pub group_bits: u32,
    /// The addresses to count. By default, the buckets from the first to the last that has a count.
    pub range: Option<RangeInclusive<u32>>,
    /// By default it is told from the fetches.
    pub byte_order: Option<ByteOrder>,
    /// Leaves fetches out.
    pub data_only: bool,
}

impl Request {
    fn mask(&self) -> u32 {
        !u32::MAX.unbounded_shl(self.group_bits)
    }
}

/// The counts, exact at any size.
#[derive(Debug)]
pub struct TraceCounts {
    request: Request,
    /// The first address of a bucket and two bits for the column, with a count.
    cells: Vec<(u64, u64)>,
    sorted: usize,
    /// Sentences for the user.
    pub warnings: Vec<String>,
}

impl AccessSink for TraceCounts {
    fn instruction(&mut self, address: u64, executions: Executions) {
        if !self.request.data_only {
            self.add(address as u32, THIRD_COLUMN, executions.fetches);
        }
    }

    fn data(&mut self, address: u64, direction: Direction, width: u32, count: u64) {
        let column = if self.request.mode == Mode::Width { width.ilog2().into() } else { direction as u64 };
        self.add(address as u32, column, count);
    }
}

impl TraceCounts {
    /// Reads a `sim.mprofile`, which may be gzipped or a pipe.
    ///
    /// # Errors
    /// If it cannot be read, is empty or damaged, or is of another kind.
    pub fn read(path: &Path, request: Request) -> Result<TraceCounts, Error> {
        TraceCounts::count(path, request).map_err(|fault| fault.in_file(path))
    }

    /// Writes a header, and a line for each bucket of the range, so often millions.
    ///
    /// # Errors
    /// If `output` fails.
    pub fn write(&self, output: &mut dyn Write) -> io::Result<()> {
        let ((from, to), mask) = (self.range().into_inner(), self.request.mask());
        let (first, mut cells) = (from & !mask, self.cells.iter().peekable());
        let header = format!("start = {from:08x} ({first:08x}); end = {to:08x}; group_bits = {mask:08x}\n");
        let (mut text, mut bucket) = (header.into_bytes(), u64::from(first));
        while bucket <= to.into() {
            let mut counts = [0; 3];
            while let Some((key, count)) = cells.next_if(|(key, _)| key >> 2 == bucket) {
                counts[*key as usize % 4] = *count;
            }
            push_address(&mut text, bucket);
            push_counts(&mut text, self.request.mode, counts);
            if text.len() >= CHUNK_BYTES {
                output.write_all(&text)?;
                text.clear();
            }
            bucket += u64::from(mask) + 1;
        }
        output.write_all(&text).and_then(|()| output.flush())
    }

    fn count(path: &Path, request: Request) -> Result<TraceCounts, Fault> {
        let mut input = registry::open(path)?;
        let format = registry::recognise(&input.start(), Some(&or1ksim::FORMAT));
        if let Some(other) = format.filter(|&it| *it != or1ksim::FORMAT) {
            let problem = format!("it is of the format {}, and no sim.mprofile", other.name);
            return Err(Fault::whole(problem, "`tallyprof report` reads it"));
        }
        let order = request.byte_order;
        let mut cache =
            AccessCache::new(TraceCounts { request, cells: Vec::new(), sorted: 0, warnings: Vec::new() });
        let notes = or1ksim::count(&mut input, order, "give --byte-order", &mut cache)?;
        let (mut table, _) = cache.finish();
        table.sort();
        let about_file = notes.warnings.iter().map(|text| format!("{}: {text}", input.path.display()));
        table.warnings = about_file.chain(table.partial_buckets()).collect();
        Ok(table)
    }

    fn add(&mut self, address: u32, column: u64, count: u64) {
        if self.request.range.as_ref().is_none_or(|range| range.contains(&address)) {
            self.cells.push((u64::from(address & !self.request.mask()) << 2 | column, count));
            if self.cells.len() >= self.sorted + self.sorted.max(LEAST_UNSORTED) {
                self.sort();
            }
        }
    }

    fn sort(&mut self) {
        // The stable sort makes use of the part that is sorted already.
        self.cells.sort_by_key(|&(key, _)| key);
        self.cells.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            kept.1 += if is_same { later.1 } else { 0 };
            is_same
        });
        self.sorted = self.cells.len();
    }

    fn partial_buckets(&self) -> Option<String> {
        let ((from, to), mask) = (self.request.range.clone()?.into_inner(), self.request.mask());
        let which = match (from & mask != 0, to & mask != mask) {
            (true, true) => "the first and the last line count",
            (true, false) => "the first line counts",
            (false, true) => "the last line counts",
            (false, false) => return None,
        };
        let (first, last) = (from & !mask, to | mask);
        Some(format!("{which} only part of a bucket; {first:#x} {last:#x} takes in whole ones"))
    }

    fn range(&self) -> RangeInclusive<u32> {
        let bucket = |cell: Option<&(u64, u64)>| cell.map_or(0, |(key, _)| (key >> 2) as u32);
        let counted = bucket(self.cells.first())..=bucket(self.cells.last()) | self.request.mask();
        self.request.range.clone().unwrap_or(counted)
    }
}

fn push_address(text: &mut Vec<u8>, address: u64) {
    let digits: [u8; 8] =
        std::array::from_fn(|index| b"0123456789abcdef"[(address >> (28 - 4 * index)) as usize % 16]);
    text.extend_from_slice(&digits);
    text.push(b':');
}

fn push_number(text: &mut Vec<u8>, number: Option<u64>) {
    let mut buffer = itoa::Buffer::new();
    let digits = number.map_or("", |number| buffer.format(number));
    text.extend_from_slice(&[b' '; 1 + NUMBER_COLUMNS]);
    text.truncate(text.len() - digits.len().min(NUMBER_COLUMNS));
    text.extend_from_slice(digits.as_bytes());
}

/// Two marks for each doubling, and one for half of it.
fn bar_length(total: u64) -> usize {
    let Some(top_bit) = total.checked_ilog2() else { return 0 };
    let half = top_bit.checked_sub(1).map_or(0, |bit| total >> bit & 1);
    2 * top_bit as usize + 1 + half as usize
}

fn push_counts(text: &mut Vec<u8>, mode: Mode, counts: [u64; 3]) {
    let total = counts.iter().sum();
    match mode {
        Mode::Detail | Mode::Width => {
            for (count, &letter) in counts.into_iter().zip(if mode == Mode::Detail { b"RWF" } else { b"BHW" })
            {
                push_number(text, Some(count).filter(|&count| count > 0));
                text.extend_from_slice(&[b' ', letter]);
            }
        }
        Mode::Access => push_number(text, Some(total)),
        Mode::Pretty => {
            push_number(text, Some(total));
            text.push(b' ');
            text.resize(text.len() + bar_length(total), b'#');
        }
    }
    text.push(b'\n');
}
