//! From the accesses of any trace to its profile.

use std::path::Path;

use tallyprof_profile::{Direction, Fact, Origin, Profile, Region, RegionHeat, RunBuilder, Statistic, Work};
use tallyprof_stats::Merge;
use tallyprof_symbolize::AccessesSeen;

use super::naming::Placement;
use super::singles::Singles;
use super::tally::{Executions, Sink, Tally};
use crate::context::Context;
use crate::error::Fault;

const REGION: &str = "[trace]";

/// What a reader has to say of its file, beside the counts.
#[derive(Default)]
pub(super) struct Notes {
    pub warnings: Vec<String>,
    pub statistics: Vec<(Statistic, u64)>,
}

impl Notes {
    pub fn add_to(&self, run: &mut RunBuilder, path: &Path) {
        self.warnings.iter().for_each(|text| run.fact(Fact::Warning, &format!("{}: {text}", path.display())));
        self.statistics.iter().for_each(|&(statistic, value)| run.account(statistic, value));
    }
}

pub(super) struct Counts<'a> {
    heat: RegionHeat,
    singles: Singles,
    /// Where the program may have been loaded, the likeliest first. Empty without `--exe`.
    placements: Vec<Placement<'a>>,
}

impl Sink for Counts<'_> {
    fn instruction(&mut self, address: u64, executions: Executions) {
        self.heat.at(address).add_fetches(executions.fetches);
        self.placements.iter_mut().for_each(|placement| placement.instruction(address, executions));
    }

    fn data(&mut self, address: u64, direction: Direction, width: u32, count: u64) {
        match count {
            1 => self.singles.add((address, direction, width)),
            _ => self.heat.at(address).add(direction, width.into(), count),
        }
        self.placements.iter_mut().for_each(|placement| placement.data(address, direction, width, count));
    }
}

/// `usual_addresses` are those at which the tracer loads a position-independent program.
pub(super) fn start<'a>(
    context: &'a Context<'_>,
    usual_addresses: &[u64],
) -> Result<Tally<Counts<'a>>, Fault> {
    let placements = match context.program()? {
        Some(program) => Placement::candidates(program, context.options.load_address, usual_addresses),
        None => Vec::new(),
    };
    Ok(Tally::new(Counts { heat: RegionHeat::default(), singles: Singles::default(), placements }))
}

pub(super) fn finish(tally: Tally<Counts<'_>>, seen: AccessesSeen, mut notes: Notes, path: &Path) -> Profile {
    let (Counts { heat: repeated, singles, mut placements }, before_any_fetch) = tally.finish();
    let mut heat = singles.finish();
    heat.merge(&repeated);
    let (mut run, all) = (RunBuilder::default(), heat.total());
    let mut region = Region::named(REGION);
    // Many traces are of data alone, and a program that ran has fetched.
    (region.has_fetches, region.has_widths) = (all.fetches() > 0, seen == AccessesSeen::Everything);
    if region.has_fetches {
        run.metric(Work::Fetches.name(), all.fetches());
    }
    run.metric(Work::Reads.name(), all.count(Direction::Read));
    run.metric(Work::Writes.name(), all.count(Direction::Write));
    run.region(region, &heat);
    if !placements.is_empty() {
        let chosen = placements.iter().position(Placement::was_entered).unwrap_or(0);
        notes.warnings.extend(placements.swap_remove(chosen).finish(before_any_fetch, seen, &mut run));
    }
    notes.add_to(&mut run, path);
    run.finish(Origin::Imported)
}
