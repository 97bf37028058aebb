//! Adds what only format version 1 has to a profile that was read without it.

use std::collections::BTreeSet;

use tallyprof_stats::{Counter, Merge, Summary};

use super::numbers::{Checked, all, counter, run_id, summary, within};
use super::wire::version1 as wire;
use crate::breakdown::{Breakdown, LineKey};
use crate::coverage::{Coverage, CoverageCounts};
use crate::ids::{Count, FileId, FunctionId, MetricId, ModuleId, PhaseId, Scope, TaskId};
use crate::metric::metrics::{self, CALLS, CPU, SIMULATED};
use crate::metric::{BaseUnit, Metric};
use crate::names::{Names, Task, intern};
use crate::profile::Profile;
use crate::summaries::{FunctionSummary, Slowest, Summaries};
use crate::totals::Totals;

const NO_CALLERS: &str = "no callers";
/// For each of [`SIMULATED`], where the lists have its self cost and its total cost.
const SIMULATED_AT: [(usize, Option<usize>); 4] = [(0, None), (1, None), (2, None), (3, Some(4))];

struct Migration<'a> {
    profile: &'a mut Profile,
    cpu: MetricId,
    calls: MetricId,
    /// Empty unless a simulator counted anything.
    simulated: Vec<MetricId>,
    /// The file does not say in which modules it counted, nor for which placeholders.
    simulated_modules: BTreeSet<ModuleId>,
    simulated_placeholders: BTreeSet<FunctionId>,
    /// Nor does it name any task.
    task: TaskId,
}

pub(super) fn migrate(profile: &mut Profile, message: wire::Profile) -> Checked<()> {
    let names = &mut profile.names;
    let (cpu, calls, task) = (names.declare(&CPU), names.declare(&CALLS), names.task(&Task::default()));
    let (simulated, simulated_modules, simulated_placeholders) = Default::default();
    let mut migration =
        Migration { profile, cpu, calls, simulated, simulated_modules, simulated_placeholders, task };
    migration.find_simulated(&message)?;
    let wire::Profile { open_jobs, runs, ranks, threads, kept_runs, stacks, arcs, lines, marks } = message;
    migration.profile.threads = Count(threads.size);
    migration
        .add_scope(None, wire::Phase { name: String::new(), runs, ranks, threads, stacks, arcs, lines })?;
    for phase in marks.phases {
        let id = migration.phase(&phase.name);
        migration.add_scope(id, phase)?;
    }
    for (position, run) in kept_runs.into_iter().enumerate() {
        let totals = std::mem::take(&mut migration.profile.kept_runs[position]);
        migration.profile.kept_runs[position] = migration.totals(totals, run)?;
    }
    for wire::OpenJob { id, totals } in open_jobs {
        let id = run_id(&id)?;
        let mut job = migration.profile.open_jobs.remove(&id).ok_or("a job is missing")?;
        job.totals = migration.totals(job.totals, totals)?;
        migration.profile.open_jobs.insert(id, job);
    }
    for (_, ranks) in profile.facts.extract_if(.., |(kind, _), _| kind == NO_CALLERS) {
        profile.without_callers.entry(cpu).or_default().merge(&ranks);
    }
    let of_jobs = profile.open_jobs.values().flat_map(|job| job.totals.run.values.keys());
    let declared = profile.run_metrics.keys().chain(of_jobs).map(|name| (name.clone(), run_metric(name)));
    profile.names.run_metrics = declared.collect();
    Ok(())
}

/// Its name told all about it.
fn run_metric(name: &str) -> Metric {
    let known =
        [&metrics::WALL, &metrics::USER, &metrics::SYSTEM, &metrics::MAX_RSS, &metrics::SIMULATED_CYCLES];
    let unit = match name {
        _ if name.ends_with("_ns") || ["task-clock", "cpu-clock"].contains(&name) => BaseUnit::Nanoseconds,
        _ if name.ends_with("_bytes") => BaseUnit::Bytes,
        _ => BaseUnit::Count,
    };
    let known = known.iter().chain(&SIMULATED[..3]).find(|metric| metric.name == name);
    known.map_or_else(|| Metric::of_run(name, unit), |metric| Metric::clone(metric))
}

fn function(names: &Names, position: u32) -> Checked<FunctionId> {
    within(position.into(), names.functions.len(), "function").map(FunctionId)
}

fn module(names: &Names, position: u32) -> Checked<ModuleId> {
    within(position.into(), names.modules.len(), "module").map(ModuleId)
}

/// Self, leaf and total cost.
fn costs<T: Copy + Default>(list: &[T], (own, total): (usize, Option<usize>)) -> [T; 3] {
    [Some(own), Some(own), total].map(|at| at.and_then(|at| list.get(at)).copied().unwrap_or_default())
}

/// Only time had its slowest named.
fn unnamed(costs: [Summary; 3]) -> FunctionSummary {
    FunctionSummary { costs, slowest: Slowest { amount: costs[0].max().unwrap_or(0), name: String::new() } }
}

/// Time and calls.
fn summaries(message: &mut wire::FunctionSummary) -> Checked<[FunctionSummary; 2]> {
    let costs = [summary(&message.self_ns)?, summary(&message.leaf_ns)?, summary(&message.total_ns)?];
    let slowest = Slowest { amount: message.slowest_ns, name: std::mem::take(&mut message.slowest_name) };
    let calls = summary(&message.calls)?;
    Ok([FunctionSummary { costs, slowest }, unnamed([calls, calls, Summary::default()])])
}

impl Migration<'_> {
    fn phase(&mut self, name: &str) -> Option<PhaseId> {
        Some(PhaseId(intern(&mut self.profile.names.phases, name).0))
    }

    fn breakdown(&mut self, scope: Scope) -> &mut Breakdown {
        self.profile.breakdowns.entry((scope, self.task)).or_default()
    }

    fn find_simulated(&mut self, message: &wire::Profile) -> Checked<()> {
        let names = &mut self.profile.names;
        if !message.ranks.simulated.measured.is_empty() {
            self.simulated = SIMULATED.iter().map(|metric| names.declare(metric)).collect();
        }
        for counted in &message.ranks.simulated.functions {
            let function = function(names, counted.function)?;
            match names.deciding_module(function) {
                Some(module) => self.simulated_modules.insert(module),
                None => self.simulated_placeholders.insert(function),
            };
        }
        let runs = message.kept_runs.iter().filter(|run| run.simulated.measured.contains(&true));
        let loaded: Vec<_> = all(runs.flat_map(|run| run.modules.keys()), |&it| module(names, it))?;
        self.simulated_modules.extend(loaded);
        Ok(())
    }

    fn add_scope(&mut self, phase: Option<PhaseId>, message: wire::Phase) -> Checked<()> {
        let [runs, ranks] = [&mut self.profile.runs, &mut self.profile.ranks].map(std::mem::take);
        self.profile.runs = self.add_group(runs, phase, message.runs)?;
        self.profile.ranks = self.add_group(ranks, phase, message.ranks)?;
        for mut threads in message.threads.functions {
            let function = function(&self.profile.names, threads.function)?;
            let counts = [threads.also_timed, if phase.is_none() { threads.also_counted } else { 0 }];
            let all = [self.cpu, self.calls].into_iter().zip(counts).zip(summaries(&mut threads)?);
            for ((metric, count), summary) in all.filter(|((_, count), _)| *count > 0) {
                let summary =
                    FunctionSummary { costs: summary.costs.map(|it| it.padded_to(count)), ..summary };
                self.breakdown((metric, phase)).threads.insert(function, summary);
            }
        }
        self.add_stacks(phase, &message.stacks)?;
        self.add_arcs_and_lines(phase, &message.arcs, &message.lines)
    }

    fn add_group(
        &self,
        mut over: Summaries,
        phase: Option<PhaseId>,
        group: wire::Group,
    ) -> Checked<Summaries> {
        let names = &self.profile.names;
        let modules =
            all(group.counted_modules, |(position, count)| Ok((module(names, position)?, Count(count))))?;
        let mut counted = CoverageCounts { modules, ..CoverageCounts::default() };
        for mut listed in group.functions {
            let (function, summaries) = (function(names, listed.function)?, summaries(&mut listed)?);
            if listed.also_counted > 0 || listed.not_counted > 0 || summaries.iter().all(|it| it.count() == 0)
            {
                counted.functions.insert(function, [listed.also_counted, listed.not_counted].map(Count));
            }
            for (metric, summary) in
                [self.cpu, self.calls].into_iter().zip(summaries).filter(|it| it.1.count() > 0)
            {
                over.functions.entry((metric, phase)).or_default().insert(function, summary);
            }
        }
        if phase.is_none() {
            let counts = counted.modules.values().chain(counted.functions.values().map(|[also, _]| also));
            counted.anywhere = Count(counts.map(|count| count.0).fold(0, u64::max));
            let (anywhere, everywhere) = (Count(group.timed), Count(group.timed));
            let timed = CoverageCounts { anywhere, everywhere, ..CoverageCounts::default() };
            over.count = Count(group.size);
            over.coverage.extend([(self.cpu, timed), (self.calls, counted)]);
            self.add_simulated(&mut over, &group.simulated)?;
        }
        Ok(over)
    }

    fn add_simulated(&self, over: &mut Summaries, message: &wire::SimulatedSummaries) -> Checked<()> {
        for (&metric, at) in self.simulated.iter().zip(SIMULATED_AT) {
            let Some(&anywhere) = message.measured.get(at.0).filter(|&&count| count > 0) else { continue };
            let anywhere = Count(anywhere);
            let modules = self.simulated_modules.iter().map(|&module| (module, anywhere)).collect();
            let functions =
                self.simulated_placeholders.iter().map(|&it| (it, [anywhere, Count(0)])).collect();
            over.coverage
                .insert(metric, CoverageCounts { anywhere, modules, functions, ..Default::default() });
            for listed in &message.functions {
                let summary = unnamed(costs(&all::<_, _, Vec<_>>(&listed.summaries, summary)?, at));
                let row = (function(&self.profile.names, listed.function)?, summary);
                over.functions.entry((metric, None)).or_default().extend((row.1.count() > 0).then_some(row));
            }
        }
        Ok(())
    }

    fn add_stacks(&mut self, phase: Option<PhaseId>, message: &wire::Stacks) -> Checked<()> {
        let wire::Stacks { parent_distances, functions, self_ns } = message;
        let nodes = super::decode::add_stacks(&mut self.profile.names, parent_distances, functions)?;
        if nodes.len() != self_ns.len() {
            return Err("the columns of its stacks differ in length".to_owned());
        }
        for (node, ns) in nodes.into_iter().zip(self_ns).filter(|(_, ns)| !ns.is_empty()) {
            self.breakdown((self.cpu, phase)).stacks.insert(node, [counter(ns)?]);
        }
        Ok(())
    }

    fn add_arcs_and_lines(
        &mut self,
        phase: Option<PhaseId>,
        arcs: &[wire::Arc],
        lines: &[wire::Line],
    ) -> Checked<()> {
        for arc in arcs {
            let names = &self.profile.names;
            let key = (function(names, arc.caller)?, function(names, arc.callee)?);
            let times = [counter(&arc.total_ns)?, counter(&arc.direct_ns)?];
            for (metric, amounts) in [(self.cpu, times), (self.calls, [counter(&arc.calls)?; 2])] {
                if amounts != [Counter::default(); 2] {
                    self.breakdown((metric, phase)).arcs.insert(key, amounts);
                }
            }
        }
        for line in lines {
            let names = &self.profile.names;
            let file = line
                .file
                .map(|file| within(file.into(), names.files.len(), "file").map(FileId))
                .transpose()?;
            let (host, function) = (function(names, line.host)?, function(names, line.function)?);
            let amounts = [counter(&line.self_ns)?, counter(&line.total_ns)?];
            self.breakdown((self.cpu, phase))
                .lines
                .insert(LineKey { host, function, file, line: line.line }, amounts);
        }
        Ok(())
    }

    fn totals(&mut self, mut totals: Totals, message: wire::Totals) -> Checked<Totals> {
        self.add_time(&mut totals, None, &message.functions)?;
        for wire::PhaseTotals { name, totals: in_phase } in &message.marks.phases {
            let phase = self.phase(name);
            self.add_time(&mut totals, phase, &in_phase.functions)?;
        }
        let names = &self.profile.names;
        let modules = all(message.modules, |(position, counted)| Ok((module(names, position)?, counted)))?;
        let (mut counted, mut calls) = (Coverage { modules, ..Coverage::default() }, Vec::new());
        for listed in &message.functions {
            let function = function(names, listed.function)?;
            if listed.counted != counted.includes(function, names)
                || (listed.calls, listed.total_ns) == (0, 0)
            {
                counted.functions.insert(function, listed.counted);
            }
            calls.push(((function, self.task), [listed.calls, listed.calls, 0]));
        }
        totals.functions.entry((self.calls, None)).or_default().extend(calls);
        let modules = counted.modules.keys().map(|&module| (module, true)).collect();
        let timed = Coverage { everywhere: true, modules, ..Coverage::default() };
        totals
            .coverage
            .extend(message.timed.then_some((self.cpu, timed)).into_iter().chain([(self.calls, counted)]));
        for (&metric, at) in self.simulated.iter().zip(SIMULATED_AT) {
            let modules = self.simulated_modules.iter().map(|&module| (module, true)).collect();
            let functions = self.simulated_placeholders.iter().map(|&function| (function, true)).collect();
            let coverage = (metric, Coverage { everywhere: false, modules, functions });
            totals.coverage.extend((message.simulated.measured.get(at.0) == Some(&true)).then_some(coverage));
            let row = |it: &wire::SimulatedCounts| {
                Ok(((function(names, it.function)?, self.task), costs(&it.counts, at)))
            };
            totals
                .functions
                .entry((metric, None))
                .or_default()
                .extend(all::<_, _, Vec<_>>(&message.simulated.functions, row)?);
        }
        Ok(totals)
    }

    fn add_time(
        &self,
        totals: &mut Totals,
        phase: Option<PhaseId>,
        functions: &[wire::FunctionTotals],
    ) -> Checked<()> {
        let rows: Vec<_> = all(functions, |it| {
            Ok((
                (function(&self.profile.names, it.function)?, self.task),
                [it.self_ns, it.leaf_ns, it.total_ns],
            ))
        })?;
        totals.functions.entry((self.cpu, phase)).or_default().extend(rows);
        Ok(())
    }
}
