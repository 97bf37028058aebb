//! The call graph.

use std::cmp::Ordering;
use std::fmt::{self, Display, Write};

use super::analysis::{Analysis, Entry};
use super::explanations;
use crate::call_graph::{Calls, Share};
use crate::naming::one_line;

const RULE: &str = "-----------------------------------------------\n";

pub(super) fn write(out: &mut String, analysis: &Analysis<'_>) -> fmt::Result {
    let Analysis { table, request, .. } = analysis;
    let samples: f64 = (0..table.symbols.len()).map(|symbol| analysis.share(Entry::Symbol(symbol)).own).sum();
    out.write_str(if request.brief {
        "\t\t\tCall graph\n"
    } else {
        "\t\t     Call graph (explanation follows)\n"
    })?;
    let bytes = table.sampling.as_ref().map_or(0, |sampling| sampling.bytes);
    write!(out, "\n\ngranularity: each sample hit covers {bytes} byte(s) ")?;
    match table.sampling.as_ref().filter(|_| samples > 0.0) {
        Some(it) => {
            write!(out, "for {:.2}% of {:.2} {}", 100.0 / samples, samples / it.rate, one_line(&it.unit))?
        }
        None => out.write_str("no time propagated")?,
    }
    out.write_str("\n\nindex % time    self  children    called     name\n")?;
    let mut writer = Writer { out, analysis, samples: if samples > 0.0 { samples } else { 1.0 } };
    for &entry in analysis.entries.iter().filter(|&&entry| has_entry(analysis, entry)) {
        match entry {
            Entry::Symbol(symbol) => writer.symbol(symbol)?,
            Entry::Cycle(group) => writer.cycle(group)?,
        }
        writer.out.write_str(RULE)?;
    }
    out.write_str(if request.brief { "" } else { explanations::GRAPH })
}

fn has_entry(analysis: &Analysis<'_>, entry: Entry) -> bool {
    let Calls { outer, inner } = analysis.calls(entry);
    let is_active = outer + inner > 0 || analysis.share(entry).total() > 0.0;
    analysis.standing(entry).is_shown
        && match entry {
            Entry::Cycle(_) => !analysis.request.by_line && (is_active || analysis.request.unused),
            Entry::Symbol(symbol) => {
                let described = analysis.symbol(symbol);
                !described.is_inner && (is_active || (analysis.request.unused && !described.is_filler))
            }
        }
}

/// `[n]`, or `(n)` if the entry is not shown.
pub(super) fn reference(analysis: &Analysis<'_>, entry: Entry) -> String {
    let standing = analysis.standing(entry);
    if standing.is_shown { format!("[{}]", standing.rank) } else { format!("({})", standing.rank) }
}

struct Writer<'a> {
    out: &'a mut String,
    analysis: &'a Analysis<'a>,
    /// What counts as 100%.
    samples: f64,
}

impl Writer<'_> {
    fn symbol(&mut self, symbol: usize) -> fmt::Result {
        let Analysis { graph, incoming, .. } = self.analysis;
        let (mut callers, mut callees) = (incoming.of(symbol).to_vec(), graph.outgoing.of(symbol).to_vec());
        callers.sort_by(|&a, &b| self.compare(a, b));
        callees.sort_by(|&a, &b| self.compare(b, a));
        if callers.is_empty() {
            writeln!(self.out, "{:49}<spontaneous>", "")?;
        }
        callers.into_iter().try_for_each(|link| self.link(link, graph.links[link].caller))?;
        self.primary(Entry::Symbol(symbol))?;
        self.name(symbol)?;
        callees.into_iter().try_for_each(|link| self.link(link, graph.links[link].callee))
    }

    fn cycle(&mut self, group: usize) -> fmt::Result {
        let analysis = self.analysis;
        self.primary(Entry::Cycle(group))?;
        let number = analysis.cycle_number(group).unwrap_or(0);
        writeln!(self.out, "<cycle {number} as a whole> {}", reference(analysis, Entry::Cycle(group)))?;
        let mut members = analysis.graph.groups.members(group).to_vec();
        let time = |member| analysis.share(Entry::Symbol(member)).total();
        let calls = |member: usize| analysis.graph.calls[member].outer + analysis.graph.calls[member].inner;
        members.sort_by(|&a, &b| time(b).total_cmp(&time(a)).then(calls(b).cmp(&calls(a))));
        for member in members {
            let entry = Entry::Symbol(member);
            let (times, calls) = (self.times(analysis.share(entry)), counts(analysis.calls(entry)));
            write!(self.out, "{:12} {times} {calls}     ", "")?;
            self.name(member)?;
        }
        Ok(())
    }

    /// Recursion is least, then calls within the cycle by count, then the others by time and count.
    fn compare(&self, a: usize, b: usize) -> Ordering {
        let key = |position: usize| {
            let link = &self.analysis.graph.links[position];
            let kind = (link.caller != link.callee, !self.analysis.graph.groups.holds(link));
            (kind, self.analysis.link_share(position).total(), link.calls)
        };
        key(a).partial_cmp(&key(b)).unwrap_or(Ordering::Equal)
    }

    fn primary(&mut self, entry: Entry) -> fmt::Result {
        let (share, calls) = (self.analysis.share(entry), self.analysis.calls(entry));
        let (reference, percent) = (reference(self.analysis, entry), 100.0 * share.total() / self.samples);
        write!(self.out, "{reference:6} {percent:5.1} {} ", self.times(share))?;
        match calls.outer + calls.inner {
            0 if matches!(entry, Entry::Symbol(_)) => write!(self.out, "{:16}", ""),
            _ => write!(self.out, "{} ", counts(calls)),
        }
    }

    fn link(&mut self, position: usize, other_end: usize) -> fmt::Result {
        let graph = &self.analysis.graph;
        let link = &graph.links[position];
        let (calls, all) = self.analysis.link_calls(link);
        if graph.groups.holds(link) {
            write!(self.out, "{:28} {calls:7}{:13}", "", "")?;
        } else {
            let times = self.times(self.analysis.link_share(position));
            write!(self.out, "{:12} {times} {calls:7}/{all:<7}     ", "")?;
        }
        self.name(other_end)
    }

    fn name(&mut self, symbol: usize) -> fmt::Result {
        let analysis = self.analysis;
        write!(self.out, "{}", analysis.symbol(symbol).label(analysis.request))?;
        if let Some(number) = analysis.cycle_number(analysis.graph.groups.of(symbol)) {
            write!(self.out, " <cycle {number}>")?;
        }
        writeln!(self.out, " {}", reference(analysis, Entry::Symbol(symbol)))
    }

    fn times(&self, share: Share) -> impl Display + use<> {
        let rate = self.analysis.table.rate();
        fmt::from_fn(move |formatter| {
            write!(formatter, "{:7.2} {:7.2}", share.own / rate, share.below / rate)
        })
    }
}

fn counts(Calls { outer, inner }: Calls) -> impl Display {
    fmt::from_fn(move |formatter| match inner {
        0 => write!(formatter, "{outer:7}{:8}", ""),
        _ => write!(formatter, "{outer:7}+{inner:<7}"),
    })
}
