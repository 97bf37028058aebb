//! Makes metrics of the time, calls and simulator's counts that version 1 knew by name.

use std::collections::{BTreeMap, BTreeSet};

use tallyprof_stats::{Counter, Merge, Summary};

use super::message::Message;
use crate::amounts::{PARTS, flat};
use crate::breakdown::{Breakdown, LineKey};
use crate::coverage::{Coverage, CoverageCounts};
use crate::file::check::{Checked, within};
use crate::ids::{Count, FileId, FunctionId, MetricId, ModuleId, PhaseId, TaskId};
use crate::metric::metrics::{CALLS, CPU, SIMULATED};
use crate::names::{Names, StackKey, Task, intern};
use crate::profile::Profile;
use crate::summaries::{FunctionSummary, Slowest, Summaries};
use crate::totals::Totals;

const NO_CALLERS: &str = "no callers";
/// For each of [`SIMULATED`], where the lists have its self cost and its total cost.
const SIMULATED_AT: [(usize, Option<usize>); 4] = [(0, None), (1, None), (2, None), (3, Some(4))];

pub(super) struct Migration {
    cpu: MetricId,
    calls: MetricId,
    /// Empty unless a simulator counted anything.
    simulated: Vec<MetricId>,
    /// The file does not say in which modules it counted, nor for which placeholders.
    modules: BTreeSet<ModuleId>,
    placeholders: BTreeSet<FunctionId>,
    /// Nor does it name any task.
    task: TaskId,
}

fn function(names: &Names, position: u64) -> Checked<FunctionId> {
    within(position, names.functions.len(), "function").map(FunctionId)
}

fn phase(names: &mut Names, message: &Message<'_>) -> Checked<Option<PhaseId>> {
    Ok(Some(PhaseId(intern(&mut names.phases, &message.get::<String>(1)?).0)))
}

fn by_module<V, C: FromIterator<(ModuleId, V)>>(names: &Names, map: BTreeMap<u64, V>) -> Checked<C> {
    map.into_iter().map(|(at, it)| Ok((ModuleId(within(at, names.modules.len(), "module")?), it))).collect()
}

/// Self, leaf, total and own cost.
fn costs<T: Copy + Default>(list: &[T], (flat, total): (usize, Option<usize>)) -> [T; PARTS] {
    [Some(flat), Some(flat), total, Some(flat)]
        .map(|at| at.and_then(|at| list.get(at)).copied().unwrap_or_default())
}

/// What a function cost itself is the only part of its own cost that the file has.
fn own<T: Default>(leaf_cost: T, function: FunctionId, names: &Names) -> T {
    if names.source(function).is_own { leaf_cost } else { T::default() }
}

/// Only time had its slowest named.
fn unnamed(costs: [Summary; PARTS]) -> FunctionSummary {
    FunctionSummary { costs, slowest: Slowest { amount: costs[0].max().unwrap_or(0), name: String::new() } }
}

impl Migration {
    /// Adds all but the totals of single runs.
    pub fn of_summaries(profile: &mut Profile, message: &Message<'_>) -> Checked<Migration> {
        let names = &mut profile.names;
        let (cpu, calls, task) = (names.declare(&CPU), names.declare(&CALLS), names.task(&Task::default()));
        let (simulated, modules, placeholders) = Default::default();
        let mut migration = Migration { cpu, calls, simulated, modules, placeholders, task };
        migration.find_simulated(names, message)?;
        migration.add_scope(profile, None, message, [6, 7, 8, 12, 13, 14])?;
        for scope in message.get::<Message<'_>>(30)?.get::<Vec<_>>(5)? {
            let phase = phase(&mut profile.names, &scope)?;
            migration.add_scope(profile, phase, &scope, [2, 3, 4, 5, 6, 7])?;
        }
        for (_, ranks) in profile.facts.extract_if(.., |(kind, _), _| kind == NO_CALLERS) {
            profile.without_callers.entry(cpu).or_default().merge(&ranks);
        }
        Ok(migration)
    }

    fn find_simulated(&mut self, names: &mut Names, message: &Message<'_>) -> Checked<()> {
        let over_ranks: Message<'_> = message.get::<Message<'_>>(7)?.get(50)?;
        if over_ranks.numbers(1)?.is_empty() {
            return Ok(());
        }
        self.simulated = SIMULATED.iter().map(|metric| names.declare(metric)).collect();
        for counted in over_ranks.each(2) {
            let function = function(names, counted?.get(1)?)?;
            match names.deciding_module(function) {
                Some(module) => self.modules.insert(module),
                None => self.placeholders.insert(function),
            };
        }
        for run in message.get::<Vec<Message<'_>>>(10)? {
            if run.get::<Message<'_>>(50)?.numbers(1)?.contains(&1) {
                self.modules.extend(by_module::<bool, BTreeMap<_, _>>(names, run.get(3)?)?.keys());
            }
        }
        Ok(())
    }

    /// A function's time and calls over runs, ranks or threads.
    fn summaries(&self, row: &Message<'_>, names: &Names) -> Checked<[(MetricId, FunctionSummary); 2]> {
        let (calls, leaf_cost) = (row.get(2)?, row.get(4)?);
        let costs =
            [row.get(3)?, leaf_cost, row.get(5)?, own(leaf_cost, function(names, row.get(1)?)?, names)];
        let time = FunctionSummary { costs, slowest: Slowest { amount: row.get(6)?, name: row.get(7)? } };
        Ok([(self.cpu, time), (self.calls, unnamed([calls, calls, Summary::default(), calls]))])
    }

    fn add_scope(
        &self,
        profile: &mut Profile,
        phase: Option<PhaseId>,
        message: &Message<'_>,
        [runs, ranks, threads, stacks, arcs, lines]: [u32; 6],
    ) -> Checked<()> {
        let (names, threads) = (&mut profile.names, message.get::<Message<'_>>(threads)?);
        self.add_group(&mut profile.runs, names, phase, &message.get(runs)?)?;
        self.add_group(&mut profile.ranks, names, phase, &message.get(ranks)?)?;
        profile.threads.add(if phase.is_none() { threads.get(1)? } else { 0 });
        let [mut time, mut calls] = <[Breakdown; 2]>::default();
        for row in threads.each(4) {
            let row = row?;
            let counts = [row.get(10)?, if phase.is_none() { row.get(8)? } else { 0 }];
            let all = [&mut time, &mut calls].into_iter().zip(counts).zip(self.summaries(&row, names)?);
            for ((breakdown, count), (_, mut summary)) in all.filter(|((_, count), _)| *count > 0) {
                summary.costs = summary.costs.map(|it| it.padded_to(count));
                breakdown.threads.insert(function(names, row.get(1)?)?, summary);
            }
        }
        add_stacks(&mut time, names, &message.get(stacks)?)?;
        for arc in message.each(arcs) {
            let arc = arc?;
            let key = (function(names, arc.get(1)?)?, function(names, arc.get(2)?)?);
            let both = [(&mut calls, [arc.get(3)?; 2]), (&mut time, [arc.get(4)?, arc.get(5)?])];
            for (breakdown, amounts) in both.into_iter().filter(|it| it.1 != [Counter::default(); 2]) {
                breakdown.arcs.insert(key, amounts);
            }
        }
        time.lines = message.rows(lines, |it| {
            let file = it.get::<Option<_>>(3)?.map(|at| within(at, names.files.len(), "file").map(FileId));
            let (host, function) = (function(names, it.get(1)?)?, function(names, it.get(2)?)?);
            Ok((
                LineKey { host, function, file: file.transpose()?, line: it.get(4)? },
                [it.get(5)?, it.get(6)?, own(it.get(5)?, function, names)],
            ))
        })?;
        for (metric, it) in [(self.cpu, time), (self.calls, calls)] {
            if it.threads.len() + it.stacks.len() + it.arcs.len() + it.lines.len() > 0 {
                profile.breakdowns.insert(((metric, phase), self.task), it);
            }
        }
        Ok(())
    }

    fn add_group(
        &self,
        over: &mut Summaries,
        names: &Names,
        phase: Option<PhaseId>,
        group: &Message<'_>,
    ) -> Checked<()> {
        let mut counted = CoverageCounts { modules: by_module(names, group.get(3)?)?, ..Default::default() };
        for row in group.each(4) {
            let row = row?;
            let (function, summaries) = (function(names, row.get(1)?)?, self.summaries(&row, names)?);
            let exceptions: [u64; 2] = [row.get(8)?, row.get(9)?];
            if exceptions != [0; 2] || summaries.iter().all(|it| it.1.count() == 0) {
                counted.functions.insert(function, exceptions.map(Count));
            }
            for (metric, summary) in summaries.into_iter().filter(|it| it.1.count() > 0) {
                over.functions.entry((metric, phase)).or_default().insert(function, summary);
            }
        }
        if phase.is_none() {
            let counts = counted.modules.values().chain(counted.functions.values().map(|[also, _]| also));
            counted.anywhere = Count(counts.map(|count| count.0).fold(0, u64::max));
            let timed =
                CoverageCounts { anywhere: group.get(2)?, everywhere: group.get(2)?, ..Default::default() };
            over.count = group.get(1)?;
            over.coverage.extend([(self.cpu, timed), (self.calls, counted)]);
            self.add_simulated(over, names, &group.get(50)?)?;
        }
        Ok(())
    }

    fn add_simulated(&self, over: &mut Summaries, names: &Names, message: &Message<'_>) -> Checked<()> {
        let measured = message.numbers(1)?;
        let rows: Vec<(_, Vec<_>)> = message.rows(2, |it| Ok((function(names, it.get(1)?)?, it.get(2)?)))?;
        for (&metric, at) in self.simulated.iter().zip(SIMULATED_AT) {
            let Some(anywhere) = measured.get(at.0).filter(|&&it| it > 0).map(|&it| Count(it)) else {
                continue;
            };
            let modules = self.modules.iter().map(|&module| (module, anywhere)).collect();
            let functions = self.placeholders.iter().map(|&it| (it, [anywhere, Count(0)])).collect();
            over.coverage
                .insert(metric, CoverageCounts { anywhere, modules, functions, ..Default::default() });
            let rows = rows.iter().map(|(function, list)| (*function, unnamed(costs(list, at))));
            over.functions.entry((metric, None)).or_default().extend(rows.filter(|row| row.1.count() > 0));
        }
        Ok(())
    }

    /// Adds its costs to one run or open job.
    pub fn totals(&self, mut totals: Totals, message: &Message<'_>, names: &mut Names) -> Checked<Totals> {
        self.add_time(&mut totals, None, message, names)?;
        for scope in message.get::<Message<'_>>(30)?.get::<Vec<_>>(3)? {
            self.add_time(&mut totals, phase(names, &scope)?, &scope.get(2)?, names)?;
        }
        let mut counted = Coverage { modules: by_module(names, message.get(3)?)?, ..Coverage::default() };
        let mut rows = Vec::new();
        for row in message.each(4) {
            let row = row?;
            let (function, is_counted, calls) = (function(names, row.get(1)?)?, row.get(2)?, row.get(3)?);
            if is_counted != counted.includes(function, names) || (calls, row.get(6)?) == (0, 0_u64) {
                counted.functions.insert(function, is_counted);
            }
            rows.push(((function, self.task), flat(calls)));
        }
        totals.functions.entry((self.calls, None)).or_default().extend(rows);
        if message.get(2)? {
            let modules = counted.modules.keys().map(|&module| (module, true)).collect();
            totals.coverage.insert(self.cpu, Coverage { everywhere: true, modules, ..Coverage::default() });
        }
        totals.coverage.insert(self.calls, counted);
        let simulated: Message<'_> = message.get(50)?;
        let rows: Vec<_> = simulated.rows(2, |it| Ok((function(names, it.get(1)?)?, it.numbers(2)?)))?;
        for (&metric, at) in self.simulated.iter().zip(SIMULATED_AT) {
            if simulated.numbers(1)?.get(at.0) == Some(&1) {
                let modules = self.modules.iter().map(|&module| (module, true)).collect();
                let functions = self.placeholders.iter().map(|&function| (function, true)).collect();
                totals.coverage.insert(metric, Coverage { everywhere: false, modules, functions });
            }
            let rows = rows.iter().map(|(function, list)| ((*function, self.task), costs(list, at)));
            totals.functions.entry((metric, None)).or_default().extend(rows);
        }
        Ok(totals)
    }

    fn add_time(
        &self,
        totals: &mut Totals,
        phase: Option<PhaseId>,
        run: &Message<'_>,
        names: &Names,
    ) -> Checked<()> {
        let rows: Vec<_> = run.rows(4, |it| {
            let (function, leaf_cost) = (function(names, it.get(1)?)?, it.get(5)?);
            Ok(((function, self.task), [it.get(4)?, leaf_cost, it.get(6)?, own(leaf_cost, function, names)]))
        })?;
        totals.functions.entry((self.cpu, phase)).or_default().extend(rows);
        Ok(())
    }
}

/// Each node says how many nodes back its parent is, or 0 for a root.
fn add_stacks(time: &mut Breakdown, names: &mut Names, message: &Message<'_>) -> Checked<()> {
    let (distances, functions, self_ns) =
        (message.numbers(1)?, message.numbers(2)?, message.get::<Vec<Counter>>(3)?);
    if [functions.len(), self_ns.len()] != [distances.len(); 2] {
        return Err("the columns of its stacks differ in length".to_owned());
    }
    let mut nodes = Vec::with_capacity(functions.len());
    for ((distance, position), ns) in distances.into_iter().zip(functions).zip(self_ns) {
        let parent = nodes.len().checked_sub(distance as usize).ok_or("a stack has no such parent")?;
        let node = names.stack(StackKey::new(nodes.get(parent).copied(), function(names, position)?));
        time.stacks.extend((ns.get() > 0).then_some((node, [ns])));
        nodes.push(node);
    }
    Ok(())
}
