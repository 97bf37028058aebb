//! Splits a pprof file into its top-level fields, so that a fault has a place and samples need no storing.

use std::borrow::Cow;

use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint};

use super::wire::{Function, Mapping, ValueType};
use crate::error::{Fault, Position};
use crate::input::FileStart;

/// In all tables together, and the samples apart.
const MOST_ENTRIES: usize = 1 << 23;
const SAMPLE: u32 = 2;
/// No other file starts with so many by chance.
const TELLING_FIELDS: usize = 32;

/// Everything but the samples.
#[derive(Default)]
pub(super) struct Tables<'a> {
    pub sample_types: Vec<ValueType>,
    pub mappings: Vec<Mapping>,
    /// Still encoded, so that one buffer serves for all their lines.
    pub locations: Vec<&'a [u8]>,
    pub functions: Vec<Function>,
    strings: Vec<Cow<'a, str>>,
    pub started_unix_ns: u64,
    pub duration_ns: u64,
    pub period_type: Option<ValueType>,
    pub period: u64,
    pub default_sample_type: u64,
}

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

enum Flaw {
    Cut,
    Malformed,
}

pub(super) fn damaged(position: Position, problem: impl Into<String>) -> Fault {
    Fault::at(position, problem, "copy or write the pprof file again")
}

/// Takes one field off the front of `rest`.
#[inline]
fn field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Value<'a>), Flaw> {
    let flaw = if rest.len() < 20 { || Flaw::Cut } else { || Flaw::Malformed };
    let (tag, kind) = decode_key(rest).map_err(|_| Flaw::Malformed)?;
    let length = match kind {
        WireType::Varint => return Ok((tag, Value::Number(decode_varint(rest).map_err(|_| flaw())?))),
        WireType::LengthDelimited => decode_varint(rest).map_err(|_| flaw())?,
        WireType::SixtyFourBit => 8,
        WireType::ThirtyTwoBit => 4,
        _ => return Err(Flaw::Malformed),
    };
    let bytes = usize::try_from(length).ok().and_then(|length| rest.split_off(..length));
    Ok((tag, Value::Bytes(bytes.ok_or(Flaw::Cut)?)))
}

/// The format has no magic number, so the first fields must all be its own.
pub(super) fn recognises(start: &FileStart<'_>) -> bool {
    let (mut rest, mut tables, mut fields) = (start.bytes, Tables::default(), 0);
    let mut has_message = false;
    while !rest.is_empty() && (fields < TELLING_FIELDS || !has_message) {
        match field(&mut rest) {
            Ok((SAMPLE, Value::Bytes(bytes))) if super::wire::Sample::decode(bytes).is_err() => return false,
            Ok((tag @ 1..=15, value)) => {
                has_message |= matches!((tag, &value), (1..=5 | 11, Value::Bytes([0x08 | 0x0a | 0x10, ..])));
                if tables.add(tag, value).is_none() {
                    return false;
                }
            }
            Err(Flaw::Cut) => break,
            _ => return false,
        }
        fields += 1;
    }
    has_message && fields >= 2
}

impl<'a> Tables<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Tables<'a>, Fault> {
        let (mut rest, mut tables, mut entries) = (bytes, Tables::default(), 0);
        while !rest.is_empty() {
            let position = Position::Byte((bytes.len() - rest.len()) as u64);
            let fault = |problem: String| damaged(position, problem);
            let (tag, value) = field(&mut rest).map_err(|flaw| match flaw {
                Flaw::Cut => {
                    fault(format!("the file is cut short: a field runs past its {} bytes", bytes.len()))
                }
                Flaw::Malformed => damaged(position, "this is no protobuf field"),
            })?;
            tables.add(tag, value).ok_or_else(|| fault(format!("field {tag} is not as pprof defines it")))?;
            entries += usize::from(tag != SAMPLE);
            if entries > MOST_ENTRIES {
                return Err(fault(format!("it has more than {MOST_ENTRIES} locations, functions and texts")));
            }
        }
        Ok(tables)
    }

    fn add(&mut self, tag: u32, value: Value<'a>) -> Option<()> {
        match (tag, value) {
            (1, Value::Bytes(bytes)) => self.sample_types.push(Message::decode(bytes).ok()?),
            (3, Value::Bytes(bytes)) => self.mappings.push(Message::decode(bytes).ok()?),
            (4, Value::Bytes(bytes)) => self.locations.push(bytes),
            (5, Value::Bytes(bytes)) => self.functions.push(Message::decode(bytes).ok()?),
            (6, Value::Bytes(bytes)) => self.strings.push(String::from_utf8_lossy(bytes)),
            (9, Value::Number(ns)) => self.started_unix_ns = ns,
            (10, Value::Number(ns)) => self.duration_ns = ns,
            (11, Value::Bytes(bytes)) => self.period_type = Some(Message::decode(bytes).ok()?),
            (12, Value::Number(period)) => self.period = period,
            (14, Value::Number(name)) => self.default_sample_type = name,
            (SAMPLE, Value::Bytes(_)) | (7 | 8, Value::Number(_)) | (13 | 15.., _) => {}
            _ => return None,
        }
        Some(())
    }

    pub fn has_text(&self, text: &str) -> bool {
        self.strings.iter().any(|it| it == text)
    }

    pub fn text(&self, position: u64) -> Result<&str, Fault> {
        let text = usize::try_from(position).ok().and_then(|position| self.strings.get(position));
        text.map(|text| &**text).ok_or_else(|| lacking("text", position))
    }
}

pub(super) fn lacking(what: &str, id: u64) -> Fault {
    let problem = format!("it refers to {what} {id}, which it does not hold, so it is cut short or damaged");
    damaged(Position::Whole, problem)
}

/// Each sample's place and bytes, from a file that [`Tables::read`] has taken.
pub(super) fn samples(bytes: &[u8]) -> impl Iterator<Item = (Position, &[u8])> {
    let mut rest = bytes;
    let fields = std::iter::from_fn(move || Some((bytes.len() - rest.len(), field(&mut rest).ok()?)));
    fields.filter_map(|(offset, field)| match field {
        (SAMPLE, Value::Bytes(sample)) => Some((Position::Byte(offset as u64), sample)),
        _ => None,
    })
}
