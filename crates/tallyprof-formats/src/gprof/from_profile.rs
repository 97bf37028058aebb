//! Makes the table from a profile. Its stacks tell the time under each call, so that is not estimated.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Figures, Function, FunctionId, Kind, Statistic};

use super::table::{Sampling, Symbol, Table};
use crate::call_graph::{CallGraph, Link, Share};

/// A row for each physical function.
pub(super) fn functions(figures: &Figures) -> Table {
    let (mut table, period) = empty_table(figures);
    let mut positions = FxHashMap::<FunctionId, usize>::default();
    let all = figures.functions().chain(figures.idle_functions());
    for function in all.filter(|function| function.kind() != Kind::Inlined) {
        positions.insert(function.id(), table.symbols.len());
        let ns = function.over_ranks().self_ns.map_or(0, |summary| summary.sum());
        table.symbols.push(Symbol { samples: ns as f64 / period, ..symbol(function) });
    }
    for arc in figures.arcs() {
        let (calls, ns) = (arc.calls.unwrap_or(0), arc.total_ns.unwrap_or(0));
        if arc.callee.kind() == Kind::Inlined || arc.caller.kind() == Kind::Inlined || calls + ns == 0 {
            continue;
        }
        // A function that was seen only as a caller has no row of its own.
        let [caller, callee] = [arc.caller, arc.callee].map(|function| {
            *positions.entry(function.id()).or_insert_with(|| {
                table.symbols.push(symbol(function));
                table.symbols.len() - 1
            })
        });
        let measured = Some(Share { own: 0.0, below: ns as f64 / period });
        table.links.push(Link { caller, callee, calls, measured });
    }
    table.samples = table.symbols.iter().map(|symbol| symbol.samples).sum();
    split_link_times(&mut table, figures, &positions, period);
    table
}

/// A row for each source line. Calls are not known by line.
pub(super) fn lines(figures: &Figures) -> Table {
    let (mut table, period) = empty_table(figures);
    for line in figures.lines().filter(|line| line.self_ns > 0) {
        let (path, samples) = (line.file.map(str::to_owned), line.self_ns as f64 / period);
        table.symbols.push(Symbol {
            path,
            line: line.line,
            samples,
            is_inner: true,
            ..symbol(line.function)
        });
        table.samples += samples;
    }
    table
}

/// With the nanoseconds that a sample stands for.
fn empty_table(figures: &Figures) -> (Table, f64) {
    let rate =
        figures.statistic(Statistic::SamplingRate).filter(|&rate| rate > 0).map_or(1e9, |rate| rate as f64);
    let sampling =
        (figures.timed_runs() > 0).then(|| Sampling { rate, unit: "seconds".into(), letter: 's', bytes: 1 });
    (Table { sampling, ..Table::default() }, 1e9 / rate)
}

fn symbol(function: Function<'_>) -> Symbol {
    let (name, path) = (function.name().to_owned(), function.file().map(str::to_owned));
    Symbol {
        raw_name: name.clone(),
        name,
        path,
        is_filler: function.kind() != Kind::Physical,
        ..Symbol::default()
    }
}

/// Finds the part of each link's time that was spent in the callee, or its cycle, itself.
fn split_link_times(
    table: &mut Table,
    figures: &Figures,
    positions: &FxHashMap<FunctionId, usize>,
    period: f64,
) {
    let CallGraph { mut links, groups, .. } =
        CallGraph::new(table.symbols.len(), std::mem::take(&mut table.links));
    let by_ends: FxHashMap<_, _> = links.iter().map(|link| (link.caller, link.callee)).zip(0..).collect();
    // By group: self time that no stack shows the way to, as in what was a gmon.out.
    let mut unplaced = vec![0.0; groups.count()];
    table.symbols.iter().enumerate().for_each(|(at, symbol)| unplaced[groups.of(at)] += symbol.samples);
    let mut own = vec![0.0; links.len()];
    // By node of the call tree: its physical function, and the link that led into that one's group.
    let mut nodes: Vec<(Option<usize>, Option<usize>)> = Vec::new();
    for stack in figures.stacks() {
        let outer = stack.parent.map_or((None, None), |parent| nodes[parent]);
        let node = match (outer, positions.get(&stack.function.id()).copied()) {
            (_, None) => outer,
            ((Some(caller), link), Some(callee)) if groups.of(caller) == groups.of(callee) => {
                (Some(callee), link)
            }
            ((caller, _), Some(callee)) => {
                (Some(callee), caller.and_then(|it| by_ends.get(&(it, callee)).copied()))
            }
        };
        if let (Some(function), Some(link)) = node {
            own[link] += stack.self_ns as f64 / period;
            unplaced[groups.of(function)] -= stack.self_ns as f64 / period;
        }
        nodes.push(node);
    }
    let total = |link: &Link| link.measured.map_or(0.0, Share::total);
    let mut entering = vec![0.0; groups.count()];
    links
        .iter()
        .filter(|link| !groups.holds(link))
        .for_each(|link| entering[groups.of(link.callee)] += total(link));
    for (link, own) in links.iter_mut().zip(own).filter(|(link, _)| total(link) > 0.0 && !groups.holds(link))
    {
        let group = groups.of(link.callee);
        let own = (own + unplaced[group].max(0.0) * total(link) / entering[group]).min(total(link));
        link.measured = Some(Share { own, below: total(link) - own });
    }
    table.links = links;
}
