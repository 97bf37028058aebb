//! The flat listings: the profile, and the execution counts.

use std::fmt::{self, Write};

use super::analysis::Analysis;
use crate::naming::one_line;

/// What `-b` leaves out. Scripts find the end of the table by the ` %` that starts this.
const EXPLANATION: &str = "
 % time      The share of all samples that fell in the function's own code.
 cumulative  The self time of this row and of all rows above it.
 self        Time in the function's own code, without its callees. Rows go
             by this, then by calls, then by name.
 calls       Calls from other functions. Blank if none was counted.
 self/call   Self time for one call, on average.
 total/call  The same, with the time of its callees added.
";

/// Each with the number of such units in one.
const PREFIXES: [(char, f64); 11] = [
    ('T', 1e-12),
    ('G', 1e-9),
    ('M', 1e-6),
    ('K', 1e-3),
    (' ', 1.0),
    ('m', 1e3),
    ('u', 1e6),
    ('n', 1e9),
    ('p', 1e12),
    ('f', 1e15),
    ('a', 1e18),
];

pub(super) fn write(out: &mut String, analysis: &Analysis<'_>) -> fmt::Result {
    let Analysis { data, graph, request, times, .. } = analysis;
    let (rate, calls) = (data.rate(), |symbol: usize| graph.calls[symbol].outer);
    let is_listed = |&symbol: &usize| {
        analysis.is_used(symbol) && request.flat.filter.keeps_symbol(analysis.symbol(symbol), false)
    };
    let mut rows: Vec<_> = (0..data.symbols.len()).filter(is_listed).collect();
    rows.sort_by(|&a, &b| {
        let (first, second) = (analysis.symbol(a), analysis.symbol(b));
        let by_figures = second.samples.total_cmp(&first.samples).then(calls(b).cmp(&calls(a)));
        by_figures.then_with(|| first.raw_name.cmp(&second.raw_name))
    });
    let per_call = |samples: f64, symbol: usize| samples / rate / calls(symbol) as f64;
    let called = rows.iter().filter(|&&symbol| calls(symbol) > 0);
    let longest = called.map(|&symbol| per_call(times.nodes[symbol].total(), symbol)).fold(0.0, f64::max);
    let fitting = PREFIXES.into_iter().find(|(_, factor)| (1.0..1000.0).contains(&(longest * factor)));
    let (prefix, factor) = fitting.unwrap_or(PREFIXES[0]);

    let has_time = data.samples > 0.0 && rows.iter().any(|&symbol| analysis.symbol(symbol).samples > 0.0);
    write_header(out, analysis, prefix, has_time)?;
    let mut cumulative = 0.0;
    for symbol in rows {
        let samples = analysis.symbol(symbol).samples;
        cumulative += samples;
        let percent = if has_time { 100.0 * samples / data.samples } else { 0.0 };
        write!(out, "{percent:6.2} {:9.2} {:8.2} ", cumulative / rate, samples / rate)?;
        match calls(symbol) {
            0 => write!(out, "{:26}", "")?,
            count => {
                let [own, total] =
                    [samples, times.nodes[symbol].total()].map(|it| per_call(factor * it, symbol));
                write!(out, "{count:8} {own:8.2} {total:8.2}")?;
            }
        }
        writeln!(out, "  {}", request.label(analysis.symbol(symbol)))?;
    }
    out.write_str(if request.brief { "" } else { EXPLANATION })
}

fn write_header(out: &mut String, analysis: &Analysis<'_>, prefix: char, has_time: bool) -> fmt::Result {
    let sampling = analysis.data.sampling.as_ref();
    let (unit, letter) = sampling.map_or(("seconds".into(), 's'), |it| (one_line(&it.unit), it.letter));
    out.write_str("Flat profile:\n\n")?;
    if let Some(sampling) = sampling {
        writeln!(out, "Each sample counts as {} {unit}.", significant(1.0 / sampling.rate))?;
    }
    if !has_time {
        out.write_str(" no time accumulated\n\n")?;
    }
    let per_call = format!("{prefix}{}/call", one_line(letter.encode_utf8(&mut [0; 4])));
    out.write_str("  %   cumulative   self              self     total           \n")?;
    let padded = format!("{unit} ");
    writeln!(out, " time {padded:>10.10} {unit:>8.8}    calls {per_call:>8} {per_call:>8}  name    ")
}

/// A number up to 1, as C's `%g` writes it.
fn significant(value: f64) -> String {
    let scientific = format!("{value:.5e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    let trimmed = |text: &str| text.trim_end_matches('0').trim_end_matches('.').to_owned();
    match exponent.parse::<i32>().unwrap_or(0).unsigned_abs() as usize {
        zeros @ 0..=4 => trimmed(&format!("{value:.0$}", 5 + zeros)),
        zeros => format!("{}e-{zeros:02}", trimmed(digits)),
    }
}

/// How often each function was called, and each basic block ran.
pub(super) fn write_counts(out: &mut String, analysis: &Analysis<'_>) -> fmt::Result {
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
        let (path, line) =
            (one_line(symbol.path.as_deref().unwrap_or("<unknown>")), symbol.line.unwrap_or(0));
        writeln!(out, "{path}:{line}: ({}:{address:#x}) {count} executions", one_line(&symbol.name))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn periods_are_written_as_by_printf() {
        let written = [1.0, 100.0, 999.0, 1e4, 96_000.0, 1e9].map(|rate| super::significant(1.0 / rate));
        assert_eq!(written, ["1", "0.01", "0.001001", "0.0001", "1.04167e-05", "1e-09"]);
    }
}
