//! From a profile in canonical order to its messages.

use super::columns::{Packed, Writer};
use super::marks;
use super::memory::ObjectNames;
use super::numbers::{encode, encode_summary};
use super::wire::profile as wire;
use crate::loads::Load;
use crate::names::Names;
use crate::profile::Profile;
use crate::totals::{RunValues, Totals};

pub(super) fn profile(profile: &Profile) -> wire::Profile {
    let (account, objects) = (&profile.account, ObjectNames::of(profile));
    let open_jobs = profile.open_jobs.iter().map(|(id, job)| wire::OpenJob {
        id: encode(id.0),
        size: job.size.unwrap_or(0),
        arrived: job.arrived.iter().copied().collect(),
        totals: totals(&job.totals, &objects),
    });
    let last_periods =
        profile.last_periods.iter().map(|&(rank, job)| wire::LastPeriod { rank, job: encode(job.0) });
    let facts = profile.facts.clone().into_iter().map(|((kind, text), ranks)| wire::Fact {
        kind,
        text,
        ranks: ranks.0,
    });
    wire::Profile {
        recordings: profile.recordings.iter().map(|id| encode(id.0)).collect(),
        open_jobs: open_jobs.collect(),
        costs: Writer::one(|row| {
            profile.runs.pack(row);
            profile.ranks.pack(row);
            profile.threads.pack(row);
            profile.tasks.pack(row);
            profile.breakdowns.pack(row);
            profile.without_callers.pack(row);
        }),
        run_metrics: profile
            .run_metrics
            .iter()
            .map(|(name, it)| (name.clone(), encode_summary(it)))
            .collect(),
        loads: profile.loads.iter().map(|(name, value)| (name.clone(), load(value))).collect(),
        last_periods: last_periods.collect(),
        kept_runs: profile.kept_runs.iter().map(|run| totals(run, &objects)).collect(),
        kept_values: profile.kept_values.iter().map(run_values).collect(),
        marks: marks::encode_marks(&profile.marks),
        memory: objects.encode(profile),
        facts: facts.collect(),
        account_sums: account.sums.iter().map(|(name, sum)| (name.clone(), encode(sum.get()))).collect(),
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
        ..names(&profile.names)
    }
}

fn names(names: &Names) -> wire::Profile {
    let modules = names.modules.iter().map(|(key, module)| wire::Module {
        name: key.name.clone(),
        builds: key.builds.iter().cloned().collect(),
        is_command: module.is_command,
        labels: module.labels.iter().cloned().collect(),
        shares_a_run: module.shares_a_run,
    });
    let functions = names.functions.iter().map(|(key, source)| wire::Function {
        module: key.module.map(|module| module.0),
        kind: wire::KINDS.iter().take_while(|&&kind| kind != key.kind).count() as u32,
        file_key: key.file.clone(),
        name: key.name.clone(),
        build: key.build.clone(),
        paths: source.paths.iter().map(|file| file.0).collect(),
        symbol_keys: source.symbol_keys.iter().cloned().collect(),
    });
    let nodes = names
        .stacks
        .keys()
        .zip(0..)
        .map(|((parent, function), at)| (parent.map_or(0, |it| at - it.0), function.0));
    let (parent_distances, stack_functions) = nodes.unzip();
    wire::Profile {
        modules: modules.collect(),
        files: names.files.keys().cloned().collect(),
        functions: functions.collect(),
        parent_distances,
        stack_functions,
        other_names: Writer::one(|row| {
            names.tasks.pack(row);
            names.phases.pack(row);
            names.metrics.pack(row);
            names.run_metrics.pack(row);
        }),
        ..wire::Profile::default()
    }
}

fn load(load: &Load) -> wire::Load {
    let totals = load.totals.iter().map(|(rank, total)| (rank.clone(), encode(total.get()))).collect();
    wire::Load {
        summary: encode_summary(&load.summary),
        rank: load.rank.clone(),
        host: load.host.clone(),
        totals,
    }
}

fn run_values(run: &RunValues) -> wire::RunValues {
    wire::RunValues { started_unix_ns: run.started_unix_ns, values: run.values.clone() }
}

fn totals(totals: &Totals, objects: &ObjectNames) -> wire::Totals {
    wire::Totals {
        run: run_values(&totals.run),
        marks: marks::encode_run(&totals.marks),
        objects: totals.objects.as_ref().map(|run| objects.encode_run(run)),
        costs: Writer::one(|row| {
            totals.coverage.pack(row);
            totals.functions.pack(row);
            totals.threads.pack(row);
        }),
    }
}
