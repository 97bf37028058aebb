//! The index of the call graph, by name.

use std::fmt::{self, Write};

use super::analysis::{Analysis, Entry};
use super::graph::reference;
use crate::naming::one_line;

const COLUMNS: usize = 3;
/// References are aligned to the right within this width.
const REFERENCE_WIDTH: usize = 5;

pub(super) fn write(out: &mut String, analysis: &Analysis<'_>) -> fmt::Result {
    let mut symbols: Vec<_> = (0..analysis.data.symbols.len()).filter(|&it| analysis.is_used(it)).collect();
    symbols.sort_by_key(|&symbol| &analysis.symbol(symbol).raw_name);
    let cycles = analysis.cycles.iter().copied().map(Entry::Cycle);
    let entries: Vec<_> = symbols.into_iter().map(Entry::Symbol).chain(cycles).collect();
    let (rows, column_width) =
        (entries.len().div_ceil(COLUMNS), analysis.request.width.saturating_sub(1) / COLUMNS);
    out.write_str("\x0c\nIndex by function name\n\n")?;
    for row in 0..rows {
        // As in GNU gprof, the spaces around a reference are not counted.
        let mut used = 0;
        for (column, &entry) in entries[row..].iter().step_by(rows).enumerate() {
            let (reference, label) = (reference(analysis, entry), label(analysis, entry));
            let padding = (column * column_width + REFERENCE_WIDTH).saturating_sub(used + reference.len());
            write!(out, "{:padding$} {reference} {label}", "")?;
            used += padding + reference.len() + label.len();
        }
        out.push('\n');
    }
    Ok(())
}

fn label(analysis: &Analysis<'_>, entry: Entry) -> String {
    let request = analysis.request;
    match entry {
        Entry::Cycle(component) => format!("<cycle {}>", analysis.cycle_number(component).unwrap_or(0)),
        Entry::Symbol(symbol) => {
            let symbol = analysis.symbol(symbol);
            match request.file_of(symbol).filter(|_| symbol.is_local && !request.by_line) {
                Some(file) => format!("{} ({})", request.label(symbol), one_line(file)),
                None => request.label(symbol).to_string(),
            }
        }
    }
}
