//! Applies the symspecs, passes time up the graph, and numbers the entries.

use std::cmp::Ordering;

use super::command::Request;
use super::table::{Symbol, Table};
use crate::call_graph::{Adjacency, CallGraph, Calls, Link, Share, Times};

/// What has an entry in the call graph.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Symbol(usize),
    /// By its group.
    Cycle(usize),
}

/// What a symbol or cycle takes over from its callers.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub is_shown: bool,
    /// The part of its time that counts in the call graph.
    pub weight: f64,
    /// The number of its entry, from 1.
    pub rank: usize,
}

pub(super) struct Analysis<'a> {
    pub request: &'a Request,
    pub table: Table,
    pub graph: CallGraph,
    pub incoming: Adjacency,
    pub times: Times,
    symbols: Vec<Standing>,
    groups: Vec<Standing>,
    /// The groups that are cycles. A cycle's number is its position here, from 1.
    pub cycles: Vec<usize>,
    cycle_numbers: Vec<Option<usize>>,
    /// By group: the samples that entered it.
    stand_ins: Vec<u128>,
    pub entries: Vec<Entry>,
}

impl<'a> Analysis<'a> {
    pub fn new(mut table: Table, request: &'a Request) -> Self {
        for symbol in
            table.symbols.iter_mut().filter(|symbol| !request.flat.filter.keeps_symbol(symbol, false))
        {
            table.samples -= std::mem::take(&mut symbol.samples);
        }
        let graph = graph(&mut table, request);
        let incoming = Adjacency::new(table.symbols.len(), &graph.links, |link| link.callee);
        let (symbols, groups) = standings(&table, &graph, &incoming, request);
        let own: Vec<_> = table.symbols.iter().map(|symbol| symbol.samples).collect();
        let times = graph.times(&own, |symbol| symbols[symbol].weight > 0.0);

        let members = |group: usize| graph.groups.members(group);
        let mut cycles: Vec<_> =
            (0..graph.groups.count()).filter(|&group| members(group).len() > 1).collect();
        cycles.sort_by_key(|&group| (table.symbols[members(group)[0]].address, members(group)[0]));
        let mut cycle_numbers = vec![None; graph.groups.count()];
        cycles.iter().zip(1..).for_each(|(&group, number)| cycle_numbers[group] = Some(number));
        let (mut stand_ins, entries) = (vec![0; graph.groups.count()], Vec::new());
        let entering = graph.links.iter().filter(|link| !graph.groups.holds(link));
        entering.for_each(|link| stand_ins[graph.groups.of(link.callee)] += stand_in(link));
        let mut analysis = Analysis {
            request,
            table,
            graph,
            incoming,
            times,
            symbols,
            groups,
            cycles,
            cycle_numbers,
            stand_ins,
            entries,
        };
        analysis.rank_entries();
        analysis
    }

    fn rank_entries(&mut self) {
        let symbols = (0..self.symbols.len()).map(Entry::Symbol);
        let mut entries: Vec<_> = symbols.chain(self.cycles.iter().copied().map(Entry::Cycle)).collect();
        entries.sort_by(|&a, &b| {
            self.share(b).total().total_cmp(&self.share(a).total()).then_with(|| self.tie(a, b))
        });
        for (&entry, rank) in entries.iter().zip(1..) {
            match entry {
                Entry::Symbol(symbol) => self.symbols[symbol].rank = rank,
                Entry::Cycle(group) => self.groups[group].rank = rank,
            }
        }
        self.entries = entries;
    }

    fn tie(&self, a: Entry, b: Entry) -> Ordering {
        let key = |entry| match entry {
            Entry::Cycle(_) => None,
            Entry::Symbol(symbol) => {
                let name = &self.symbol(symbol).raw_name;
                Some((name.starts_with('_'), std::cmp::Reverse(self.calls(entry).outer), name))
            }
        };
        key(a).cmp(&key(b))
    }

    pub fn symbol(&self, symbol: usize) -> &Symbol {
        &self.table.symbols[symbol]
    }

    pub fn standing(&self, entry: Entry) -> Standing {
        match entry {
            Entry::Symbol(symbol) => self.symbols[symbol],
            Entry::Cycle(group) => self.groups[group],
        }
    }

    /// The time that the call graph shows, in samples.
    pub fn share(&self, entry: Entry) -> Share {
        let whole = match entry {
            Entry::Symbol(symbol) => self.times.nodes[symbol],
            Entry::Cycle(group) => self.times.groups[group],
        };
        whole.times(self.standing(entry).weight)
    }

    pub fn link_share(&self, link: usize) -> Share {
        self.times.links[link].times(self.symbols[self.graph.links[link].caller].weight)
    }

    /// The calls of a link, and all those of its callee or cycle. Where none were counted samples stand
    /// in, since gprof2dot and its like share time out by these numbers.
    pub fn link_calls(&self, link: &Link) -> (u128, u128) {
        let group = self.graph.groups.of(link.callee);
        match self.graph.group_calls[group].outer {
            0 if link.calls == 0 => (stand_in(link), self.stand_ins[group]),
            all => (link.calls, all),
        }
    }

    pub fn calls(&self, entry: Entry) -> Calls {
        match entry {
            Entry::Symbol(symbol) => self.graph.calls[symbol],
            Entry::Cycle(group) => self.graph.group_calls[group],
        }
    }

    pub fn cycle_number(&self, group: usize) -> Option<usize> {
        self.cycle_numbers[group]
    }

    /// Whether the flat profile and the index list it.
    pub fn is_used(&self, symbol: usize) -> bool {
        let Symbol { samples, is_filler, .. } = *self.symbol(symbol);
        samples > 0.0 || self.graph.calls[symbol].outer > 0 || (self.request.unused && !is_filler)
    }
}

fn stand_in(link: &Link) -> u128 {
    link.measured.map_or(0, |share| share.total().round().max(1.0) as u128)
}

fn graph(table: &mut Table, request: &Request) -> CallGraph {
    let (mut links, symbols) = (std::mem::take(&mut table.links), &table.symbols);
    let is_kept = |link: &Link| {
        let ends = [&symbols[link.caller], &symbols[link.callee]];
        request.arcs.keeps(
            |[caller, callee]| caller.matches(ends[0]) && callee.matches(ends[1]),
            false,
            false,
        )
    };
    // Measured times overlap within a cycle, so they must not be added up even if `-k` breaks it.
    if links.iter().any(|link| link.measured.is_some()) {
        return CallGraph::new(symbols.len(), links).retain(is_kept);
    }
    links.retain(is_kept);
    CallGraph::new(symbols.len(), links)
}

/// By symbol and by group. The members of a cycle inherit together, and not from each other.
fn standings(
    table: &Table,
    graph: &CallGraph,
    incoming: &Adjacency,
    request: &Request,
) -> (Vec<Standing>, Vec<Standing>) {
    let mut symbols = vec![Standing::default(); table.symbols.len()];
    let mut groups = vec![Standing::default(); graph.groups.count()];
    let amount = |link: &Link| link.measured.map_or(link.calls as f64, Share::total);
    for (group, inherited) in groups.iter_mut().enumerate().rev() {
        let members = graph.groups.members(group);
        // In this order the parts add up to 1 with GNU gprof's rounding, which decides between equal totals.
        let links = members.iter().flat_map(|&member| incoming.of(member).iter().rev());
        let links = links.map(|&link| &graph.links[link]).filter(|link| !graph.groups.holds(link));
        let all: f64 = links.clone().map(amount).sum();
        for link in links {
            inherited.is_shown |= symbols[link.caller].is_shown;
            inherited.weight +=
                if all > 0.0 { symbols[link.caller].weight * (amount(link) / all) } else { 0.0 };
        }
        let Standing { is_shown, weight, .. } = *inherited;
        for &member in members {
            let symbol = &table.symbols[member];
            symbols[member].is_shown = request.graph.filter.keeps_symbol(symbol, is_shown);
            if request.time.keeps_symbol(symbol, weight > 0.0) {
                symbols[member].weight = if weight > 0.0 { weight } else { 1.0 };
            }
        }
        // A cycle that nothing is known to call, as the start of a thread may be, stands as its members do.
        if all == 0.0 {
            inherited.is_shown |= members.iter().all(|&member| symbols[member].is_shown);
            inherited.weight = members.iter().map(|&member| symbols[member].weight).fold(0.0, f64::max);
        }
    }
    (symbols, groups)
}
