//! Applies the symspecs, passes time up the graph, and numbers the entries.

use std::cmp::Ordering;

use super::command::Request;
use super::data::{ListingData, Symbol};
use crate::call_graph::{Adjacency, CallGraph, Calls, Edge, SplitTime, Times};

/// What has an entry in the call graph.
#[derive(Clone, Copy)]
pub(super) enum Entry {
    Symbol(usize),
    /// By its component.
    Cycle(usize),
}

/// What a symbol or cycle takes over from its callers.
#[derive(Clone, Copy, Default)]
pub(super) struct Inherited {
    pub is_shown: bool,
    /// The part of its time that counts in the call graph.
    pub weight: f64,
    /// The number of its entry, from 1.
    pub rank: usize,
}

pub(super) struct Analysis<'a> {
    pub request: &'a Request,
    pub data: ListingData,
    pub graph: CallGraph,
    pub incoming: Adjacency,
    pub times: Times,
    symbols: Vec<Inherited>,
    components: Vec<Inherited>,
    /// The components that are cycles. A cycle's number is its position here, from 1.
    pub cycles: Vec<usize>,
    /// By component.
    pub cycle_numbers: Vec<Option<usize>>,
    /// By component: the samples that entered it.
    stand_ins: Vec<u128>,
    pub entries: Vec<Entry>,
}

impl<'a> Analysis<'a> {
    pub fn new(mut data: ListingData, request: &'a Request) -> Self {
        let is_left_out = |symbol: &&mut Symbol| !request.flat.filter.keeps_symbol(symbol, false);
        for symbol in data.symbols.iter_mut().filter(is_left_out) {
            data.samples -= std::mem::take(&mut symbol.samples);
        }
        let graph = graph(&mut data, request);
        let incoming = Adjacency::new(data.symbols.len(), &graph.edges, |edge| edge.callee);
        let (symbols, components) = inherit(&data, &graph, &incoming, request);
        let own: Vec<_> = data.symbols.iter().map(|symbol| symbol.samples).collect();
        let times = graph.times(&own, |symbol| symbols[symbol].weight > 0.0);

        let members = |component: usize| graph.components.members(component);
        let mut cycles: Vec<_> =
            (0..graph.components.count()).filter(|&component| members(component).len() > 1).collect();
        cycles.sort_by_key(|&component| (data.symbols[members(component)[0]].address, members(component)[0]));
        let mut cycle_numbers = vec![None; graph.components.count()];
        cycles.iter().zip(1..).for_each(|(&component, number)| cycle_numbers[component] = Some(number));
        let (mut stand_ins, entries) = (vec![0; graph.components.count()], Vec::new());
        let entering = graph.edges.iter().filter(|edge| !graph.components.holds(edge));
        entering.for_each(|edge| stand_ins[graph.components.of(edge.callee)] += stand_in(edge));
        let mut analysis = Analysis {
            request,
            data,
            graph,
            incoming,
            times,
            symbols,
            components,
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
                Entry::Cycle(component) => self.components[component].rank = rank,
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
        &self.data.symbols[symbol]
    }

    pub fn inherited(&self, entry: Entry) -> Inherited {
        match entry {
            Entry::Symbol(symbol) => self.symbols[symbol],
            Entry::Cycle(component) => self.components[component],
        }
    }

    /// The time that the call graph shows, in samples.
    pub fn share(&self, entry: Entry) -> SplitTime {
        let whole = match entry {
            Entry::Symbol(symbol) => self.times.nodes[symbol],
            Entry::Cycle(component) => self.times.components[component],
        };
        whole.times(self.inherited(entry).weight)
    }

    pub fn link_share(&self, edge: usize) -> SplitTime {
        self.times.edges[edge].times(self.symbols[self.graph.edges[edge].caller].weight)
    }

    /// The calls of an edge, and all those of its callee or cycle. Where none were counted samples stand
    /// in, since gprof2dot and its like share time out by these numbers.
    pub fn link_calls(&self, edge: &Edge) -> (u128, u128) {
        let component = self.graph.components.of(edge.callee);
        match self.graph.component_calls[component].outer {
            0 if edge.calls == 0 => (stand_in(edge), self.stand_ins[component]),
            all => (edge.calls, all),
        }
    }

    pub fn calls(&self, entry: Entry) -> Calls {
        match entry {
            Entry::Symbol(symbol) => self.graph.calls[symbol],
            Entry::Cycle(component) => self.graph.component_calls[component],
        }
    }

    /// Whether the flat profile and the index list it.
    pub fn is_used(&self, symbol: usize) -> bool {
        let Symbol { samples, is_filler, .. } = *self.symbol(symbol);
        samples > 0.0 || self.graph.calls[symbol].outer > 0 || (self.request.unused && !is_filler)
    }
}

fn stand_in(edge: &Edge) -> u128 {
    edge.measured.map_or(0, |share| share.total().round().max(1.0) as u128)
}

fn graph(data: &mut ListingData, request: &Request) -> CallGraph {
    let (mut edges, symbols) = (std::mem::take(&mut data.edges), &data.symbols);
    let is_kept = |edge: &Edge| {
        let (caller, callee) = (&symbols[edge.caller], &symbols[edge.callee]);
        request.arcs.keeps(|[from, to]| from.matches(caller) && to.matches(callee), false, false)
    };
    // Measured times overlap within a cycle, so they must not be added up even if `-k` breaks it.
    if edges.iter().any(|edge| edge.measured.is_some()) {
        return CallGraph::new(symbols.len(), edges).retain(is_kept);
    }
    edges.retain(is_kept);
    CallGraph::new(symbols.len(), edges)
}

/// By symbol and by component. The members of a cycle inherit together, and not from each other.
fn inherit(
    data: &ListingData,
    graph: &CallGraph,
    incoming: &Adjacency,
    request: &Request,
) -> (Vec<Inherited>, Vec<Inherited>) {
    let mut symbols = vec![Inherited::default(); data.symbols.len()];
    let mut components = vec![Inherited::default(); graph.components.count()];
    let amount = |edge: &Edge| edge.measured.map_or(edge.calls as f64, SplitTime::total);
    for (component, inherited) in components.iter_mut().enumerate().rev() {
        let members = graph.components.members(component);
        // In this order the parts add up to 1 with GNU gprof's rounding, which decides between equal totals.
        let edges = members.iter().flat_map(|&member| incoming.of(member).iter().rev());
        let edges = edges.map(|&edge| &graph.edges[edge]).filter(|edge| !graph.components.holds(edge));
        let all: f64 = edges.clone().map(amount).sum();
        for edge in edges {
            inherited.is_shown |= symbols[edge.caller].is_shown;
            inherited.weight +=
                if all > 0.0 { symbols[edge.caller].weight * (amount(edge) / all) } else { 0.0 };
        }
        let Inherited { is_shown, weight, .. } = *inherited;
        for &member in members {
            let symbol = &data.symbols[member];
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
    (symbols, components)
}
