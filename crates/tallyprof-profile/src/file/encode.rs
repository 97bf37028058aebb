//! From a profile in canonical order to its messages.

mod marks;

use tallyprof_stats::{Counter, Summary};

use super::memory::ObjectNames;
use super::wire;
use crate::loads::Load;
use crate::names::Names;
use crate::paths::Paths;
use crate::population::Population;
use crate::profile::Profile;
use crate::totals::{Metrics, Totals};

pub(super) fn profile(profile: &Profile) -> wire::Profile {
    let Profile { names, paths, account, .. } = profile;
    let objects = ObjectNames::of(profile);
    let modules = names.modules.iter().map(|(name, module)| wire::Module {
        name: name.clone(),
        builds: module.builds.iter().cloned().collect(),
        is_command: module.is_command,
    });
    let open_jobs = profile.open_jobs.iter().map(|(id, job)| wire::OpenJob {
        id: number(&id.0.to_le_bytes()),
        size: job.size.unwrap_or(0),
        arrived: job.arrived.iter().copied().collect(),
        totals: totals(&job.totals, &objects),
    });
    let (facts, last_periods) = (profile.facts.iter(), profile.last_periods.iter());
    wire::Profile {
        modules: modules.collect(),
        files: names.files.keys().cloned().collect(),
        functions: functions(names),
        recordings: profile.recordings.iter().map(|id| number(&id.0.to_le_bytes())).collect(),
        open_jobs: open_jobs.collect(),
        runs: population(&profile.runs),
        ranks: population(&profile.ranks),
        threads: population(&profile.threads),
        metrics: profile.metrics.iter().map(|(name, value)| (name.clone(), summary(value))).collect(),
        loads: profile.loads.iter().map(|(name, value)| (name.clone(), load(value))).collect(),
        last_periods: last_periods
            .map(|&(rank, job)| wire::LastPeriod { rank, job: number(&job.0.to_le_bytes()) })
            .collect(),
        kept_runs: profile.kept_runs.iter().map(|run| totals(run, &objects)).collect(),
        kept_metrics: profile.kept_metrics.iter().map(metrics).collect(),
        marks: marks::marks(&profile.marks),
        stacks: stacks(paths),
        arcs: arcs(paths),
        lines: lines(paths),
        memory: objects.encode(profile),
        facts: facts
            .map(|((kind, text), ranks)| wire::Fact {
                kind: kind.clone(),
                text: text.clone(),
                ranks: ranks.0,
            })
            .collect(),
        account_sums: account.sums.iter().map(|(name, sum)| (name.clone(), counter(sum))).collect(),
        account_peaks: account
            .peaks
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), it.get()?)))
            .collect(),
        account_floors: account
            .floors
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), it.get()?)))
            .collect(),
    }
}

fn number(little_endian: &[u8]) -> Vec<u8> {
    let length = little_endian.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    little_endian[..length].to_vec()
}

pub(super) fn counter(counter: &Counter) -> Vec<u8> {
    number(&counter.get().to_le_bytes())
}

pub(super) fn summary(summary: &Summary) -> wire::Summary {
    let short =
        wire::Summary { count: summary.count(), min: summary.min().unwrap_or(0), ..Default::default() };
    if short.count <= 1 {
        return short;
    }
    wire::Summary {
        max: summary.max().unwrap_or(0),
        sum: number(&summary.sum().to_le_bytes()),
        sum_of_squares: number(summary.sum_of_squares().map(u64::to_le_bytes).as_flattened()),
        ..short
    }
}

fn load(load: &Load) -> wire::Load {
    let totals = load.totals.iter().map(|(rank, total)| (rank.clone(), counter(total))).collect();
    wire::Load { summary: summary(&load.summary), rank: load.rank.clone(), host: load.host.clone(), totals }
}

fn functions(names: &Names) -> Vec<wire::Function> {
    let functions = names.functions.iter().map(|(key, source)| wire::Function {
        module: key.module.map(|module| module.0),
        kind: wire::KINDS.iter().take_while(|&&kind| kind != key.kind).count() as u32,
        file_key: key.file.clone(),
        name: key.name.clone(),
        build: key.build.clone(),
        paths: source.paths.iter().map(|file| file.0).collect(),
        symbol_keys: source.symbol_keys.clone(),
    });
    functions.collect()
}

fn population(population: &Population) -> wire::Population {
    let functions = population.functions.iter().map(|(function, spread)| wire::Spread {
        function: function.0,
        calls: summary(&spread.calls),
        self_ns: summary(&spread.self_ns),
        own_ns: summary(&spread.own_ns),
        total_ns: summary(&spread.total_ns),
        slowest_ns: spread.slowest.ns,
        slowest_name: spread.slowest.name.clone(),
        also_counted: spread.also_counted.0,
        not_counted: spread.not_counted.0,
        also_timed: spread.also_timed.0,
    });
    wire::Population {
        work: super::work::Spreads::encode(&population.work),
        size: population.size.0,
        timed: population.timed.0,
        counted_modules: population.counted.iter().map(|(module, members)| (module.0, members.0)).collect(),
        functions: functions.collect(),
    }
}

fn metrics(metrics: &Metrics) -> wire::Metrics {
    wire::Metrics { started_unix_ns: metrics.started_unix_ns, values: metrics.values.clone() }
}

fn totals(totals: &Totals, objects: &ObjectNames) -> wire::Totals {
    let functions = totals.functions.iter().map(|(function, listed)| wire::FunctionTotals {
        function: function.0,
        counted: listed.counted,
        calls: listed.amounts.calls,
        self_ns: listed.amounts.self_ns,
        own_ns: listed.amounts.own_ns,
        total_ns: listed.amounts.total_ns,
    });
    wire::Totals {
        work: super::work::Run::encode(&totals.work),
        metrics: metrics(&totals.metrics),
        timed: totals.timed,
        marks: marks::run_marks(&totals.marks, objects),
        objects: totals.objects.as_ref().map(|run| objects.encode_run(run)),
        modules: totals.modules.iter().map(|(module, &counted)| (module.0, counted)).collect(),
        functions: functions.collect(),
    }
}

fn stacks(paths: &Paths) -> wire::Stacks {
    let distances =
        paths.stacks.keys().zip(0..).map(|(key, index)| key.parent.map_or(0, |parent| index - parent));
    wire::Stacks {
        parent_distances: distances.collect(),
        functions: paths.stacks.keys().map(|key| key.function.0).collect(),
        self_ns: paths.stacks.values().map(counter).collect(),
    }
}

fn arcs(paths: &Paths) -> Vec<wire::Arc> {
    let arcs = paths.arcs.iter().map(|(key, arc)| wire::Arc {
        caller: key.caller.0,
        callee: key.callee.0,
        calls: counter(&arc.calls),
        total_ns: counter(&arc.total_ns),
        direct_ns: counter(&arc.direct_ns),
    });
    arcs.collect()
}

fn lines(paths: &Paths) -> Vec<wire::Line> {
    let lines = paths.lines.iter().map(|(key, line)| wire::Line {
        host: key.host.0,
        function: key.function.0,
        file: key.file.map(|file| file.0),
        line: key.line,
        self_ns: counter(&line.self_ns),
        total_ns: counter(&line.total_ns),
    });
    lines.collect()
}
