//! Adds accesses to memory to a run.

use tallyprof_stats::Merge;

use super::run::RunBuilder;
use super::thread::{Frame, ThreadCosts};
use crate::ids::FunctionId;
use crate::memory::{ContendedLine, Contention, ObjectName, ObjectUse, Region, RegionHeat};
use crate::metric::metrics::{EXECUTED_INSTRUCTIONS, FETCHES, INSTRUCTIONS, READS, SIMULATED, WRITES};

impl RunBuilder {
    /// Adds the fetches, reads and writes of functions, from a simulator that follows all the modules named so far.
    pub fn executions(&mut self, counts: impl IntoIterator<Item = (FunctionId, [u64; 3])>) {
        let (metrics, mut threads) = ([&FETCHES, &READS, &WRITES], ThreadCosts::default());
        SIMULATED.iter().for_each(|metric| self.declare(metric));
        for metric in metrics {
            self.module_paths.clone().into_keys().for_each(|module| self.measured_in(metric, module, true));
        }
        for (function, counts) in counts {
            for (metric, count) in metrics.into_iter().zip(counts) {
                self.count(&mut threads, metric, function, count);
                if self.profile.names.deciding_module(function).is_none() {
                    self.measured_for(metric, function, true);
                }
            }
        }
        self.end_all_threads(threads);
    }

    /// Adds the frames, the address and the count of each instruction that such a simulator executed.
    pub fn executed_instructions(&mut self, instructions: &[(Box<[Frame]>, u64, u64)]) {
        let mut threads = ThreadCosts::default();
        self.module_paths
            .clone()
            .into_keys()
            .for_each(|module| self.measured_in(&INSTRUCTIONS, module, true));
        for (frames, address, count) in instructions {
            self.count_instructions(&mut threads, (&INSTRUCTIONS, None), frames, &[*address], *count);
            for frame in frames {
                if self.profile.names.deciding_module(frame.function).is_none() {
                    self.measured_for(&INSTRUCTIONS, frame.function, true);
                }
            }
        }
        self.run_metric(
            &EXECUTED_INSTRUCTIONS,
            instructions.iter().map(|it| it.2).fold(0, u64::saturating_add),
        );
        self.end_all_threads(threads);
    }

    /// Says that accesses were counted, so that an object without any had none.
    pub fn memory_counted(&mut self) {
        self.totals.objects.get_or_insert_default();
    }

    /// Adds accesses to a region.
    pub fn region(&mut self, region: Region, heat: &RegionHeat) {
        self.memory_counted();
        self.profile.memory.regions.entry(region).or_default().merge(heat);
    }

    /// Adds the use of an object.
    pub fn object(&mut self, name: ObjectName, used: &ObjectUse) {
        self.totals.objects.get_or_insert_default().add(&name, used);
        self.profile.memory.objects.entry(name).or_default().merge(used);
    }

    /// Adds a cache line that threads took from each other.
    pub fn contention(&mut self, line: ContendedLine, contention: &Contention) {
        self.memory_counted();
        self.profile.memory.lines.entry(line).or_default().merge(contention);
    }
}
