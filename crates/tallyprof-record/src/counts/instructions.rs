//! From the counts of basic blocks to instructions by function, line and address.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::metrics::{EXECUTED_INSTRUCTIONS, INSTRUCTIONS, TOTAL_INSTRUCTIONS};
use tallyprof_profile::{Frame, FunctionId, RunBuilder, ThreadCosts};
use tallyprof_rewrite::instruction_starts;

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
    instructions: u64,
}

#[derive(Default)]
pub struct Instructions {
    /// By the index of their files.
    modules: FxHashMap<usize, Executed>,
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
        for (_, frames) in &lines {
            run.count_instructions(thread, (&INSTRUCTIONS, None), frames, &[], 0);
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
    pub fn add_block(
        &mut self,
        (file, block): (usize, &Range<u64>),
        (runs, phases): (u64, &Phases),
        code: &mut Code,
        thread: &mut ThreadCosts,
        run: &mut RunBuilder,
    ) -> Option<()> {
        let at = ModuleAddress { file, address: block.start };
        let (module, range) = (
            self.modules.entry(file).or_default(),
            code.file(at)?.plan.get()?.moved_around(block.start)?.clone(),
        );
        if let Entry::Vacant(entry) = module.listings.entry(range.start) {
            entry.insert(Listing::read(at, &range, code, thread, run)?);
        }
        for (frames, addresses) in module.listings[&range.start].of_block(block) {
            module.instructions =
                module.instructions.saturating_add(runs.saturating_mul(addresses.len() as u64));
            for phase in phases.iter().map(|phase| Some(&**phase)).chain([None]) {
                run.count_instructions(thread, (&INSTRUCTIONS, phase), frames, addresses, runs);
            }
        }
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

    /// Says which functions were counted. With `is_within`, none was unless some function could open a total.
    pub fn finish(self, code: &mut Code, is_within: bool, run: &mut RunBuilder) {
        run.declare(&INSTRUCTIONS);
        let (mut total, mut counted) = (None::<u64>, code.counting_blocks());
        if is_within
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
            code.say_which_instructions_count(file.index, &ran, is_partial, run);
            total = Some(total.unwrap_or(0).saturating_add(executed.map_or(0, |it| it.instructions)));
        }
        total.into_iter().for_each(|total| run.run_metric(&EXECUTED_INSTRUCTIONS, total));
    }
}
