//! Dinero's din. A classic line is `DIGIT ADDRESS`, and an extended one `LETTER ADDRESS SIZE`, in hex.

use tallyprof_globals::Sight;
use tallyprof_profile::{Direction, Profile, Statistic};

use super::profile::{self, Counts};
use super::tally::Tally;
use super::text::{self, Grammar, LINE_ENDS, Parsed, hex_field};
use super::window::{Window, hex_at, size_at};
use crate::context::Context;
use crate::error::Fault;
use crate::format::Start;
use crate::input::Input;
use crate::lines::Line;

const EXTENSIONS: [&str; 2] = ["din", "xdin"];

#[derive(Clone, Copy)]
enum Kind {
    Data(Direction),
    Fetch,
    CacheCommand,
}

struct Record {
    kind: Kind,
    address: u64,
    size: Option<u32>,
}

#[inline(always)]
fn kind_of(label: u8) -> Option<Kind> {
    Some(match label {
        b'2' | b'i' => Kind::Fetch,
        // Dinero takes a miscellaneous access for a read.
        b'0' | b'r' | b'3' | b'm' => Kind::Data(Direction::Read),
        b'1' | b'w' => Kind::Data(Direction::Write),
        b'4' | b'c' | b'5' | b'v' => Kind::CacheCommand,
        _ => return None,
    })
}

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

fn is_remark(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start().first(), None | Some(b'#'))
}

pub(super) fn recognises(start: &Start<'_>) -> bool {
    let name = start.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_named_so = name.split('.').skip(1).any(|extension| EXTENSIONS.contains(&extension));
    let text = start.text();
    let lines = || text.split(LINE_ENDS).map(str::as_bytes).filter(|line| !is_remark(line));
    let records = lines().filter_map(record).count();
    // A short table of numbers may start with a few lines that look like records.
    records > 0 && (is_named_so || records * 4 >= lines().count() * 3)
}

struct Din<'a> {
    tally: Tally<Counts<'a>>,
    /// By the first record. A trace is of one form, so a line of the other is a stray.
    is_extended: Option<bool>,
    strays: u64,
    cache_commands: u64,
}

impl Grammar for Din<'_> {
    type Record = Record;
    const REMEDY: &'static str = "each line must be like `2 400f10`, or in extended din `i 400f10 4`";
    const FOREIGN: &'static str =
        "a record is like `2 400f10` or `i 400f10 4`, with at most 64 bits of address";

    #[inline(always)]
    fn parse_quickly(window: &Window) -> Option<(Record, usize)> {
        let kind = kind_of(window[0]).filter(|_| window[1] == b' ')?;
        let (address, end) = hex_at(window, 2)?;
        if window[0].is_ascii_digit() {
            return (window[end] == b'\n').then_some((Record { kind, address, size: None }, end));
        }
        size_at(window, end, b' ', 16)
            .map(|(size, length)| (Record { kind, address, size: Some(size) }, length))
    }

    fn parse(&mut self, line: &[u8]) -> Parsed<Record> {
        match record(line) {
            Some(record) => Parsed::Record(record),
            None if is_remark(line) => Parsed::Remark,
            None => Parsed::Foreign,
        }
    }

    #[inline(always)]
    fn count(&mut self, Record { kind, address, size }: Record, _: &Line<'_>) -> Result<(), Fault> {
        if *self.is_extended.get_or_insert(size.is_some()) != size.is_some() {
            self.strays += 1;
            return Ok(());
        }
        match kind {
            Kind::Data(direction) => self.tally.access(address, direction, size.unwrap_or(0)),
            Kind::Fetch => self.tally.fetch(address),
            Kind::CacheCommand => self.cache_commands += 1,
        }
        Ok(())
    }
}

pub(super) fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    let mut din =
        Din { tally: profile::start(context, &[])?, is_extended: None, strays: 0, cache_commands: 0 };
    let mut notes = text::read(input, &mut din)?;
    notes.statistics.push((Statistic::CacheCommands, din.cache_commands));
    if din.strays > 0 {
        notes.warnings.push(format!(
            "skipped {} of its lines that are not in the form, classic or extended, of the first record; keep to one",
            din.strays
        ));
    }
    let sight = if din.is_extended == Some(false) { Sight::NoWidths } else { Sight::Everything };
    Ok(profile::finish(din.tally, sight, notes, input.path()))
}
