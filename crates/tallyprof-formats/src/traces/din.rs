//! Dinero's din. A classic line is `DIGIT ADDRESS`, and an extended one `LETTER ADDRESS SIZE`, in hex.

use std::num::NonZeroU8;

use tallyprof_profile::{Direction, Profile, Statistic};
use tallyprof_symbolize::AccessesSeen;

use super::access_cache::AccessCache;
use super::profile::{self, TraceCounts};
use super::text::{self, LineFormat, Parsed, hex_field};
use super::window::{LineWindow, hex_at, size_at};
use crate::error::Fault;
use crate::format::{Context, Format, Reader};
use crate::input::{FileStart, Input, LINE_ENDS, Line, is_blank_or_comment};

pub(crate) static FORMAT: Format = Format {
    name: "din",
    description: "Dinero's din, classic or extended",
    recognises,
    reader: Reader::EachFile(read),
};

const EXTENSIONS: [&str; 2] = ["din", "xdin"];
const GUESS: &str = "it is read as a trace in Dinero's din, but may be any table of numbers; \
    if it is din, give --input-format din or end its name in .din";

/// A bit each. Of an enum the compiler makes a jump through a table, which is slower than testing bits.
type Kind = NonZeroU8;
const FETCH: u8 = 1;
const READ: u8 = 2;
const WRITE: u8 = 4;
const CACHE_COMMAND: u8 = 8;

struct Record {
    kind: Kind,
    address: u64,
    size: Option<u32>,
}

const fn kind_of(label: u8) -> Option<Kind> {
    Kind::new(match label {
        b'2' | b'i' => FETCH,
        // Dinero takes a miscellaneous access for a read.
        b'0' | b'r' | b'3' | b'm' => READ,
        b'1' | b'w' => WRITE,
        b'4' | b'c' | b'5' | b'v' => CACHE_COMMAND,
        _ => 0,
    })
}

/// A look-up is quicker than a jump by label.
static KINDS: [Option<Kind>; 256] = {
    let (mut kinds, mut label) = ([None; 256], 0);
    while label < kinds.len() {
        kinds[label] = kind_of(label as u8);
        label += 1;
    }
    kinds
};

fn record(line: &[u8]) -> Option<Record> {
    let (label, fields) = match line.trim_ascii_start() {
        [label, b' ' | b'\t', fields @ ..] => (label.to_ascii_lowercase(), fields),
        [b'0', b'x' | b'X', label @ b'0'..=b'9', b' ' | b'\t', fields @ ..] => (*label, fields),
        _ => return None,
    };
    let kind = kind_of(label)?;
    let (address, rest) = hex_field(fields)?;
    let size = if label.is_ascii_digit() { None } else { Some(hex_field(rest)?.0.try_into().ok()?) };
    Some(Record { kind, address, size })
}

/// Real addresses soon have a letter in them.
fn may_be_a_table(start: &FileStart<'_>) -> bool {
    let is_decimal = |line: &str| {
        line.split_ascii_whitespace().nth(1).is_some_and(|field| field.bytes().all(|it| it.is_ascii_digit()))
    };
    !start.has_extension(&EXTENSIONS)
        && start.text().split(LINE_ENDS).filter(|line| record(line.as_bytes()).is_some()).all(is_decimal)
}

fn recognises(start: &FileStart<'_>) -> bool {
    let text = start.text();
    let lines = || text.split(LINE_ENDS).map(str::as_bytes).filter(|line| !is_blank_or_comment(line));
    let records = lines().filter_map(record).count();
    // A short table of numbers may start with a few lines that look like records.
    records > 0 && (start.has_extension(&EXTENSIONS) || records * 4 >= lines().count() * 3)
}

struct Din<'a> {
    cache: AccessCache<TraceCounts<'a>>,
    /// By the first record. A trace is of one form, so a line of the other is a stray.
    is_extended: Option<bool>,
    strays: u64,
    cache_commands: u64,
}

impl LineFormat for Din<'_> {
    type Record = Record;
    const REMEDY: &'static str = "each line must be like `2 400f10`, or in extended din `i 400f10 4`";
    const FOREIGN: &'static str =
        "a record is like `2 400f10` or `i 400f10 4`, with at most 64 bits of address";

    #[inline(always)]
    fn parse_quickly(text: &[u8]) -> Option<(Record, usize)> {
        let window: &LineWindow = text.first_chunk()?;
        let kind = KINDS[usize::from(window[0])].filter(|_| window[1] == b' ')?;
        let (address, end) = hex_at(window, 2)?;
        if window[0].is_ascii_digit() {
            return (window[end] == b'\n').then_some((Record { kind, address, size: None }, end));
        }
        let (size, length) = size_at(window, end, b' ', 16)?;
        Some((Record { kind, address, size: Some(size) }, length))
    }

    fn parse(&mut self, line: &[u8]) -> Parsed<Record> {
        match record(line) {
            Some(record) => Parsed::Record(record),
            None if is_blank_or_comment(line) => Parsed::Remark,
            None => Parsed::Foreign,
        }
    }

    #[inline(always)]
    fn count(&mut self, Record { kind, address, size }: Record, _: &Line<'_>) -> Result<(), Fault> {
        let form = size.is_some();
        if self.is_extended != Some(form) && *self.is_extended.get_or_insert(form) != form {
            self.strays += 1;
            return Ok(());
        }
        if kind.get() & FETCH != 0 {
            self.cache.fetch(address);
        } else if kind.get() & CACHE_COMMAND != 0 {
            self.cache_commands += 1;
        } else {
            let direction = if kind.get() & READ != 0 { Direction::Read } else { Direction::Write };
            self.cache.access(address, direction, size.unwrap_or(0));
        }
        Ok(())
    }
}

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let mut din =
        Din { cache: profile::start(context, &[])?, is_extended: None, strays: 0, cache_commands: 0 };
    let mut notes = text::read(input, &mut din)?;
    notes.statistics.push((Statistic::CacheCommands, din.cache_commands));
    if context.options.format.is_none() && may_be_a_table(&input.start()) {
        notes.warnings.insert(0, GUESS.to_owned());
    }
    if din.strays > 0 {
        notes.warnings.push(format!(
            "skipped {} of its lines that are not in the form, classic or extended, of the first record; keep to one",
            din.strays
        ));
    }
    let seen = if din.is_extended == Some(false) { AccessesSeen::NoWidths } else { AccessesSeen::Everything };
    Ok(profile::finish(din.cache, seen, notes, &input.path))
}
