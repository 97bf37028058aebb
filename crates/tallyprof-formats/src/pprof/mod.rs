//! pprof's `profile.proto`.

pub(crate) mod gperftools;
mod locations;
mod tables;
mod values;
mod wire;
mod write;

use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::metrics::{CPU, WALL};
use tallyprof_profile::{
    Detail, Fact, Frame, FunctionId, ModuleId, Origin, Placeholder, Profile, RunBuilder, Statistic,
    ThreadCosts,
};

use self::locations::Locations;
use self::tables::{Tables, damaged, samples};
use self::values::{Column, SAMPLES, columns};
use self::wire::Sample;
use crate::error::{Fault, Position};
use crate::exported::NO_STACKS;
use crate::format::{Context, Format, Reader};
use crate::input::Input;
pub(crate) use write::write;

pub(crate) static FORMAT: Format = Format {
    name: "pprof",
    description: "A profile in pprof's protobuf",
    recognises: tables::recognises,
    reader: Reader::EachFile(read),
};

const LIMIT_MIB: u64 = 512;
const MOST_FRAMES: usize = 1 << 20;

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    input.refuse_endless_expansion();
    decode(&input.read_all(LIMIT_MIB)?, context)
}

fn decode(bytes: &[u8], context: &Context<'_>) -> Result<Profile, Fault> {
    let tables = Tables::read(bytes)?;
    let columns = columns(&tables)?.into_iter().map(|column| (column, Seen::default())).collect();
    let mut run = RunBuilder::default();
    let locations = Locations::of(&tables, context, &mut run)?;
    let ((threads, frames, seen), types) = (Default::default(), tables.sample_types.len());
    let mut reader = SampleReader { run, types, columns, locations, threads, frames, seen };
    let mut sample = Sample::default();
    for (position, bytes) in samples(bytes) {
        sample.clear();
        sample.merge(bytes).map_err(|_| damaged(position, "a sample is not as pprof defines it"))?;
        reader.add(&sample, position)?;
    }
    Ok(reader.finish(&tables))
}

/// What a column has held so far.
#[derive(Default)]
struct Seen {
    sum: u64,
    /// Only for a metric without stacks: the physical functions that have some of it.
    functions: FxHashSet<FunctionId>,
}

struct SampleReader {
    run: RunBuilder,
    types: usize,
    columns: Vec<(Column, Seen)>,
    locations: Locations,
    threads: ThreadCosts,
    frames: Vec<Frame>,
    /// Only for a file with such a metric: all physical functions.
    seen: FxHashMap<FunctionId, Option<ModuleId>>,
}

impl SampleReader {
    fn add(&mut self, sample: &Sample, position: Position) -> Result<(), Fault> {
        if sample.values.len() != self.types {
            let problem = format!("a sample has {} values instead of {}", sample.values.len(), self.types);
            return Err(damaged(position, problem));
        }
        let (caller, callee) = self.read_stack(sample, position)?;
        for (Column { metric, position: at, factor }, seen) in &mut self.columns {
            let remedy = "it is a difference of profiles, so give those to `tallyprof diff`";
            let value = u64::try_from(sample.values[*at])
                .map_err(|_| Fault::at(position, "a value is negative", remedy))?;
            let amount = value.checked_mul(*factor).filter(|&amount| seen.sum.checked_add(amount).is_some());
            let amount = amount.ok_or_else(|| {
                damaged(position, format!("its {} adds up to more than 2^64", metric.title))
            })?;
            seen.sum += amount;
            match metric.detail {
                Detail::Stacks => self.run.sample(&mut self.threads, metric, &self.frames, amount),
                Detail::Pairs if amount > 0 => {
                    let caller = caller.unwrap_or_else(|| self.run.placeholder(Placeholder::Unknown));
                    self.run.count_pair(&mut self.threads, metric, (caller, callee), amount);
                }
                _ => self.run.count(&mut self.threads, metric, callee, amount),
            }
            seen.functions.extend((metric.detail != Detail::Stacks && amount > 0).then_some(callee));
        }
        Ok(())
    }

    /// Fills `frames`. Returns the innermost physical function, after the one before it.
    fn read_stack(
        &mut self,
        sample: &Sample,
        position: Position,
    ) -> Result<(Option<FunctionId>, FunctionId), Fault> {
        let has_counts = self.columns.iter().any(|(column, _)| column.metric.detail != Detail::Stacks);
        let mut ends = (None, None);
        self.frames.clear();
        for &id in sample.locations.iter().rev() {
            let (frames, module) = self.locations.get(id)?;
            self.frames.extend_from_slice(frames);
            if self.frames.len() > MOST_FRAMES {
                return Err(damaged(position, format!("a stack has more than {MOST_FRAMES} frames")));
            }
            ends = (ends.1, Some(frames[0].function));
            self.seen.extend(has_counts.then_some((frames[0].function, module)));
        }
        let callee = ends.1.unwrap_or_else(|| {
            self.frames.push_mut(self.run.placeholder(Placeholder::Unknown).into()).function
        });
        Ok((ends.0, callee))
    }

    /// The file does not say where a metric without stacks was measured, so its values have to.
    fn note_coverage(&mut self) {
        for (Column { metric, .. }, Seen { functions, .. }) in &self.columns {
            self.run.declare(metric);
            match metric.detail {
                Detail::Stacks => self.run.measured(metric),
                Detail::Totals => self.run.lacks_callers(metric),
                _ => {}
            }
            for (&function, &module) in self.seen.iter().filter(|_| metric.detail != Detail::Stacks) {
                let has_some = functions.contains(&function);
                // A function that ran and has no calls was not counted.
                if has_some || metric.detail == Detail::Pairs {
                    self.run.measured_for(metric, function, has_some);
                }
                module.filter(|_| has_some).inspect(|&module| self.run.measured_in(metric, module, true));
            }
        }
    }

    fn finish(mut self, tables: &Tables<'_>) -> Profile {
        self.note_coverage();
        let SampleReader { mut run, columns, threads, .. } = self;
        let column = |name: &str| columns.iter().find(|(column, _)| column.metric.name == name);
        if columns.iter().any(|(column, _)| column.metric.detail == Detail::Stacks) {
            run.fact(Fact::Sampler, "pprof");
        }
        column(SAMPLES).inspect(|(_, seen)| run.account(Statistic::Samples, seen.sum));
        if let Some((Column { metric, .. }, seen)) = column(&CPU.name) {
            run.account(Statistic::SampledNs, seen.sum);
            if let period @ 1..=1_000_000_000 = metric.period {
                run.account(Statistic::SamplingRate, (1_000_000_000 + period / 2) / period);
            }
        }
        if tables.has_text(NO_STACKS) {
            run.fact(Fact::Warning, NO_STACKS);
            run.lacks_callers(&CPU);
        }
        if tables.duration_ns > 0 {
            run.run_metric(&WALL, tables.duration_ns);
        }
        run.started(tables.started_unix_ns);
        run.end_all_threads(threads);
        run.finish(Origin::Imported)
    }
}
