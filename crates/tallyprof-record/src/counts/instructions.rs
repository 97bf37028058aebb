//! From the counts of basic blocks to instructions, reads and writes by function, line and address.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::metrics::{
    ACCESSES, EXECUTED_INSTRUCTIONS, INSTRUCTIONS, READS, TOTAL_INSTRUCTIONS, WRITES,
};
use tallyprof_profile::{Frame, FunctionId, Metric, RunBuilder, ThreadCosts};
use tallyprof_rewrite::instruction_starts;

use super::patching::PatchSelection;
use crate::modules::code::Code;
use crate::modules::space::ModuleAddress;
use crate::thread_costs::Phases;

/// Unbroken code of one function that has run.
struct Listing {
    instructions: Vec<u64>,
    /// Where each piece of one line starts, with its physical function and those inlined there.
    lines: Vec<(u64, Box<[Frame]>)>,
}

/// What has run in one module.
#[derive(Default)]
struct Executed {
    /// By their starts.
    listings: FxHashMap<u64, Listing>,
    /// Instructions, reads and writes.
    totals: [u64; 3],
}

fn metrics(has_accesses: bool) -> impl Iterator<Item = &'static Metric> {
    [&*INSTRUCTIONS].into_iter().chain(ACCESSES.iter().map(|it| &**it).filter(move |_| has_accesses))
}

#[derive(Default)]
pub struct Instructions {
    /// By the index of their files.
    modules: FxHashMap<usize, Executed>,
}

fn count(
    metric: &Metric,
    (frames, addresses): (&[Frame], &[u64]),
    (each, phases): (u64, &Phases),
    thread: &mut ThreadCosts,
    run: &mut RunBuilder,
) {
    for phase in phases.iter().map(|phase| Some(&**phase)).chain([None]) {
        run.count_instructions(thread, (metric, phase), frames, addresses, each);
    }
}

impl Listing {
    /// Gives each of its lines a 0, which those that never run keep.
    fn read(
        at: ModuleAddress,
        range: &Range<u64>,
        code: &mut Code,
        thread: &mut ThreadCosts,
        run: &mut RunBuilder,
    ) -> Option<Listing> {
        let lines = code.lines(at.file, range, run)?;
        for metric in metrics(code.file(at)?.plan.get()?.counts_accesses) {
            lines
                .iter()
                .for_each(|(_, frames)| run.count_instructions(thread, (metric, None), frames, &[], 0));
        }
        let bytes = code.file(at)?.binary().ok()?.bytes_at(range.start, range.end - range.start)?;
        Some(Listing { instructions: instruction_starts(&bytes, range.start).collect(), lines })
    }

    /// The instructions of a block, line by line.
    fn of_block(&self, block: &Range<u64>) -> impl Iterator<Item = (&[Frame], &[u64])> {
        let index_of = |address| self.instructions.partition_point(|&start| start < address);
        let mut rest = &self.instructions[index_of(block.start)..index_of(block.end)];
        std::iter::from_fn(move || {
            let line =
                self.lines.partition_point(|&(start, _)| Some(&start) <= rest.first()).checked_sub(1)?;
            let end = self.lines.get(line + 1).map_or(u64::MAX, |&(next, _)| next);
            Some((&*self.lines[line].1, rest.split_off(..rest.partition_point(|&start| start < end))?))
        })
    }
}

impl Instructions {
    /// The listing around an address, and its module's totals.
    fn listing(
        &mut self,
        at: ModuleAddress,
        code: &mut Code,
        thread: &mut ThreadCosts,
        run: &mut RunBuilder,
    ) -> Option<(&Listing, &mut [u64; 3])> {
        let (module, range) = (
            self.modules.entry(at.file).or_default(),
            code.file(at)?.plan.get()?.moved_around(at.address)?.clone(),
        );
        let listing = match module.listings.entry(range.start) {
            Entry::Vacant(entry) => entry.insert(Listing::read(at, &range, code, thread, run)?),
            Entry::Occupied(entry) => entry.into_mut(),
        };
        Some((listing, &mut module.totals))
    }

    pub fn add_block(
        &mut self,
        (file, block): (usize, &Range<u64>),
        (runs, phases): (u64, &Phases),
        code: &mut Code,
        thread: &mut ThreadCosts,
        run: &mut RunBuilder,
    ) -> Option<()> {
        let at = ModuleAddress { file, address: block.start };
        let (listing, totals) = self.listing(at, code, thread, run)?;
        let mut accesses = code.file(at)?.plan.get()?.accesses_in(block);
        for (frames, addresses) in listing.of_block(block) {
            totals[0] = totals[0].saturating_add(runs.saturating_mul(addresses.len() as u64));
            count(&INSTRUCTIONS, (frames, addresses), (runs, phases), thread, run);
            for access in accesses
                .split_off(..accesses.partition_point(|it| Some(&it.instruction) <= addresses.last()))?
            {
                let way = usize::from(access.is_write);
                totals[1 + way] = totals[1 + way].saturating_add(runs);
                count(&ACCESSES[way], (frames, &[access.instruction]), (runs, phases), thread, run);
            }
        }
        Some(())
    }

    /// Of an instruction that has a counter for them.
    pub fn add_accesses(
        &mut self,
        (at, is_write): (ModuleAddress, bool),
        amount: (u64, &Phases),
        code: &mut Code,
        thread: &mut ThreadCosts,
        run: &mut RunBuilder,
    ) -> Option<()> {
        let ((listing, totals), way) = (self.listing(at, code, thread, run)?, usize::from(is_write));
        totals[1 + way] = totals[1 + way].saturating_add(amount.0);
        count(&ACCESSES[way], listing.of_block(&(at.address..at.address + 1)).next()?, amount, thread, run);
        Some(())
    }

    pub fn add_total(
        function: FunctionId,
        (total, phases): (u64, &Phases),
        thread: &mut ThreadCosts,
        run: &mut RunBuilder,
    ) {
        run.count(thread, &TOTAL_INSTRUCTIONS, function, total);
        phases
            .iter()
            .for_each(|phase| run.count_in_phase(thread, phase, &TOTAL_INSTRUCTIONS, function, total));
    }

    /// Says which functions were counted. With `--within`, none was unless some function could open a total.
    pub fn finish(self, code: &mut Code, selection: &PatchSelection, run: &mut RunBuilder) {
        let metrics = Vec::from_iter(metrics(selection.counts_accesses));
        metrics.iter().for_each(|metric| run.declare(metric));
        let (mut totals, mut counted) = (None::<[u64; 3]>, code.counting_blocks());
        if !selection.within.is_empty()
            && counted.iter().all(|(file, _)| file.plan.get().is_none_or(|plan| plan.within.is_empty()))
        {
            counted.clear();
        }
        for (file, is_partial) in counted {
            let executed = self.modules.get(&file.index);
            let frames = executed
                .into_iter()
                .flat_map(|it| it.listings.values())
                .flat_map(|it| &it.lines)
                .flat_map(|it| &it.1);
            let ran: FxHashSet<_> = frames.map(|frame| frame.function).collect();
            metrics
                .iter()
                .for_each(|metric| code.say_which_functions_count(metric, file.index, &ran, is_partial, run));
            let (sums, more) =
                (totals.get_or_insert_default(), executed.map(|it| it.totals).unwrap_or_default());
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
        }
        let of_run = [&EXECUTED_INSTRUCTIONS, &READS, &WRITES].into_iter().take(metrics.len());
        of_run.zip(totals.into_iter().flatten()).for_each(|(metric, total)| run.run_metric(metric, total));
    }
}
