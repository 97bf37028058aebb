//! Valgrind's lackey: `I  ADDRESS,SIZE` for a fetch, and `L`, `S` or `M` for a load, a store or both.

use tallyprof_profile::{Direction, Profile};
use tallyprof_symbolize::AccessesSeen;

use super::access_cache::AccessCache;
use super::profile::{self, TraceCounts};
use super::text::{self, LineFormat, Parsed, hex};
use super::window::{LineWindow, hex_at, size_at};
use crate::error::Fault;
use crate::format::{Context, Format, Reader};
use crate::input::{FileStart, Input, LINE_ENDS, Line};

pub(crate) static FORMAT: Format = Format {
    name: "lackey",
    description: "Valgrind's --tool=lackey --trace-mem=yes",
    recognises,
    reader: Reader::EachFile(read),
};

const BANNER: &str = "== Lackey, an example Valgrind tool";
/// Where older and newer releases of Valgrind load a position-independent program. The older put
/// the dynamic loader at the second address, while the newer leave the first empty.
const LOAD_ADDRESSES: [u64; 2] = [0x10_8000, 0x400_0000];
const LEAST_DIGITS: usize = 8;

struct Record {
    letter: u8,
    address: u64,
    size: u32,
}

#[inline]
fn decimal(digits: &[u8]) -> Option<u32> {
    let add = |value: u32, digit: &u8| value.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?);
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}

/// Takes any spacing, and addresses as short as those in the traces of courses.
#[inline]
fn record(line: &[u8]) -> Option<Record> {
    let (letter, fields) = match line {
        [b'I', b' ', b' ', fields @ ..] => (b'I', fields),
        [b' ', letter @ (b'L' | b'S' | b'M'), b' ', fields @ ..] => (*letter, fields),
        _ => match line.trim_ascii_start() {
            [letter, b' ' | b'\t', fields @ ..] => (letter.to_ascii_uppercase(), fields),
            _ => return None,
        },
    };
    let (address, rest) = hex(fields.trim_ascii_start())?;
    let size = decimal(rest.strip_prefix(b",")?.trim_ascii())?;
    matches!(letter, b'I' | b'L' | b'S' | b'M').then_some(Record { letter, address, size })
}

/// A record exactly as Valgrind prints it, at the end of the program's own output.
fn glued_record(line: &[u8]) -> Option<Record> {
    let space = memchr::memrchr(b' ', line)?;
    let tail = &line[space.checked_sub(2)?..];
    let has_prefix = matches!(tail, [b'I', b' ', ..] | [b' ', b'L' | b'S' | b'M', ..]);
    record(tail).filter(|_| has_prefix && memchr::memchr(b',', &line[space + 1..]) >= Some(LEAST_DIGITS))
}

/// Valgrind's own lines start with the process ID between marks, and `SB` is a superblock.
fn is_remark(line: &[u8]) -> bool {
    match line.trim_ascii_start() {
        [mark @ (b'=' | b'-' | b'*'), again, rest @ ..] if mark == again => {
            let is_id = |byte: &&u8| byte.is_ascii_digit() || b":. ".contains(byte);
            let length = rest.iter().take_while(is_id).count();
            length > 0 && rest[length..].starts_with(&[*mark; 2])
        }
        [b'S', b'B', b' ', address @ ..] => hex(address).is_some_and(|(_, rest)| rest.is_empty()),
        _ => false,
    }
}

fn recognises(start: &FileStart<'_>) -> bool {
    let text = start.text();
    let lines = || text.split(LINE_ENDS).map(str::as_bytes).filter(|line| !line.trim_ascii().is_empty());
    let records = lines().filter(|line| record(line).is_some()).count();
    text.split(LINE_ENDS).any(|line| is_remark(line.as_bytes()) && line.trim_end().ends_with(BANNER))
        || (records > 0 && records * 2 >= lines().filter(|line| !is_remark(line)).count())
}

struct Lackey<'a> {
    cache: AccessCache<TraceCounts<'a>>,
    /// Valgrind's own addresses are never short, so a line with one is the program's.
    is_from_valgrind: bool,
}

impl LineFormat for Lackey<'_> {
    type Record = Record;
    const REMEDY: &'static str = "run valgrind --tool=lackey with --trace-mem=yes";
    const FOREIGN: &'static str = "Valgrind's --log-file keeps the program's own output apart";

    #[inline(always)]
    fn parse_quickly(text: &[u8]) -> Option<(Record, usize)> {
        let window: &LineWindow = text.first_chunk()?;
        let letter = match *window {
            [b'I', b' ', b' ', ..] => b'I',
            [b' ', letter @ (b'L' | b'S' | b'M'), b' ', ..] => letter,
            _ => return None,
        };
        let (address, end) = hex_at(window, 3).filter(|&(_, end)| end >= 3 + LEAST_DIGITS)?;
        size_at(window, end, b',', 10).map(|(size, length)| (Record { letter, address, size }, length))
    }

    fn parse(&mut self, line: &[u8]) -> Parsed<Record> {
        let address = || line.split(|&byte| byte == b',').next()?.rsplit(u8::is_ascii_whitespace).next();
        let is_own = || !self.is_from_valgrind || address().is_some_and(|it| it.len() >= LEAST_DIGITS);
        match record(line).filter(|_| is_own()) {
            Some(record) => Parsed::Record(record),
            None if is_remark(line) => {
                self.is_from_valgrind = true;
                Parsed::Remark
            }
            None => glued_record(line).map_or(Parsed::Foreign, Parsed::Glued),
        }
    }

    #[inline(always)]
    fn count(&mut self, Record { letter, address, size }: Record, _: &Line<'_>) -> Result<(), Fault> {
        match letter {
            b'I' => self.cache.fetch(address),
            b'S' => self.cache.access(address, Direction::Write, size),
            _ => self.cache.access(address, Direction::Read, size),
        }
        if letter == b'M' {
            self.cache.access(address, Direction::Write, size);
        }
        Ok(())
    }
}

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let mut lackey = Lackey { cache: profile::start(context, &LOAD_ADDRESSES)?, is_from_valgrind: false };
    let notes = text::read(input, &mut lackey)?;
    Ok(profile::finish(lackey.cache, AccessesSeen::Everything, notes, &input.path))
}
