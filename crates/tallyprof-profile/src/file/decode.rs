//! From messages to a profile. Every reference and count is checked here, and trusted afterwards.

mod marks;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use tallyprof_stats::{Counter, Floor, Peak, Summary};

use super::memory::ObjectNames;
use super::wire;
use crate::Map;
use crate::account::Account;
use crate::job::OpenJob;
use crate::loads::Load;
use crate::names::{FileId, FunctionId, FunctionKey, Module, ModuleId, Names, Source};
use crate::paths::{ArcKey, ArcTotals, LineKey, LineTotals, Paths, StackKey};
use crate::population::{Members, Population, Slowest, Spread};
use crate::profile::{KEPT_METRICS, KEPT_RUNS, Profile, RunId};
use crate::totals::{Amounts, FunctionTotals, Metrics, Totals};

/// No run comes near this, and whoever adds up the totals of a file, or scales them, has room in 128 bits.
const TOTAL_BITS: u32 = 96;

pub(super) type Checked<T> = Result<T, String>;

pub(super) fn profile(message: wire::Profile) -> Checked<Profile> {
    let (objects, memory, object_spreads) = ObjectNames::decode(message.memory.unwrap_or_default())?;
    let ids = Ids {
        objects,
        modules: message.modules.len(),
        files: message.files.len(),
        functions: message.functions.len(),
    };
    let names = ids.names(message.modules, message.files, message.functions)?;
    let profile = Profile {
        lacks_callers: false,
        recordings: all(message.recordings, |id| run_id(&id))?,
        open_jobs: all(message.open_jobs, |job| ids.open_job(job))?,
        runs: ids.population(message.runs, &names)?,
        ranks: ids.population(message.ranks, &names)?,
        threads: ids.population(message.threads, &names)?,
        metrics: all(message.metrics, |(name, value)| Ok((name, summary(&value)?)))?,
        loads: all(message.loads, |(name, wire::Load { summary: over_ranks, rank, host, totals })| {
            let totals = all(totals, |(rank, total)| Ok((rank, counter(&total)?)))?;
            Ok((name, Load { summary: summary(&over_ranks)?, rank, host, totals }))
        })?,
        last_periods: all(message.last_periods, |last| Ok((last.rank, run_id(&last.job)?)))?,
        marks: ids.marks(message.marks.unwrap_or_default(), &names)?,
        kept_runs: all(message.kept_runs, |run| ids.totals(run))?,
        kept_metrics: message.kept_metrics.into_iter().map(metrics).collect(),
        paths: ids.paths(&message.stacks, message.arcs, message.lines)?,
        facts: message.facts.into_iter().map(|fact| ((fact.kind, fact.text), Members(fact.ranks))).collect(),
        account: Account {
            sums: all(message.account_sums, |(name, sum)| Ok((name, counter(&sum)?)))?,
            peaks: message.account_peaks.into_iter().map(|(name, peak)| (name, Peak::new(peak))).collect(),
            floors: message.account_floors.into_iter().map(|(name, low)| (name, Floor::new(low))).collect(),
        },
        names,
        memory,
        object_spreads,
    };
    let runs = profile.runs.size.0;
    let kept = |limit| if runs <= limit { runs } else { 0 };
    if (profile.kept_runs.len() as u64, profile.kept_metrics.len() as u64)
        != (kept(KEPT_RUNS), kept(KEPT_METRICS))
    {
        return Err(format!("the runs that it lists are not the {runs} that it states"));
    }
    Ok(profile)
}

pub(super) fn all<I: IntoIterator, T, C: FromIterator<T>>(
    items: I,
    convert: impl FnMut(I::Item) -> Checked<T>,
) -> Checked<C> {
    items.into_iter().map(convert).collect()
}

/// Positions in these tables are references, so a repeated key would shift all that follow.
fn table<T, K: Hash + Eq, V>(
    what: &str,
    rows: impl IntoIterator<Item = T>,
    mut convert: impl FnMut(T) -> Checked<(K, V)>,
) -> Checked<Map<K, V>> {
    let rows = rows.into_iter();
    let mut table = Map::with_capacity_and_hasher(rows.size_hint().0, Default::default());
    for (index, row) in rows.enumerate() {
        let (key, value) = convert(row).map_err(|cause| format!("{what} {index}: {cause}"))?;
        if table.insert(key, value).is_some() {
            return Err(format!("{what} {index} repeats an earlier one"));
        }
    }
    Ok(table)
}

fn number<const N: usize>(little_endian: &[u8]) -> Checked<[u8; N]> {
    let mut bytes = [0; N];
    bytes.get_mut(..little_endian.len()).ok_or("a number is too long")?.copy_from_slice(little_endian);
    Ok(bytes)
}

fn run_id(little_endian: &[u8]) -> Checked<RunId> {
    Ok(RunId(u128::from_le_bytes(number(little_endian)?)))
}

pub(super) fn counter(little_endian: &[u8]) -> Checked<Counter> {
    match u128::from_le_bytes(number(little_endian)?) {
        total if total >> TOTAL_BITS == 0 => Ok(Counter::new(total)),
        _ => Err(format!("a total is past the limit of {TOTAL_BITS} bits")),
    }
}

pub(super) fn summary(message: &wire::Summary) -> Checked<Summary> {
    match message.count {
        0 => Ok(Summary::default()),
        1 => Ok(Summary::of(message.min)),
        count => {
            let squares: [u8; 24] = number(&message.sum_of_squares)?;
            let squares = std::array::from_fn(|limb| u64::from_le_bytes(squares.as_chunks().0[limb]));
            let sum = counter(&message.sum)?.get();
            Summary::from_parts(count, sum, squares, message.min, message.max)
                .ok_or_else(|| "a summary fits no data".to_owned())
        }
    }
}

fn metrics(message: wire::Metrics) -> Metrics {
    Metrics { started_unix_ns: message.started_unix_ns, values: message.values }
}

/// The sizes of the tables that references must lie within.
struct Ids {
    objects: ObjectNames,
    modules: usize,
    files: usize,
    functions: usize,
}

fn within(index: u32, size: usize, what: &str) -> Checked<u32> {
    if (index as usize) < size { Ok(index) } else { Err(format!("there is no {what} {index}")) }
}

impl Ids {
    fn module(&self, index: u32) -> Checked<ModuleId> {
        within(index, self.modules, "module").map(ModuleId)
    }

    fn file(&self, index: u32) -> Checked<FileId> {
        within(index, self.files, "file").map(FileId)
    }

    fn function(&self, index: u32) -> Checked<FunctionId> {
        within(index, self.functions, "function").map(FunctionId)
    }

    fn names(
        &self,
        modules: Vec<wire::Module>,
        files: Vec<String>,
        functions: Vec<wire::Function>,
    ) -> Checked<Names> {
        Ok(Names {
            modules: table("module", modules, |wire::Module { name, builds, is_command }| {
                Ok((name, Module { builds: builds.into_iter().collect(), is_command }))
            })?,
            files: table("file", files, |path| Ok((path, ())))?,
            functions: table("function", functions, |function| {
                let key = FunctionKey {
                    module: function.module.map(|module| self.module(module)).transpose()?,
                    kind: *wire::KINDS.get(function.kind as usize).ok_or("its kind is unknown")?,
                    file: function.file_key,
                    name: function.name,
                    build: function.build,
                };
                let mut symbol_keys = function.symbol_keys;
                symbol_keys.sort_unstable();
                symbol_keys.dedup();
                Ok((key, Source { paths: all(function.paths, |file| self.file(file))?, symbol_keys }))
            })?,
        })
    }

    fn population(&self, message: wire::Population, names: &Names) -> Checked<Population> {
        let population = Population {
            work: message.work.unwrap_or_default().decode(message.size, |id| self.function(id))?,
            size: Members(message.size),
            timed: Members(message.timed),
            counted: all(message.counted_modules, |(module, members)| {
                Ok((self.module(module)?, Members(members)))
            })?,
            functions: table("spread", message.functions, |spread| self.spread(spread))?,
        };
        for (&function, spread) in &population.functions {
            let (counted, timed) = population.measured(function, names);
            let most_timed = spread.self_ns.count().max(spread.own_ns.count()).max(spread.total_ns.count());
            if spread.calls.count() > counted || most_timed > timed || counted.max(timed) > message.size {
                return Err(format!("function {} was seen more often than it was measured", function.0));
            }
        }
        Ok(population)
    }

    fn spread(&self, message: wire::Spread) -> Checked<(FunctionId, Spread)> {
        let spread = Spread {
            calls: summary(&message.calls)?,
            self_ns: summary(&message.self_ns)?,
            own_ns: summary(&message.own_ns)?,
            total_ns: summary(&message.total_ns)?,
            slowest: Slowest { ns: message.slowest_ns, name: message.slowest_name },
            also_counted: Members(message.also_counted),
            not_counted: Members(message.not_counted),
            also_timed: Members(message.also_timed),
        };
        Ok((self.function(message.function)?, spread))
    }

    fn open_job(&self, message: wire::OpenJob) -> Checked<(RunId, OpenJob)> {
        let (id, size) = (run_id(&message.id)?, message.size);
        let known_size = (size > 0).then_some(size);
        let limit = known_size.map_or(usize::MAX, |size| size as usize);
        let arrived: BTreeSet<u32> = all(message.arrived, |rank| within(rank, limit, "rank"))?;
        if arrived.is_empty() || arrived.len() == size as usize {
            return Err(format!("job {id} is listed as unfinished with {} of {size} ranks", arrived.len()));
        }
        Ok((id, OpenJob { size: known_size, arrived, totals: self.totals(message.totals)? }))
    }

    fn totals(&self, message: wire::Totals) -> Checked<Totals> {
        let functions: BTreeMap<_, _> = all(message.functions, |listed| {
            let wire::FunctionTotals { function, counted, calls, self_ns, own_ns, total_ns } = listed;
            let amounts = Amounts { calls, self_ns, own_ns, total_ns };
            Ok((self.function(function)?, FunctionTotals { amounts, counted }))
        })?;
        let modules = all(message.modules, |(module, counted)| Ok((self.module(module)?, counted)))?;
        let marks = self.run_marks(message.marks.unwrap_or_default())?;
        let objects = message.objects.map(|run| self.objects.decode_run(run)).transpose()?;
        let work = message.work.unwrap_or_default().decode(|id| self.function(id))?;
        Ok(Totals {
            metrics: metrics(message.metrics),
            timed: message.timed,
            modules,
            functions,
            objects,
            work,
            marks,
        })
    }

    fn paths(&self, stacks: &wire::Stacks, arcs: Vec<wire::Arc>, lines: Vec<wire::Line>) -> Checked<Paths> {
        Ok(Paths {
            stacks: self.stacks(stacks)?,
            arcs: table("arc", arcs, |arc| self.arc(&arc))?,
            lines: table("line", lines, |line| self.line(&line))?,
        })
    }

    fn stacks(&self, message: &wire::Stacks) -> Checked<Map<StackKey, Counter>> {
        let wire::Stacks { parent_distances, functions, self_ns } = message;
        if functions.len() != parent_distances.len() || functions.len() != self_ns.len() {
            return Err("the columns of its stacks differ in length".to_owned());
        }
        table("stack", 0..functions.len(), |index| {
            let parent = match parent_distances[index] {
                0 => None,
                distance => Some((index as u32).checked_sub(distance).ok_or("it has no such parent")?),
            };
            Ok((StackKey { parent, function: self.function(functions[index])? }, counter(&self_ns[index])?))
        })
    }

    fn arc(&self, message: &wire::Arc) -> Checked<(ArcKey, ArcTotals)> {
        let key = ArcKey { caller: self.function(message.caller)?, callee: self.function(message.callee)? };
        let totals = ArcTotals {
            calls: counter(&message.calls)?,
            total_ns: counter(&message.total_ns)?,
            direct_ns: counter(&message.direct_ns)?,
        };
        Ok((key, totals))
    }

    fn line(&self, message: &wire::Line) -> Checked<(LineKey, LineTotals)> {
        let key = LineKey {
            host: self.function(message.host)?,
            function: self.function(message.function)?,
            file: message.file.map(|file| self.file(file)).transpose()?,
            line: message.line,
        };
        Ok((key, LineTotals { self_ns: counter(&message.self_ns)?, total_ns: counter(&message.total_ns)? }))
    }
}
