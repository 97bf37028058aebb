//! Reads format version 1: a protobuf message, whose tags are the numbers in this folder.

mod costs;
mod marks;
mod memory;
mod message;

use std::collections::BTreeMap;

use tallyprof_stats::{Floor, Peak};

use self::costs::Migration;
use self::memory::ObjectNames;
use self::message::{Message, by_tags};
use super::check::{Checked, narrow, one_of, table, within};
use crate::account::Account;
use crate::definition::Kind;
use crate::ids::{FileId, ModuleId};
use crate::loads::Load;
use crate::metric::{BaseUnit, Metric, metrics};
use crate::names::{FunctionKey, Module, ModuleKey, Names, Source, Symbols};
use crate::profile::{OpenJob, Profile};
use crate::totals::{RunValues, Totals};

pub(super) fn profile(body: &[u8]) -> Checked<Profile> {
    let message = Message::parse(body)?;
    let (objects, memory, object_spreads) = ObjectNames::read(&message.get(19)?)?;
    let (peaks, floors): (BTreeMap<_, _>, BTreeMap<_, _>) = (message.get(17)?, message.get(18)?);
    let load = |it: Message<'_>| Ok(by_tags!(it => Load { summary: 1, rank: 2, host: 3, totals: 4 }));
    let mut profile = Profile {
        names: names(&message)?,
        recordings: message.get(4)?,
        run_metrics: message.get(9)?,
        kept_values: message.rows(11, run_values)?,
        facts: message.rows(15, |fact| Ok(((fact.get(1)?, fact.get(2)?), fact.get(3)?)))?,
        account: Account {
            sums: message.get(16)?,
            peaks: peaks.into_iter().map(|(name, peak)| (name, Peak::new(peak))).collect(),
            floors: floors.into_iter().map(|(name, floor)| (name, Floor::new(floor))).collect(),
        },
        marks: marks::all_runs(&message.get(30)?)?,
        loads: message.rows(40, |entry| Ok((entry.get(1)?, entry.get(2).and_then(load)?)))?,
        last_periods: message.rows(41, |last| Ok((last.get(1)?, last.get(2)?)))?,
        memory,
        object_spreads,
        ..Profile::default()
    };
    let migration = Migration::of_summaries(&mut profile, &message)?;
    let totals = |message: &Message<'_>, names: &mut Names| {
        let (run, marks) = (run_values(&message.get(1)?)?, marks::one_run(&message.get(30)?)?);
        let objects = message.get::<Option<_>>(19)?.map(|run| objects.one_run(&run)).transpose()?;
        migration.totals(Totals { run, marks, objects, ..Totals::default() }, message, names)
    };
    for run in message.each(10) {
        profile.kept_runs.push(totals(&run?, &mut profile.names)?);
    }
    for job in message.get::<Vec<Message<'_>>>(5)? {
        let arrived = job.numbers(3)?.into_iter().map(narrow).collect::<Checked<_>>()?;
        let (size, totals) = (job.get(2)?, totals(&job.get(4)?, &mut profile.names)?);
        profile.open_jobs.insert(job.get(1)?, OpenJob { size, arrived, totals });
    }
    let of_jobs = profile.open_jobs.values().flat_map(|job| job.totals.run.values.keys());
    let declared = profile.run_metrics.keys().chain(of_jobs).map(|name| (name.clone(), run_metric(name)));
    profile.names.run_metrics = declared.collect();
    Ok(profile)
}

fn run_values(message: &Message<'_>) -> Checked<RunValues> {
    Ok(by_tags!(message => RunValues { started_unix_ns: 1, values: 2 }))
}

fn names(message: &Message<'_>) -> Checked<Names> {
    let modules = table(message.each(1).map(|module| {
        let module = module?;
        let (path, symbols) = Default::default();
        let described =
            by_tags!(module => Module { is_command: 3, labels: 4, shares_a_run: 5 }, path, symbols);
        Ok((by_tags!(module => ModuleKey { name: 1, builds: 2 }), described))
    }))?;
    let files = table(message.get::<Vec<String>>(2)?.into_iter().map(|path| Ok((path, ()))))?;
    let functions = table(message.each(3).map(|function| {
        let function = function?;
        let module = function.get::<Option<_>>(1)?.map(|at| within(at, modules.len(), "module"));
        let (module, kind) = (module.transpose()?.map(ModuleId), one_of(function.get(2)?, Kind::ALL)?);
        let paths = function.numbers(6)?.into_iter().map(|at| within(at, files.len(), "file").map(FileId));
        let source = Source {
            paths: paths.collect::<Checked<_>>()?,
            symbol_keys: function.get(7)?,
            ..Source::default()
        };
        Ok((by_tags!(function => FunctionKey { file: 3, name: 4, build: 5 }, module, kind), source))
    }))?;
    let mut names = Names { modules, files, functions, ..Names::default() };
    (0..names.functions.len()).for_each(|position| read_name(&mut names, position));
    Ok(names)
}

/// Takes from a function's name whether it is own code, and for stripped code where it starts.
fn read_name(names: &mut Names, position: usize) {
    let (key, source) = names.functions.get_index(position).expect("it is in the table");
    let path = source.paths.first().map(|&file| names.path(file));
    let is_own = names.would_be_own(key, path) && (path.is_some() || !key.name.starts_with('_'));
    let address = key.name.rsplit_once("+0x").filter(|_| !key.build.is_empty());
    let entry = address.and_then(|(_, digits)| u64::from_str_radix(digits, 16).ok());
    if let Some(module) = key.module.filter(|_| entry.is_some()) {
        names.modules[module.0 as usize].symbols = Symbols::Exported;
    }
    let source = &mut names.functions[position];
    source.is_own = is_own;
    source.entry = entry;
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
    let known = known.iter().chain(&metrics::SIMULATED[..3]).find(|metric| metric.name == name);
    known.map_or_else(|| Metric::of_run(name, unit), |metric| Metric::clone(metric))
}
