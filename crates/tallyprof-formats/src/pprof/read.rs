//! Makes a run of a pprof file.

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{
    Fact, Frame, FunctionId, ModuleId, Origin, Placeholder, Profile, RunBuilder, Statistic, ThreadTally,
};

use super::locations::Locations;
use super::tables::{Tables, damaged, samples};
use super::values::Columns;
use super::wire::Sample;
use crate::error::{Fault, Position};
use crate::format::Context;
use crate::input::Input;

const LIMIT_MIB: u64 = 512;
const MOST_FRAMES: usize = 1 << 20;
const WALL_TIME: &str =
    "a pprof file holds time on the clock, waiting included, which is shown as if it were CPU time";

pub(super) fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    input.refuse_endless_expansion();
    let bytes = input.read_all(LIMIT_MIB)?;
    let tables = Tables::read(&bytes)?;
    let columns = Columns::of(&tables)?;
    let mut run = RunBuilder::default();
    let locations = Locations::of(&tables, context, &mut run)?;
    let (threads, frames, called, seen) = Default::default();
    let mut reader = Reader { run, columns, locations, threads, frames, called, seen, samples: 0, ns: 0 };
    let mut sample = Sample::default();
    for (position, bytes) in samples(&bytes) {
        sample.clear();
        sample.merge(bytes).map_err(|_| damaged(position, "a sample is not as pprof defines it"))?;
        reader.add(&sample, position)?;
    }
    Ok(reader.finish(&tables))
}

struct Reader {
    run: RunBuilder,
    columns: Columns,
    locations: Locations,
    threads: ThreadTally,
    frames: Vec<Frame>,
    /// Only for a file with calls: the physical functions that have some, and all of them.
    called: FxHashSet<FunctionId>,
    seen: FxHashMap<FunctionId, Option<ModuleId>>,
    samples: u64,
    ns: u64,
}

impl Reader {
    fn add(&mut self, sample: &Sample, position: Position) -> Result<(), Fault> {
        let (values, expected) = (&sample.values, self.columns.count);
        if values.len() != expected {
            return Err(damaged(
                position,
                format!("a sample has {} values instead of {expected}", values.len()),
            ));
        }
        let value = |column: Option<usize>| {
            let remedy = "it is a difference of profiles, so give those to `tallyprof diff`";
            u64::try_from(column.map_or(0, |it| values[it]))
                .map_err(|_| Fault::at(position, "a value is negative", remedy))
        };
        let (column, unit_ns) = self.columns.time.unzip();
        let ns =
            value(column)?.checked_mul(unit_ns.unwrap_or(0)).filter(|&ns| self.ns.checked_add(ns).is_some());
        let ns = ns.ok_or_else(|| damaged(position, "its time adds up to more than 2^64 nanoseconds"))?;
        (self.ns, self.samples) = (self.ns + ns, self.samples.saturating_add(value(self.columns.samples)?));
        if self.columns.calls.is_some() {
            self.add_calls(sample, value(self.columns.calls)?)?;
        }
        self.frames.clear();
        for &id in sample.locations.iter().rev() {
            self.frames.extend_from_slice(self.locations.get(id)?.0);
            if self.frames.len() > MOST_FRAMES {
                return Err(damaged(position, format!("a stack has more than {MOST_FRAMES} frames")));
            }
        }
        if self.frames.is_empty() && ns > 0 {
            self.frames.push(self.run.placeholder(Placeholder::Unknown).into());
        }
        self.run.sample(&mut self.threads, &self.frames, ns);
        Ok(())
    }

    /// They are calls of the innermost physical function, from the one before it.
    fn add_calls(&mut self, sample: &Sample, calls: u64) -> Result<(), Fault> {
        let mut ends = [None; 2];
        for (depth, &id) in sample.locations.iter().enumerate() {
            let (frames, module) = self.locations.get(id)?;
            self.seen.insert(frames[0].function, module);
            if let Some(end) = ends.get_mut(depth) {
                *end = Some(frames[0].function);
            }
        }
        if let [Some(callee), caller] = ends
            && calls > 0
        {
            let caller = caller.unwrap_or_else(|| self.run.placeholder(Placeholder::Unknown));
            self.run.calls(&mut self.threads, caller, callee, calls);
            self.called.insert(callee);
        }
        Ok(())
    }

    fn finish(self, tables: &Tables<'_>) -> Profile {
        let Reader { mut run, columns, threads, called, seen, samples, ns, .. } = self;
        // A function that ran and has no calls was not counted.
        for (&function, &module) in &seen {
            run.function_counted(function, called.contains(&function));
            module.filter(|_| called.contains(&function)).inspect(|&module| run.module_counted(module, true));
        }
        if columns.time.is_some() {
            run.timed();
            run.fact(Fact::Sampler, "pprof");
            run.account(Statistic::SampledNs, ns);
        }
        if columns.samples.is_some() {
            run.account(Statistic::Samples, samples);
        }
        if let Some(period) = columns.period_ns.filter(|&ns| ns <= 1_000_000_000) {
            run.account(Statistic::SamplingRate, (1_000_000_000 + period / 2) / period);
        }
        if tables.has_text(crate::exported::NO_STACKS) {
            run.fact(Fact::Warning, crate::exported::NO_STACKS);
            run.fact(Fact::NoCallers, "pprof");
        }
        if columns.is_wall_time {
            run.fact(Fact::Warning, WALL_TIME);
        }
        if tables.duration_ns > 0 {
            run.metric("wall_ns", tables.duration_ns);
        }
        run.started(tables.started_unix_ns);
        run.end_all_threads(threads);
        run.finish(Origin::Imported)
    }
}
