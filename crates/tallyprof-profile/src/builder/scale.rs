//! Changes the unit of the samples so far.

use tallyprof_stats::Counter;

use super::{RunBuilder, ThreadTally};

impl RunBuilder {
    /// Multiplies all sampled time, for a file that shows its unit only midway. `threads` must hold all
    /// samples so far, and none may be in a phase.
    pub fn scale_samples(&mut self, threads: &mut ThreadTally, factor: u64) {
        for amounts in threads.functions.values_mut() {
            for ns in [&mut amounts.self_ns, &mut amounts.own_ns, &mut amounts.total_ns] {
                *ns = ns.saturating_mul(factor);
            }
        }
        let paths = &mut self.profile.paths;
        let arcs = paths.arcs.values_mut().flat_map(|arc| [&mut arc.total_ns, &mut arc.direct_ns]);
        let lines = paths.lines.values_mut().flat_map(|line| [&mut line.self_ns, &mut line.total_ns]);
        for ns in paths.stacks.values_mut().chain(arcs).chain(lines) {
            let before = u64::try_from(std::mem::take::<Counter>(ns).get()).unwrap_or(u64::MAX);
            ns.add(before.saturating_mul(factor));
        }
    }
}
