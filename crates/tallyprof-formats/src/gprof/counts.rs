//! How often each function was called, and each basic block ran.

use std::fmt::{self, Write};

use super::analysis::Analysis;
use crate::naming::one_line;

pub(super) fn write(out: &mut String, analysis: &Analysis<'_>) -> fmt::Result {
    let Analysis { data, graph, request, .. } = analysis;
    let called = graph.calls.iter().enumerate().filter(|&(at, calls)| {
        calls.outer > 0 || (request.unused && !data.symbols[at].is_inner && !data.symbols[at].is_filler)
    });
    let mut rows: Vec<_> = called
        .map(|(at, calls)| (&data.symbols[at], data.symbols[at].address.unwrap_or(0), calls.outer))
        .collect();
    let blocks =
        data.blocks.iter().filter(|&&(_, _, count)| request.by_line && (count > 0 || request.unused));
    rows.extend(blocks.map(|&(at, address, count)| (&data.symbols[at], address, count.into())));
    rows.retain(|(symbol, ..)| request.counts.filter.keeps_symbol(symbol, false));
    rows.sort_by_key(|&(symbol, address, _)| (&symbol.path, symbol.line, address));
    for (symbol, address, count) in rows {
        let (path, line) = (symbol.path.as_deref().unwrap_or("<unknown>"), symbol.line.unwrap_or(0));
        writeln!(
            out,
            "{}:{line}: ({}:{address:#x}) {count} executions",
            one_line(path),
            one_line(&symbol.name)
        )?;
    }
    Ok(())
}
