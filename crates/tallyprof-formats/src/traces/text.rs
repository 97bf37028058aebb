//! What the text traces share: numbers, foreign lines, and a last line that may be cut.

use tallyprof_profile::Statistic;

use super::chunks::for_each_chunk;
use super::profile::TraceNotes;
use crate::error::Fault;
use crate::input::{Input, Line};

/// Of a longer line only the end is kept, where a record may be.
const LONGEST_LINE: usize = 1 << 20;
const NO_DIGIT: u8 = 0xff;
const DIGITS: [u8; 256] = {
    let (mut digits, mut byte) = ([NO_DIGIT; 256], 0);
    while byte < digits.len() {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            digits[byte] = digit as u8;
        }
        byte += 1;
    }
    digits
};

/// The hex number that `text` starts with, and the rest. `None` without a digit, or past 64 bits.
#[inline]
pub(super) fn hex(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut length) = (0_u64, 0);
    while let Some(digit @ ..16) = text.get(length).map(|&byte| DIGITS[usize::from(byte)]) {
        (value, length) = (value << 4 | u64::from(digit), length + 1);
    }
    let fits = length <= 16 || text[..length - 16].iter().all(|&digit| digit == b'0');
    (length > 0 && fits).then(|| (value, &text[length..]))
}

/// The next field, as a hex number with or without `0x`, and the rest.
#[inline]
pub(super) fn hex_field(text: &[u8]) -> Option<(u64, &[u8])> {
    let digits = match text.trim_ascii_start() {
        [b'0', b'x' | b'X', digits @ ..] => digits,
        digits => digits,
    };
    hex(digits).filter(|(_, rest)| rest.first().is_none_or(u8::is_ascii_whitespace))
}

/// What a line turned out to be.
pub(super) enum Parsed<R> {
    Record(R),
    /// A record after foreign text that lacks its line end.
    Glued(R),
    /// It belongs to the format, and is no record.
    Remark,
    Foreign,
}

/// A text format.
pub(super) trait LineFormat {
    type Record;
    /// What to do about a file without any record.
    const REMEDY: &str;
    /// What foreign lines probably are.
    const FOREIGN: &str;

    /// The record and the length of the line that `text` starts with, if it is exactly as its tracer prints it.
    fn parse_quickly(text: &[u8]) -> Option<(Self::Record, usize)>;
    fn parse(&mut self, line: &[u8]) -> Parsed<Self::Record>;
    fn count(&mut self, record: Self::Record, line: &Line<'_>) -> Result<(), Fault>;
}

#[derive(Default)]
struct LineReader {
    notes: TraceNotes,
    lines: u64,
    /// The part of a line that was in earlier chunks.
    begun: Vec<u8>,
    follows_return: bool,
    records: u64,
    skipped: u64,
    first_skipped: Option<u64>,
    is_cut: bool,
    is_gzip_cut: bool,
    shortest: usize,
    longest: usize,
}

impl LineReader {
    fn skip(&mut self, line: &Line<'_>) {
        self.skipped += 1;
        self.first_skipped.get_or_insert(line.number);
    }

    /// A record that is cut inside a number still parses. Only its length can give it away.
    #[cold]
    fn keeps_unended(&mut self, line: &Line<'_>, parses: bool) -> bool {
        let (number, length) = (line.number, line.bytes.len());
        self.is_cut = !parses || self.is_gzip_cut || (self.records > 0 && length < self.shortest);
        if self.is_cut || length < self.longest {
            let fate = match self.is_cut {
                true => "is cut short, and is left out",
                false => "is counted, but has no line end and may be cut",
            };
            self.notes.warnings.push(format!("its last record, on line {number}, {fate}"));
        }
        !self.is_cut
    }

    fn line<G: LineFormat>(&mut self, bytes: &[u8], is_ended: bool, format: &mut G) -> Result<(), Fault> {
        self.lines += 1;
        let line = &Line { number: self.lines, bytes, is_ended };
        let record = match format.parse(line.bytes) {
            Parsed::Record(record) => Some(record),
            Parsed::Glued(record) => {
                self.skip(line);
                Some(record)
            }
            Parsed::Foreign if !line.bytes.trim_ascii().is_empty() => None,
            Parsed::Foreign | Parsed::Remark => return Ok(()),
        };
        if !line.is_ended && !self.keeps_unended(line, record.is_some()) {
            return Ok(());
        }
        let Some(record) = record else {
            self.skip(line);
            return Ok(());
        };
        self.records += 1;
        (self.shortest, self.longest) = (self.shortest.min(bytes.len()), self.longest.max(bytes.len()));
        format.count(record, line)
    }

    /// Counts the lines that can be parsed quickly, and returns the rest.
    #[inline(never)]
    fn usual_lines<'t, G: LineFormat>(
        &mut self,
        mut rest: &'t [u8],
        format: &mut G,
    ) -> Result<&'t [u8], Fault> {
        let (mut number, mut shortest, mut longest) = (self.lines, self.shortest, self.longest);
        while let Some((record, length)) = G::parse_quickly(rest) {
            (number, shortest, longest) = (number + 1, shortest.min(length), longest.max(length));
            format.count(record, &Line { number, bytes: &rest[..length], is_ended: true })?;
            rest = &rest[length + 1..];
        }
        self.follows_return &= number == self.lines;
        self.records += number - self.lines;
        (self.lines, self.shortest, self.longest) = (number, shortest, longest);
        Ok(rest)
    }

    fn chunk<G: LineFormat>(&mut self, mut rest: &[u8], format: &mut G) -> Result<(), Fault> {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', rest) {
            let follows_return = std::mem::replace(&mut self.follows_return, rest[end] == b'\r');
            if follows_return && rest[0] == b'\n' && self.begun.is_empty() {
                // The second half of one line end.
            } else if self.begun.is_empty() {
                self.line(&rest[..end], true, format)?;
            } else {
                let whole = [&std::mem::take(&mut self.begun), &rest[..end]].concat();
                self.line(&whole, true, format)?;
            }
            rest = self.usual_lines(&rest[end + 1..], format)?;
        }
        self.begun.extend_from_slice(rest);
        self.begun.drain(..self.begun.len().saturating_sub(LONGEST_LINE));
        Ok(())
    }
}

pub(super) fn read<G: LineFormat>(input: &mut Input, format: &mut G) -> Result<TraceNotes, Fault> {
    let mut reader = LineReader { shortest: usize::MAX, ..LineReader::default() };
    input.end_at_cut();
    for_each_chunk(input.text(), |chunk| reader.chunk(chunk, format))?;
    let cut = input.cut_warning();
    reader.is_gzip_cut = cut.is_some();
    reader.notes.warnings.extend(cut);
    let unended = std::mem::take(&mut reader.begun);
    reader.line(&unended, false, format)?;
    let LineReader { mut notes, records, skipped, first_skipped, is_cut, .. } = reader;
    if records == 0 {
        return Err(Fault::whole("it holds no record of a trace", G::REMEDY));
    }
    if let Some(first) = first_skipped {
        let lines = match skipped {
            1 => format!("1 line that is no record (line {first})"),
            _ => format!("{skipped} lines that are no records (the first is line {first})"),
        };
        notes.warnings.push(format!("skipped {lines}; {}", G::FOREIGN));
    }
    notes.statistics.extend([
        (Statistic::TraceRecords, records),
        (Statistic::TraceLinesSkipped, skipped),
        (Statistic::TraceRecordsCut, is_cut.into()),
    ]);
    Ok(notes)
}
