//! A dataset as one JSON object.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::ser::Formatter;

use crate::table::{Cell, Column, Dataset, Row, SPREAD_PARTS, Table};
use crate::units::Unit;
use crate::visible::is_hidden;

#[derive(Debug)]
pub(crate) struct Object<'a> {
    pub view: &'static str,
    pub runs: u64,
    pub warnings: Vec<String>,
    pub dataset: Dataset<'a>,
}

pub(crate) fn write(object: &Object<'_>, out: &mut impl Write) -> io::Result<()> {
    object.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, RowPerLine))?;
    writeln!(out)
}

/// Starts a line for each item of a list, and escapes the characters that could act on a terminal.
struct RowPerLine;

impl Formatter for RowPerLine {
    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"\n" } else { b",\n" })
    }

    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        let mut written = 0;
        for (at, hidden) in fragment.char_indices().filter(|&(_, character)| is_hidden(character)) {
            write!(out, "{}\\u{:04x}", &fragment[written..at], u32::from(hidden))?;
            written = at + hidden.len_utf8();
        }
        out.write_all(&fragment.as_bytes()[written..])
    }
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("view", self.view)?;
        object.serialize_entry("runs", &self.runs)?;
        object.serialize_entry("warnings", &self.warnings)?;
        self.dataset.header.iter().try_for_each(|(name, cell)| object.serialize_entry(name, cell))?;
        object.serialize_entry("rows", &self.dataset.table)?;
        object.end()
    }
}

impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(|row| Named(&self.columns, row)))
    }
}

struct Named<'t>(&'t [Column], &'t Row<'t>);

impl Serialize for Named<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|column| &column.name).zip(&self.1.cells))
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Cell::Unmeasured | Cell::Blank | Cell::AtLeast(_) => serializer.serialize_none(),
            Cell::Parts(names, parts) => serializer.collect_map(names.iter().zip(parts)),
            Cell::List(table, _) => table.serialize(serializer),
            Cell::Text(text) => serializer.serialize_str(text),
            Cell::Interval(_, text) => serializer.serialize_str(text),
            Cell::Symbol(symbol) => serializer.collect_str(symbol),
            Cell::Flag(flag) => serializer.serialize_bool(*flag),
            Cell::Total(address, Unit::Address) => serializer.serialize_str(&Unit::Address.total(*address)),
            Cell::Total(total, _) => serializer.serialize_u128(*total),
            Cell::Mean(mean, _) => match mean.whole() {
                Some(whole) => serializer.serialize_u128(whole),
                None => serializer.serialize_f64(mean.to_f64()),
            },
            Cell::Real(real, _) => serializer.serialize_f64(*real),
            Cell::Spread(..) => serializer.collect_map(SPREAD_PARTS.into_iter().zip(self.spread_parts())),
        }
    }
}
