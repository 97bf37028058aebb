//! From the accesses of any trace to its profile.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use tallyprof_profile::metrics::{FETCHES, READS, WRITES};
use tallyprof_profile::{Direction, Fact, Origin, Profile, Region, RegionHeat, RunBuilder, Statistic};
use tallyprof_stats::Merge;
use tallyprof_symbolize::AccessesSeen;

use super::access_cache::{AccessCache, AccessSink, Executions};
use super::loaded_program::LoadedProgram;
use crate::error::Fault;
use crate::format::Context;

const REGION: &str = "[trace]";

/// What a reader has to say of its file, beside the counts.
#[derive(Default)]
pub(crate) struct TraceNotes {
    pub warnings: Vec<String>,
    pub statistics: Vec<(Statistic, u64)>,
}

impl TraceNotes {
    pub fn add_to(&self, run: &mut RunBuilder, path: &Path) {
        self.warnings.iter().for_each(|text| run.fact(Fact::Warning, &format!("{}: {text}", path.display())));
        self.statistics.iter().for_each(|&(statistic, value)| run.account(statistic, value));
    }
}

pub(super) struct TraceCounts<'a> {
    heat: RegionHeat,
    singles: SingleAccesses,
    /// Where the program may have been loaded, the likeliest first. Empty without `--exe`.
    candidates: Vec<LoadedProgram<'a>>,
}

impl AccessSink for TraceCounts<'_> {
    fn instruction(&mut self, address: u64, executions: Executions) {
        self.heat.at(address).add_fetches(executions.fetches);
        self.candidates.iter_mut().for_each(|candidate| candidate.instruction(address, executions));
    }

    fn data(&mut self, address: u64, direction: Direction, width: u32, count: u64) {
        match count {
            1 => self.singles.add((address, direction, width)),
            _ => self.heat.at(address).add(direction, width.into(), count),
        }
        self.candidates.iter_mut().for_each(|candidate| candidate.data(address, direction, width, count));
    }
}

/// `usual_addresses` are those at which the tracer loads a position-independent program.
pub(super) fn start<'a>(
    context: &'a Context<'_>,
    usual_addresses: &[u64],
) -> Result<AccessCache<TraceCounts<'a>>, Fault> {
    let candidates = match context.program()? {
        Some(program) => LoadedProgram::candidates(program, context.options.load_address, usual_addresses),
        None => Vec::new(),
    };
    let (heat, singles) = Default::default();
    Ok(AccessCache::new(TraceCounts { heat, singles, candidates }))
}

pub(super) fn finish(
    cache: AccessCache<TraceCounts<'_>>,
    seen: AccessesSeen,
    mut notes: TraceNotes,
    path: &Path,
) -> Profile {
    let (TraceCounts { heat: repeated, singles, mut candidates }, before_any_fetch) = cache.finish();
    let mut heat = singles.finish();
    heat.merge(&repeated);
    let (mut run, all) = (RunBuilder::default(), heat.total());
    let mut region = Region::named(REGION);
    // Many traces are of data alone, and a program that ran has fetched.
    (region.has_fetches, region.has_widths) = (all.fetches() > 0, seen == AccessesSeen::Everything);
    if region.has_fetches {
        run.run_metric(&FETCHES, all.fetches());
    }
    run.run_metric(&READS, all.count(Direction::Read));
    run.run_metric(&WRITES, all.count(Direction::Write));
    run.region(region, &heat);
    if !candidates.is_empty() {
        let chosen = candidates.iter().position(LoadedProgram::was_entered).unwrap_or(0);
        notes.warnings.extend(candidates.swap_remove(chosen).finish(before_any_fetch, seen, &mut run));
    }
    notes.add_to(&mut run, path);
    run.finish(Origin::Imported)
}

const BATCH: usize = 1 << 18;

/// With its width.
type Access = (u64, Direction, u32);

#[derive(Default)]
struct Adder {
    heat: RegionHeat,
    batch: Vec<Access>,
}

/// The adder, with its batch added.
fn caught_up(adder: &Mutex<Adder>) -> MutexGuard<'_, Adder> {
    let mut guard = adder.lock().expect("adding does not panic");
    let Adder { heat, batch } = &mut *guard;
    let bits = heat.bits();
    batch.sort_unstable_by_key(|&(address, ..)| address.unbounded_shr(bits));
    batch.drain(..).for_each(|(address, direction, width)| heat.at(address).add(direction, width.into(), 1));
    guard
}

/// Adds the accesses that were not repeated to their buckets, on another thread and in order of address,
/// in which they miss the CPU's caches far less often.
#[derive(Default)]
struct SingleAccesses {
    pending: Vec<Access>,
    adder: Arc<Mutex<Adder>>,
    /// Without a thread, a batch is added when the next is handed over.
    worker: Option<JoinHandle<()>>,
}

impl SingleAccesses {
    fn add(&mut self, access: Access) {
        self.pending.push(access);
        if self.pending.len() >= BATCH {
            self.hand_over();
            let adder = Arc::clone(&self.adder);
            self.worker = thread::Builder::new().spawn(move || drop(caught_up(&adder))).ok();
        }
    }

    fn hand_over(&mut self) {
        // A panic there would show in the lock.
        let _ = self.worker.take().map(JoinHandle::join);
        std::mem::swap(&mut caught_up(&self.adder).batch, &mut self.pending);
    }

    fn finish(mut self) -> RegionHeat {
        self.hand_over();
        std::mem::take(&mut caught_up(&self.adder).heat)
    }
}
