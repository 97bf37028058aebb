//! A table as CSV. A spread takes a column for each of its parts.

use std::io::{self, Write};

use crate::options::Screen;
use crate::table::{Cell, Content, SPREAD_PARTS, Table};
use crate::units::{Mean, Unit};
use crate::visible::visible;

pub(crate) fn write(table: &Table<'_>, out: &mut impl Write, screen: Screen) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().delimiter(screen.separator.unwrap_or(b',')).from_writer(out);
    let names = table.columns.iter().flat_map(|column| match column.content {
        Content::Spread => SPREAD_PARTS.map(|part| format!("{}_{part}", column.name)).to_vec(),
        Content::Parts(parts) => parts.iter().map(|part| format!("{}_{part}", column.name)).collect(),
        _ => vec![column.name.clone()],
    });
    writer.write_record(names).map_err(cause)?;
    for row in &table.rows {
        let mut fields = Vec::new();
        for (column, cell) in table.columns.iter().zip(&row.cells) {
            match (column.content, cell) {
                (_, Cell::Parts(_, parts)) => fields.extend(parts.iter().map(|part| field(part))),
                (Content::Parts(names), _) => fields.extend(names.iter().map(|_| String::new())),
                (Content::Spread, _) => fields.extend(cell.spread_parts().map(|part| field(&part))),
                _ => fields.push(field(cell)),
            }
        }
        writer.write_record(fields).map_err(cause)?;
    }
    writer.flush()
}

/// Keeps the kind of an I/O error, by which the caller knows a closed pipe.
fn cause(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

fn field(cell: &Cell<'_>) -> String {
    match cell {
        Cell::Unmeasured | Cell::Blank | Cell::AtLeast(_) | Cell::Parts(..) => String::new(),
        Cell::List(_, text) | Cell::Interval(_, text) => defused(text),
        Cell::Text(text) => defused(text),
        Cell::Symbol(symbol) => defused(&symbol.to_string()),
        Cell::Flag(flag) => flag.to_string(),
        Cell::Total(address, Unit::Address) => Unit::Address.total(*address),
        Cell::Total(total, _) => total.to_string(),
        Cell::Mean(mean, _) => mean.whole().map_or_else(|| mean.to_f64().to_string(), |it| it.to_string()),
        Cell::Real(real, _) => real.to_string(),
        Cell::Spread(spread, unit) => field(&Cell::mean(Mean::of(**spread), *unit)),
    }
}

/// An apostrophe makes a spreadsheet take for text what it would run as a formula.
fn defused(text: &str) -> String {
    let text = visible(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.into_owned() }
}
