//! From messages to a profile. Every reference and count is checked here, and trusted afterwards.

use std::collections::BTreeSet;
use std::mem::take;

use tallyprof_stats::{Floor, Peak};

use super::columns::Reader;
use super::marks;
use super::memory::ObjectNames;
use super::numbers::{Checked, all, counter, run_id, summary, table, within};
use super::wire::profile as wire;
use crate::account::Account;
use crate::ids::{Count, FileId, FunctionId, ModuleId, StackId};
use crate::loads::Load;
use crate::metric::Metric;
use crate::names::{FunctionKey, Module, ModuleKey, Names, Source};
use crate::profile::{KEPT_RUNS, KEPT_VALUES, OpenJob, Profile, RunId};
use crate::totals::{RunValues, Totals};

/// Format version 1 has no columns.
pub(super) fn profile(mut message: wire::Profile, has_columns: bool) -> Checked<Profile> {
    let (objects, memory, object_spreads) = ObjectNames::decode(message.memory.take().unwrap_or_default())?;
    let mut names = names(&mut message)?;
    let mut profile = Profile::default();
    if has_columns {
        (names.tasks, (names.phases, (names.metrics, names.run_metrics))) =
            Reader::one(message.other_names, &names)?;
        let Profile { runs, ranks, threads, tasks, breakdowns, without_callers, .. } = &mut profile;
        ((*runs, *ranks), ((*threads, *tasks), (*breakdowns, *without_callers))) =
            Reader::one(message.costs, &names)?;
    }
    let totals = |message: wire::Totals| {
        let ((coverage, functions), threads) =
            if has_columns { Reader::one(message.costs, &names)? } else { Default::default() };
        let marks = marks::run(message.marks.unwrap_or_default())?;
        let objects = message.objects.map(|run| objects.decode_run(run)).transpose()?;
        Ok(Totals { run: run_values(message.run), coverage, functions, threads, marks, objects })
    };
    Ok(Profile {
        recordings: all(message.recordings, |id| run_id(&id))?,
        open_jobs: all(message.open_jobs, |job| open_job(job, totals))?,
        run_metrics: all(message.run_metrics, |(name, value)| Ok((name, summary(&value)?)))?,
        loads: all(message.loads, |(name, wire::Load { summary: over_ranks, rank, host, totals })| {
            let totals = all(totals, |(rank, total)| Ok((rank, counter(&total)?)))?;
            Ok((name, Load { summary: summary(&over_ranks)?, rank, host, totals }))
        })?,
        last_periods: all(message.last_periods, |last| Ok((last.rank, run_id(&last.job)?)))?,
        marks: marks::marks(message.marks.unwrap_or_default())?,
        kept_runs: all(message.kept_runs, totals)?,
        kept_values: message.kept_values.into_iter().map(run_values).collect(),
        facts: message.facts.into_iter().map(|fact| ((fact.kind, fact.text), Count(fact.ranks))).collect(),
        account: Account {
            sums: all(message.account_sums, |(name, sum)| Ok((name, counter(&sum)?)))?,
            peaks: message.account_peaks.into_iter().map(|(name, peak)| (name, Peak::new(peak))).collect(),
            floors: message.account_floors.into_iter().map(|(name, low)| (name, Floor::new(low))).collect(),
        },
        names,
        memory,
        object_spreads,
        ..profile
    })
}

/// That its parts agree with each other.
pub(super) fn check(profile: &Profile) -> Checked<()> {
    let (runs, names) = (profile.runs.count.0, &profile.names);
    let kept = |limit| if runs <= limit { runs } else { 0 };
    if (profile.kept_runs.len() as u64, profile.kept_values.len() as u64)
        != (kept(KEPT_RUNS), kept(KEPT_VALUES))
    {
        return Err(format!("the runs that it lists are not the {runs} that it states"));
    }
    if names.metrics.iter().chain(&names.run_metrics).any(|(name, metric)| *name != metric.name)
        || profile.run_metrics.keys().any(|name| !names.run_metrics.contains_key(name))
    {
        return Err("a metric is not declared".to_owned());
    }
    let mut texts = names
        .metrics
        .values()
        .flat_map(|it| [&it.name, &it.label, &it.title, &it.self_field, &it.total_field]);
    if texts.any(|text| text.is_empty() || !text.chars().all(Metric::is_plain)) {
        return Err("a metric's name is not plain text".to_owned());
    }
    for over in [&profile.runs, &profile.ranks] {
        for coverage in over.coverage.values() {
            let of_modules = coverage.modules.keys().map(|&module| coverage.of_module(Some(module)));
            let of_functions = coverage.functions.keys().map(|&function| coverage.of(function, names));
            if of_modules.chain(of_functions).chain([coverage.everywhere.0]).any(|count| count > over.count.0)
            {
                return Err("a metric was measured in more runs than it has".to_owned());
            }
        }
        for ((metric, _), functions) in &over.functions {
            let coverage = over.coverage.get(metric);
            for (&function, summary) in functions {
                if !(summary.count()..=over.count.0)
                    .contains(&coverage.map_or(0, |it| it.of(function, names)))
                {
                    return Err(format!("function {} was seen more often than it was measured", function.0));
                }
            }
        }
    }
    Ok(())
}

fn run_values(message: wire::RunValues) -> RunValues {
    RunValues { started_unix_ns: message.started_unix_ns, values: message.values }
}

fn names(message: &mut wire::Profile) -> Checked<Names> {
    let modules = table("module", take(&mut message.modules), |module| {
        let wire::Module { name, builds, is_command, labels, shares_a_run } = module;
        let key = ModuleKey { name, builds: builds.into_iter().collect() };
        Ok((key, Module { is_command, labels: labels.into_iter().collect(), shares_a_run }))
    })?;
    let files = table("file", take(&mut message.files), |path| Ok((path, ())))?;
    let functions = table("function", take(&mut message.functions), |function| {
        let module =
            function.module.map(|module| within(module.into(), modules.len(), "module").map(ModuleId));
        let key = FunctionKey {
            module: module.transpose()?,
            kind: *wire::KINDS.get(function.kind as usize).ok_or("its kind is unknown")?,
            file: function.file_key,
            name: function.name,
            build: function.build,
        };
        let paths = all(function.paths, |file| within(file.into(), files.len(), "file").map(FileId))?;
        Ok((key, Source { paths, symbol_keys: function.symbol_keys.into_iter().collect() }))
    })?;
    let mut names = Names { modules, files, functions, ..Names::default() };
    match add_stacks(&mut names, &message.parent_distances, &message.stack_functions)?.len()
        == names.stacks.len()
    {
        true => Ok(names),
        false => Err("a stack repeats an earlier one".to_owned()),
    }
}

/// Returns where each node went.
pub(super) fn add_stacks(
    names: &mut Names,
    parent_distances: &[u32],
    functions: &[u32],
) -> Checked<Vec<StackId>> {
    if functions.len() != parent_distances.len() {
        return Err("the columns of its stacks differ in length".to_owned());
    }
    let mut nodes = Vec::with_capacity(functions.len());
    names.stacks.reserve(functions.len());
    for (&distance, &function) in parent_distances.iter().zip(functions) {
        let parent = nodes.len().checked_sub(distance as usize).ok_or("a stack has no such parent")?;
        let function = FunctionId(within(function.into(), names.functions.len(), "function")?);
        nodes.push(names.stack((nodes.get(parent).copied(), function)));
    }
    Ok(nodes)
}

fn open_job(
    message: wire::OpenJob,
    totals: impl Fn(wire::Totals) -> Checked<Totals>,
) -> Checked<(RunId, OpenJob)> {
    let (id, size) = (run_id(&message.id)?, message.size);
    let known_size = (size > 0).then_some(size);
    let limit = known_size.map_or(usize::MAX, |size| size as usize);
    let arrived: BTreeSet<u32> = all(message.arrived, |rank| within(rank.into(), limit, "rank"))?;
    if arrived.is_empty() || arrived.len() == size as usize {
        return Err(format!("job {id} is listed as unfinished with {} of {size} ranks", arrived.len()));
    }
    Ok((id, OpenJob { size: known_size, arrived, totals: totals(message.totals)? }))
}
