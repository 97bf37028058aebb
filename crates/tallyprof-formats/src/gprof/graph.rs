//! The call graph, and its index by name.

use std::cmp::Ordering;
use std::fmt::{self, Display, Write};

use super::analysis::{Analysis, Entry};
use crate::call_graph::{Calls, SplitTime};
use crate::naming::one_line;

const RULE: &str = "-----------------------------------------------\n";

/// What `-b` leaves out.
const EXPLANATION: &str = "
 Each entry is about the function on the line that starts with [n]. Its
 callers stand above that line, and its callees below. Entries go by self
 and children together, largest first.

 On the function's own line:
   % time    Self and children, as a share of all time.
   self      Time in its own code.
   children  Time in its callees, and in theirs.
   called    Calls from other functions, and after a + those from itself.

 On the line of a caller or a callee:
   self      The part of the callee's self time that these calls stand for.
   children  The same for the time in the callee's children.
   called    These calls, and after the / all calls of the callee.

 A gmon.out has no stacks, so its time is shared out by calls, as if all
 calls of a function cost the same. For a profile with stacks it is measured,
 and if a callee's own line has no calls, samples stand in for them.

 <spontaneous> means that no caller is known. A number in round brackets
 belongs to an entry that is not shown.

 Functions that call each other in a ring are a cycle. It has an entry of its
 own, which lists its members, and gives its calls from outside and, after
 the +, those between members. Time is passed to callers for the cycle as a
 whole, so the lines between members have only counts.
";

pub(super) fn write(out: &mut String, analysis: &Analysis<'_>) -> fmt::Result {
    let Analysis { data, request, .. } = analysis;
    let samples: f64 = (0..data.symbols.len()).map(|symbol| analysis.share(Entry::Symbol(symbol)).own).sum();
    let title = if request.brief { "\tCall graph" } else { "     Call graph (explanation follows)" };
    writeln!(out, "\t\t{title}")?;
    let bytes = data.sampling.as_ref().map_or(0, |sampling| sampling.bytes);
    write!(out, "\n\ngranularity: each sample hit covers {bytes} byte(s) ")?;
    match data.sampling.as_ref().filter(|_| samples > 0.0) {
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
            Entry::Cycle(component) => writer.cycle(component)?,
        }
        writer.out.write_str(RULE)?;
    }
    out.write_str(if request.brief { "" } else { EXPLANATION })
}

fn has_entry(analysis: &Analysis<'_>, entry: Entry) -> bool {
    let Calls { outer, inner } = analysis.calls(entry);
    let is_active = outer + inner > 0 || analysis.share(entry).total() > 0.0;
    analysis.inherited(entry).is_shown
        && match entry {
            Entry::Cycle(_) => !analysis.request.by_line && (is_active || analysis.request.unused),
            Entry::Symbol(symbol) => {
                let described = analysis.symbol(symbol);
                !described.is_inner && (is_active || (analysis.request.unused && !described.is_filler))
            }
        }
}

/// `[n]`, or `(n)` if the entry is not shown.
fn reference(analysis: &Analysis<'_>, entry: Entry) -> String {
    let inherited = analysis.inherited(entry);
    if inherited.is_shown { format!("[{}]", inherited.rank) } else { format!("({})", inherited.rank) }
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
        callers.into_iter().try_for_each(|edge| self.edge(edge, graph.edges[edge].caller))?;
        self.primary(Entry::Symbol(symbol))?;
        self.name(symbol)?;
        callees.into_iter().try_for_each(|edge| self.edge(edge, graph.edges[edge].callee))
    }

    fn cycle(&mut self, component: usize) -> fmt::Result {
        let analysis = self.analysis;
        self.primary(Entry::Cycle(component))?;
        let number = analysis.cycle_numbers[component].unwrap_or(0);
        writeln!(self.out, "<cycle {number} as a whole> {}", reference(analysis, Entry::Cycle(component)))?;
        let mut members = analysis.graph.components.members(component).to_vec();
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
            let edge = &self.analysis.graph.edges[position];
            let kind = (edge.caller != edge.callee, !self.analysis.graph.components.holds(edge));
            (kind, self.analysis.link_share(position).total(), edge.calls)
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

    fn edge(&mut self, position: usize, other_end: usize) -> fmt::Result {
        let graph = &self.analysis.graph;
        let edge = &graph.edges[position];
        let (calls, all) = self.analysis.link_calls(edge);
        if graph.components.holds(edge) {
            write!(self.out, "{:28} {calls:7}{:13}", "", "")?;
        } else {
            let times = self.times(self.analysis.link_share(position));
            write!(self.out, "{:12} {times} {calls:7}/{all:<7}     ", "")?;
        }
        self.name(other_end)
    }

    fn name(&mut self, symbol: usize) -> fmt::Result {
        let analysis = self.analysis;
        write!(self.out, "{}", analysis.request.label(analysis.symbol(symbol)))?;
        if let Some(number) = analysis.cycle_numbers[analysis.graph.components.of(symbol)] {
            write!(self.out, " <cycle {number}>")?;
        }
        writeln!(self.out, " {}", reference(analysis, Entry::Symbol(symbol)))
    }

    fn times(&self, share: SplitTime) -> impl Display + use<> {
        let rate = self.analysis.data.rate();
        fmt::from_fn(move |formatter| {
            write!(formatter, "{:7.2} {:7.2}", share.own / rate, share.children / rate)
        })
    }
}

fn counts(Calls { outer, inner }: Calls) -> impl Display {
    fmt::from_fn(move |formatter| match inner {
        0 => write!(formatter, "{outer:7}{:8}", ""),
        _ => write!(formatter, "{outer:7}+{inner:<7}"),
    })
}

const COLUMNS: usize = 3;
/// References are aligned to the right within this width.
const REFERENCE_WIDTH: usize = 5;

pub(super) fn write_index(out: &mut String, analysis: &Analysis<'_>) -> fmt::Result {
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
        Entry::Cycle(component) => format!("<cycle {}>", analysis.cycle_numbers[component].unwrap_or(0)),
        Entry::Symbol(symbol) => {
            let symbol = analysis.symbol(symbol);
            match request.file_of(symbol).filter(|_| symbol.is_local && !request.by_line) {
                Some(file) => format!("{} ({})", request.label(symbol), one_line(file)),
                None => request.label(symbol).to_string(),
            }
        }
    }
}
