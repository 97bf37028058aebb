//! The instructions of functions, with their costs.

use std::collections::BTreeMap;
use std::sync::Arc;

use tallyprof_profile::{Function, FunctionId, Kind, Line, MachineCode};

use crate::disassembly::disassemble;
use crate::query::Query;

pub(super) struct Instruction<'a> {
    pub function: Function<'a>,
    pub address: u64,
    /// `None` without the function's code.
    pub text: Option<String>,
    pub jumps_to: Option<u64>,
    pub line: Option<(String, u32)>,
    /// Over all runs, for each of [`Query::metrics`]. `None` unless it is known for all of the function.
    pub costs: Vec<Option<u128>>,
}

/// What is known of one physical function without its code.
pub(super) struct Costed<'a> {
    pub function: Function<'a>,
    /// By an address within each instruction, and for each metric.
    costs: BTreeMap<u64, (Line<'a>, Vec<u128>)>,
}

impl<'a> Costed<'a> {
    /// The wanted functions that have any costs by address. Without a chosen function's own, those that it is inlined into.
    pub fn all(query: &Query<'a, '_>) -> Vec<Costed<'a>> {
        let mut all = BTreeMap::<FunctionId, Costed<'a>>::new();
        let new = |function| Costed { function, costs: BTreeMap::new() };
        let chosen: Vec<_> = query.chosen.into_iter().flat_map(|_| query.functions()).collect();
        all.extend(chosen.iter().filter(|it| it.kind() == Kind::Physical).map(|&it| (it.id(), new(it))));
        if !chosen.is_empty() && all.is_empty() {
            let lines = query
                .line_metric
                .lines()
                .filter(|line| chosen.iter().any(|it| it.id() == line.function.id()));
            all.extend(lines.map(|line| (line.host.id(), new(line.host))));
        }
        for (at, metric) in query.metrics.iter().enumerate() {
            for (address, line) in metric.instructions() {
                if query.chosen.is_none() && query.wants(line.host.name()) {
                    all.entry(line.host.id()).or_insert_with(|| new(line.host));
                }
                let Some(costed) = all.get_mut(&line.host.id()) else { continue };
                let (_, costs) =
                    costed.costs.entry(address).or_insert_with(|| (line, vec![0; query.metrics.len()]));
                costs[at] = costs[at].saturating_add(line.self_cost);
            }
        }
        // Addresses mean nothing across builds.
        let has_one_build = |it: &Costed<'a>| {
            query
                .figures
                .modules()
                .any(|(name, builds)| Some(name) == it.function.module() && builds.len() == 1)
        };
        all.into_values().filter(has_one_build).collect()
    }

    /// Of one of [`Query::metrics`].
    pub fn cost(&self, metric: usize) -> u128 {
        self.costs.values().map(|(_, costs)| costs[metric]).sum()
    }

    /// The same for the code of a function that is inlined into it, and then for all.
    pub fn cost_of(&self, inlined: Option<&str>, metric: usize) -> [u128; 2] {
        let its = self.costs.values().filter(|(line, _)| Some(line.function.name()) == inlined);
        [its.map(|(_, costs)| costs[metric]).sum(), self.cost(metric)]
    }

    /// Itself, and then each instruction's, which may be inlined.
    pub fn functions(&self) -> impl Iterator<Item = Function<'a>> {
        [self.function].into_iter().chain(self.costs.values().map(|(line, _)| line.function))
    }

    /// From the profile, or else from the binary.
    pub fn code(&self, query: &Query<'a, '_>) -> Option<Arc<MachineCode>> {
        let (module, function) = query.figures.locate(self.function)?;
        // Of a function that was named later, the profile may have only one part.
        let is_whole = |code: &Arc<MachineCode>| {
            let holds = |at: &u64| {
                code.pieces.iter().any(|(start, bytes)| at.wrapping_sub(*start) < bytes.len() as u64)
            };
            self.costs.keys().all(holds)
        };
        let find = || query.options.code_finder.as_ref()?.find(&module, &function).map(Arc::new);
        function.code.clone().filter(is_whole).or_else(find).or(function.code.clone())
    }

    /// All that `code` has, and any other that cost something.
    pub fn instructions(&self, query: &Query<'a, '_>, code: Option<&MachineCode>) -> Vec<Instruction<'a>> {
        // A file of another tool, or of format version 1, has costs without addresses.
        let is_known = |(at, metric): (usize, &tallyprof_profile::MetricFigures<'a>)| {
            let (sum, costs) = (self.cost(at), metric.over_ranks(self.function));
            let is_whole = costs.self_cost.is_some_and(|it| it.sum() == sum)
                || (query.figures.has_only_own_code() && sum > 0);
            metric.has_lines() && is_whole
        };
        let zeros: Vec<_> = query.metrics.iter().enumerate().map(|it| is_known(it).then_some(0)).collect();
        let new = |address, text, jumps_to, line: Option<(&str, u32)>| {
            let line = line.map(|(file, line)| (file.to_owned(), line));
            Instruction { function: self.function, address, text, jumps_to, line, costs: zeros.clone() }
        };
        let mut rows = BTreeMap::new();
        for (code, it) in code
            .into_iter()
            .flat_map(|code| disassemble(code).into_iter().flatten().map(move |it| (code, it)))
        {
            let start = it.addresses.start;
            rows.insert(
                start,
                (it.addresses.end, new(start, Some(it.text), it.jumps_to, code.line_at(start))),
            );
        }
        for (&address, (line, costs)) in &self.costs {
            let start = rows
                .range(..=address)
                .next_back()
                .filter(|(_, (end, _))| address < *end)
                .map_or(address, |(&start, _)| start);
            let (_, row) = rows
                .entry(start)
                .or_insert_with(|| (start, new(start, None, None, line.file.zip(line.line))));
            row.costs
                .iter_mut()
                .zip(costs)
                .for_each(|(sum, &cost)| *sum = sum.map(|sum| sum.saturating_add(cost)));
        }
        rows.into_values().map(|(_, row)| row).collect()
    }
}
