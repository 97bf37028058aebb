//! Names the stacks of the heap, and adds up a period's figures.

use std::sync::Arc;

use tallyprof_profile::metrics::{
    ALLOCATED, ALLOCATIONS, HEAP, HEAP_OF_RUNS, LEAKED, LEAKED_BLOCKS, MAPPED, PEAK, STILL_MAPPED, TEMPORARY,
};
use tallyprof_profile::{Fact, Frame, Metric, Placeholder, RunBuilder, Site, ThreadCosts};

use super::site::Sites;
use crate::event::heap::{Allocated, HeapStack, Held};
use tallyprof_rewrite::Plan;

use crate::modules::code::{Code, CodeRole};
use crate::modules::files::ModuleFile;
use crate::samples::frames::{Charged, name_frames};
use crate::samples::unwind::StackLevel;

#[derive(Default)]
pub struct HeapCosts {
    sites: Sites,
    /// In the order of [`HEAP_OF_RUNS`].
    totals: [u64; 4],
    pub began_ns: u64,
    /// Whether any process has told of its heap.
    pub is_tracked: bool,
    /// For this period and all that follow.
    pub is_lost: bool,
    warning: Option<String>,
}

struct Named {
    frames: Vec<Frame>,
    site: Site,
    is_kept: bool,
}

impl Named {
    fn add(&self, metric: &Metric, amount: u64, costs: &mut ThreadCosts, run: &mut RunBuilder) {
        run.sample(costs, metric, &self.frames, amount);
        run.put_down_to(costs, (metric, None), &self.site, amount);
    }
}

impl HeapCosts {
    /// `None` if the profiler made the allocation.
    fn name(
        &mut self,
        mut stack: &HeapStack,
        is_live: bool,
        code: &mut Code,
        run: &mut RunBuilder,
    ) -> Option<Named> {
        let (mut levels, mut frames) = (Vec::new(), Vec::new());
        while let HeapStack::Call { at, caller } = stack {
            levels.push(at.map_or(StackLevel::Nowhere, StackLevel::Module));
            stack = caller;
        }
        let found = self.sites.find(&levels, is_live, code);
        let levels = (&levels[found.wrappers..], !matches!(stack, HeapStack::Truncated));
        (name_frames(levels, &mut frames, code, run) != Charged::Profiler || levels.0.is_empty())
            .then_some(())?;
        if matches!(stack, HeapStack::Pruned) {
            frames.insert(0, run.placeholder(Placeholder::Pruned).into());
        }
        let site = found.site.and_then(|(at, position)| match code.role(at, run) {
            CodeRole::Program(frames) => frames.get(position).copied(),
            _ => None,
        });
        let Frame { function, file, line, .. } = site.or(frames.last().copied())?;
        let site =
            Site { function, file, line, reason: String::new(), object: String::new(), is_idle: false };
        Some(Named { frames, site, is_kept: found.is_kept })
    }

    pub fn add_allocated(
        &mut self,
        all: Vec<Allocated>,
        thread: &mut ThreadCosts,
        code: &mut Code,
        run: &mut RunBuilder,
    ) {
        for Allocated { stack, by_size, bytes, temporary } in all {
            let Some(named) = self.name(&stack, false, code, run) else { continue };
            let count = by_size.iter().map(|&(_, count)| count).sum();
            for (metric, amount) in [(&ALLOCATIONS, count), (&ALLOCATED, bytes), (&TEMPORARY, temporary)] {
                named.add(metric, amount, thread, run);
            }
            by_size.into_iter().for_each(|sizes| run.count_by_size(thread, &ALLOCATIONS, &named.site, sizes));
            (self.totals[0], self.totals[1]) = (self.totals[0] + count, self.totals[1].saturating_add(bytes));
        }
    }

    pub fn add_held(
        &mut self,
        all: Vec<(Arc<HeapStack>, Held)>,
        process: &str,
        code: &mut Code,
        run: &mut RunBuilder,
    ) {
        let (mut costs, mut peak_bytes) = (ThreadCosts::default(), 0_u64);
        for (stack, held) in all {
            let Some(named) = self.name(
                &stack,
                held.live_blocks + held.mapped_bytes + held.still_mapped_bytes > 0,
                code,
                run,
            ) else {
                continue;
            };
            named.add(&PEAK, held.peak_bytes, &mut costs, run);
            peak_bytes = peak_bytes.saturating_add(held.peak_bytes);
            if !named.is_kept {
                named.add(&LEAKED, held.live_bytes, &mut costs, run);
                named.add(&LEAKED_BLOCKS, held.live_blocks, &mut costs, run);
                self.totals[3] = self.totals[3].saturating_add(held.live_bytes);
                named.add(&MAPPED, held.mapped_bytes, &mut costs, run);
                named.add(&STILL_MAPPED, held.still_mapped_bytes, &mut costs, run);
            }
        }
        self.totals[2] = self.totals[2].max(peak_bytes);
        run.end_process(costs, process);
    }

    pub fn note_size(&mut self, now_ns: u64, bytes: u64, run: &mut RunBuilder) {
        self.is_tracked = true;
        run.heap_size(now_ns.saturating_sub(self.began_ns), bytes);
    }

    /// A process has loaded a module, and has or has not carried out its plan.
    pub fn note_module(&mut self, file: &ModuleFile, is_patched: bool) {
        let is_lost = |plan: &&Plan| plan.holds_an_allocator && !(is_patched && plan.reaches_allocator);
        if let Some(plan) = file.plan.get().filter(is_lost) {
            self.is_lost = true;
            self.warning = (!plan.hides_allocator).then(|| format!(
                "the allocator in {} could not be patched, so the heap is left out; link it as a shared library, \
                 or record with the C library's",
                file.path.display()
            ));
        }
    }

    pub fn reset(&mut self) {
        self.totals = [0; 4];
    }

    pub fn end_period(&mut self, run: &mut RunBuilder) {
        let (totals, is_measured) = (std::mem::take(&mut self.totals), self.is_tracked && !self.is_lost);
        self.warning.iter().for_each(|text| run.fact(Fact::Warning, text));
        HEAP.iter().for_each(|metric| if is_measured { run.measured(metric) } else { run.discard(metric) });
        HEAP_OF_RUNS
            .iter()
            .zip(totals)
            .filter(|_| is_measured)
            .for_each(|(metric, total)| run.run_metric(metric, total));
    }
}
