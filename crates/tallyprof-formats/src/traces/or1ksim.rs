//! or1ksim's `sim.mprofile`: records of an address in four bytes, a type, and three bytes of garbage.

use tallyprof_profile::{Direction, Profile, Statistic};
use tallyprof_symbolize::AccessesSeen;

use super::access_cache::{AccessCache, AccessSink};
use super::chunks::for_each_chunk;
use super::profile::{self, TraceNotes};
use crate::error::{Fault, Position};
use crate::format::{Context, Format, Reader};
use crate::input::{FileStart, Input};

pub(crate) static FORMAT: Format = Format {
    name: "or1ksim",
    description: "or1ksim's sim.mprofile",
    recognises,
    reader: Reader::EachFile(|input, context| read(input, context, None)),
};

pub(crate) static LITTLE_ENDIAN: Format = Format {
    name: "or1ksim-le",
    description: "The same, known to be from a little-endian host",
    recognises: |_| false,
    reader: Reader::EachFile(|input, context| read(input, context, Some(ByteOrder::Little))),
};

pub(crate) static BIG_ENDIAN: Format = Format {
    name: "or1ksim-be",
    description: "The same, known to be from a big-endian host",
    recognises: |_| false,
    reader: Reader::EachFile(|input, context| read(input, context, Some(ByteOrder::Big))),
};

const RECORD_BYTES: usize = 8;
const FETCH: u8 = 0x24;
const INSTRUCTION_BYTES: u32 = 4;

type Record = [u8; RECORD_BYTES];

/// That of the machine that ran the simulator, not of the simulated one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    /// As on x86 and ARM.
    Little,
    /// As on SPARC and classic PowerPC.
    Big,
}

impl ByteOrder {
    #[inline]
    fn address(self, &[a, b, c, d, ..]: &Record) -> u32 {
        match self {
            ByteOrder::Little => u32::from_le_bytes([a, b, c, d]),
            ByteOrder::Big => u32::from_be_bytes([a, b, c, d]),
        }
    }
}

#[inline]
fn type_of(record: &Record) -> u8 {
    record[4]
}

/// The direction and width, for the type of a data access.
#[inline]
fn data_access(record: &Record) -> Option<(Direction, u32)> {
    let kind = type_of(record);
    let direction = if kind & 1 == 1 { Direction::Read } else { Direction::Write };
    matches!(kind, 0x09 | 0x0a | 0x11 | 0x12 | 0x21 | 0x22).then_some((direction, u32::from(kind >> 3)))
}

fn recognises(start: &FileStart<'_>) -> bool {
    let records: &[Record] = start.bytes.as_chunks().0;
    let sound = records.iter().filter(|it| type_of(it) == FETCH || data_access(it).is_some()).count();
    // Tab, line feed, `!`, `"` and `$` are types too.
    let is_text = start.bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    sound * 2 > records.len() && !is_text
}

/// In the right order, most fetches are of the instruction after the last.
fn byte_order(start: &[u8]) -> Option<ByteOrder> {
    let fetches: Vec<&Record> = start.as_chunks().0.iter().filter(|it| type_of(it) == FETCH).collect();
    let steps = |order: &ByteOrder| {
        let is_step = |pair: &&[&Record]| {
            order.address(pair[1]).wrapping_sub(order.address(pair[0])) == INSTRUCTION_BYTES
        };
        fetches.windows(2).filter(is_step).count()
    };
    [ByteOrder::Big, ByteOrder::Little].into_iter().max_by_key(steps).filter(|order| steps(order) > 0)
}

/// Returns the index of the first record that is none.
#[inline(never)]
fn count_chunk<S: AccessSink>(
    records: &[Record],
    order: ByteOrder,
    cache: &mut AccessCache<S>,
) -> Result<(), usize> {
    for (index, record) in records.iter().enumerate() {
        let address = order.address(record).into();
        if type_of(record) == FETCH {
            cache.fetch(address);
        } else {
            let (direction, width) = data_access(record).ok_or(index)?;
            cache.access(address, direction, width);
        }
    }
    Ok(())
}

fn bad_record(record: &Record, offset: u64) -> Fault {
    let problem = format!("{:#04x} is not the type of a sim.mprofile record", type_of(record));
    let remedy = match offset {
        0 => "give a file that or1ksim wrote with --enable-mprofile".to_owned(),
        _ => format!("the file is damaged there, and `head -c {offset}` gives the part before"),
    };
    Fault::at(Position::Byte(offset + 4), problem, remedy)
}

/// Counts every record. `remedy` says how to state the byte order.
pub(crate) fn count<S: AccessSink>(
    input: &mut Input,
    given: Option<ByteOrder>,
    remedy: &str,
    cache: &mut AccessCache<S>,
) -> Result<TraceNotes, Fault> {
    let (mut notes, mut bytes) = (TraceNotes::default(), 0);
    let order = given.or_else(|| byte_order(input.start().bytes)).unwrap_or_else(|| {
        let text = format!("no fetches tell its byte order, so it is taken for little-endian; {remedy}");
        notes.warnings.push(text);
        ByteOrder::Little
    });
    input.end_at_cut();
    for_each_chunk(&mut input.stream, |chunk| {
        let records = chunk.as_chunks().0;
        count_chunk(records, order, cache)
            .map_err(|index| bad_record(&records[index], bytes + (index * RECORD_BYTES) as u64))?;
        bytes += chunk.len() as u64;
        Ok(())
    })?;
    notes.warnings.extend(input.cut_warning());
    let (records, left) = (bytes / RECORD_BYTES as u64, bytes % RECORD_BYTES as u64);
    if records == 0 {
        return Err(Fault::whole("it holds no whole record", "run or1ksim with --enable-mprofile"));
    }
    if left > 0 {
        let text = format!("its last record is cut after {left} of {RECORD_BYTES} bytes, and is left out");
        notes.warnings.push(text);
    }
    notes.statistics.extend([(Statistic::TraceRecords, records), (Statistic::TraceRecordsCut, left.min(1))]);
    Ok(notes)
}

fn read(input: &mut Input, context: &Context<'_>, order: Option<ByteOrder>) -> Result<Profile, Fault> {
    let mut cache = profile::start(context, &[])?;
    let notes = count(input, order, "give --input-format or1ksim-le or or1ksim-be", &mut cache)?;
    Ok(profile::finish(cache, AccessesSeen::Everything, notes, &input.path))
}
