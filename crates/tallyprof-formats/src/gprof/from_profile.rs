//! Makes the table from a profile. Its stacks tell the time under each call, so that is not estimated.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Figures, Function, FunctionId, Kind, Statistic};

use super::data::{ListingData, Sampling, Symbol};
use crate::call_graph::{CallGraph, Edge, SplitTime};

/// A row for each physical function.
pub(super) fn functions(figures: &Figures) -> ListingData {
    let (mut data, period) = empty_table(figures);
    let mut positions = FxHashMap::<FunctionId, usize>::default();
    let all = figures.functions().chain(figures.idle_functions());
    for function in all.filter(|function| function.kind() != Kind::Inlined) {
        positions.insert(function.id(), data.symbols.len());
        let ns = figures.cpu().over_ranks(function).self_cost.map_or(0, |summary| summary.sum());
        data.symbols.push(Symbol { samples: ns as f64 / period, ..symbol(function) });
    }
    for arc in figures.arcs() {
        let [calls, ns] =
            [figures.calls(), figures.cpu()].map(|metric| metric.of_arc(arc, false).unwrap_or(0));
        if arc.callee.kind() == Kind::Inlined || arc.caller.kind() == Kind::Inlined || calls + ns == 0 {
            continue;
        }
        // A function that was seen only as a caller has no row of its own.
        let [caller, callee] = [arc.caller, arc.callee].map(|function| {
            *positions.entry(function.id()).or_insert_with(|| {
                data.symbols.push(symbol(function));
                data.symbols.len() - 1
            })
        });
        let measured = Some(SplitTime { own: 0.0, children: ns as f64 / period });
        data.edges.push(Edge { caller, callee, calls, measured });
    }
    data.samples = data.symbols.iter().map(|symbol| symbol.samples).sum();
    split_link_times(&mut data, figures, &positions, period);
    data
}

/// A row for each source line. Calls are not known by line.
pub(super) fn lines(figures: &Figures) -> ListingData {
    let (mut data, period) = empty_table(figures);
    for line in figures.cpu().lines().filter(|line| line.self_cost > 0) {
        let (path, samples) = (line.file.map(str::to_owned), line.self_cost as f64 / period);
        data.symbols.push(Symbol { path, line: line.line, samples, is_inner: true, ..symbol(line.function) });
        data.samples += samples;
    }
    data
}

/// With the nanoseconds that a sample stands for.
fn empty_table(figures: &Figures) -> (ListingData, f64) {
    let rate =
        figures.statistic(Statistic::SamplingRate).filter(|&rate| rate > 0).map_or(1e9, |rate| rate as f64);
    let sampling =
        (figures.cpu().runs() > 0).then(|| Sampling { rate, unit: "seconds".into(), letter: 's', bytes: 1 });
    (ListingData { sampling, ..ListingData::default() }, 1e9 / rate)
}

fn symbol(function: Function<'_>) -> Symbol {
    let (name, path) = (function.name().to_owned(), function.file().map(str::to_owned));
    let is_filler = function.kind() != Kind::Physical;
    Symbol { raw_name: name.clone(), name, path, is_filler, ..Symbol::default() }
}

/// Finds the part of each edge's time that was spent in the callee, or its cycle, itself.
fn split_link_times(
    data: &mut ListingData,
    figures: &Figures,
    positions: &FxHashMap<FunctionId, usize>,
    period: f64,
) {
    let CallGraph { mut edges, components, .. } =
        CallGraph::new(data.symbols.len(), std::mem::take(&mut data.edges));
    let by_ends: FxHashMap<_, _> = edges.iter().map(|edge| (edge.caller, edge.callee)).zip(0..).collect();
    // By component: self time that no stack shows the way to, as in what was a gmon.out.
    let mut unplaced = vec![0.0; components.count()];
    data.symbols.iter().enumerate().for_each(|(at, symbol)| unplaced[components.of(at)] += symbol.samples);
    let mut own = vec![0.0; edges.len()];
    // By node of the call tree: its physical function, and the edge that led into that one's component.
    let mut nodes: Vec<(Option<usize>, Option<usize>)> = Vec::new();
    for stack in figures.cpu().stacks() {
        let outer = stack.parent.map_or((None, None), |parent| nodes[parent]);
        let node = match (outer, positions.get(&stack.function.id()).copied()) {
            (_, None) => outer,
            ((Some(caller), edge), Some(callee)) if components.of(caller) == components.of(callee) => {
                (Some(callee), edge)
            }
            ((caller, _), Some(callee)) => {
                (Some(callee), caller.and_then(|it| by_ends.get(&(it, callee)).copied()))
            }
        };
        if let (Some(function), Some(edge)) = node {
            own[edge] += stack.self_cost as f64 / period;
            unplaced[components.of(function)] -= stack.self_cost as f64 / period;
        }
        nodes.push(node);
    }
    let total = |edge: &Edge| edge.measured.map_or(0.0, SplitTime::total);
    let mut entering = vec![0.0; components.count()];
    let is_entering = |edge: &Edge| total(edge) > 0.0 && !components.holds(edge);
    edges.iter().filter(|it| is_entering(it)).for_each(|it| entering[components.of(it.callee)] += total(it));
    for (edge, own) in edges.iter_mut().zip(own).filter(|(edge, _)| is_entering(edge)) {
        let component = components.of(edge.callee);
        let own = (own + unplaced[component].max(0.0) * total(edge) / entering[component]).min(total(edge));
        edge.measured = Some(SplitTime { own, children: total(edge) - own });
    }
    data.edges = edges;
}
