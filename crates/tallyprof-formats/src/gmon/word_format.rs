//! The word size and byte order of a gmon.out. The file states neither, but its first bytes hint at them.

use std::fmt;

use tallyprof_symbols::CodeMap;

use crate::input::FileStart;
use crate::words::WordFormat;

pub(super) const MAGIC: &[u8] = b"gmon";
pub(super) const TAGGED_HEADER_BYTES: usize = 20;
pub(super) const BSD_44_VERSION: u64 = 0x0005_1879;

impl WordFormat {
    pub fn of(code: &CodeMap) -> WordFormat {
        WordFormat { word: if code.image.is_64 { 8 } else { 4 }, is_big_endian: code.image.is_big_endian }
    }

    /// Whether the file starts with a histogram that makes sense in this layout.
    pub fn suits(self, start: &FileStart<'_>) -> bool {
        match start.bytes.starts_with(MAGIC) {
            true => self.suits_tagged(start.bytes),
            false => self.suits_bsd(start),
        }
        .unwrap_or(false)
    }

    /// The length of the range of addresses that `bytes` start with, and the two 32-bit numbers after it.
    fn range_and_numbers(self, bytes: &[u8]) -> Option<(u64, u64, u64)> {
        let field = |at: usize, size: usize| Some(self.number(bytes.get(at..at + size)?));
        let length = field(self.word, self.word)?.checked_sub(field(0, self.word)?)?;
        Some((length, field(2 * self.word, 4)?, field(2 * self.word + 4, 4)?))
    }

    fn suits_tagged(self, bytes: &[u8]) -> Option<bool> {
        let record = bytes.get(TAGGED_HEADER_BYTES..)?.strip_prefix(&[0])?;
        let (_, _, rate) = self.range_and_numbers(record)?;
        let unit = record.get(2 * self.word + 8..2 * self.word + 24)?;
        let is_text = unit.iter().all(|&byte| byte == 0 || byte == b' ' || byte.is_ascii_graphic());
        Some(self.number(&bytes[4..8]) <= 1 && rate > 0 && is_text && unit[0] != 0 && unit[15] != 0)
    }

    fn suits_bsd(self, start: &FileStart<'_>) -> Option<bool> {
        let (length, size, version) = self.range_and_numbers(start.bytes)?;
        // The 4.3 format has no magic number. Its bins are a power of two wide, and whole arcs follow them.
        let bins = size.checked_sub(2 * self.word as u64 + 4)? / 2;
        let power = (length as f64 / bins as f64).log2();
        let has_usual_bins =
            bins >= 16 && (0.9..6.1).contains(&power) && (power - power.round()).abs() < 0.05;
        let has_whole_arcs =
            start.size.is_none_or(|all| all >= size && (all - size).is_multiple_of(3 * self.word as u64));
        Some(version == BSD_44_VERSION || (has_usual_bins && size.is_multiple_of(2) && has_whole_arcs))
    }
}

impl fmt::Display for WordFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = if self.is_big_endian { "big" } else { "little" };
        write!(formatter, "{}-bit {order}-endian", self.word * 8)
    }
}

pub(super) fn recognises(start: &FileStart<'_>) -> bool {
    let is_tagged = start.bytes.starts_with(MAGIC) && start.bytes.get(5).is_none_or(|&byte| byte == 0);
    // A 4.3 file that was cut is known only by its name.
    let is_named_so = start.path.file_name().is_some_and(|name| name == "gmon.out")
        || start.path.extension().is_some_and(|extension| extension == "gmon");
    let whole = FileStart { size: start.size.filter(|_| !is_named_so), ..*start };
    is_tagged || WordFormat::ALL.iter().any(|words| words.suits(&whole))
}
