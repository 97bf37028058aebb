//! From counted pairs of addresses to arcs between functions.

use rustc_hash::FxHashSet;
use tallyprof_profile::metrics::CALLS;
use tallyprof_profile::{FunctionId, Placeholder, RunBuilder, Statistic};

use crate::event::CountedArc;
use crate::layout::FIRST_PATCHED_CALLEE;
use crate::modules::code::Code;
use crate::modules::space::{ModuleAddress, Space};
use crate::thread_costs::RunningCosts;

#[derive(Default)]
pub struct Calls {
    arcs: FxHashSet<(FunctionId, FunctionId)>,
    from_unknown: u64,
    to_unknown: u64,
    /// By hook.
    at_sites: [u64; 3],
}

impl Calls {
    pub fn add(
        &mut self,
        arcs: &[CountedArc],
        space: &Space,
        code: &mut Code,
        thread: &mut RunningCosts,
        run: &mut RunBuilder,
    ) {
        for arc in arcs {
            // A call can be a function's last instruction, and then returns to the next function.
            let mut before = |address: u64| {
                // A function that calls nothing may return to a copy.
                let address = address.wrapping_sub(1);
                let address = space.trampolines.origin(address).map_or(address, |origin| origin.address);
                space.modules.find(address).and_then(|(file, at)| code.locate(file, at))
            };
            let caller = before(arc.caller);
            let callee = if arc.callee >= FIRST_PATCHED_CALLEE {
                code.patched_callee(arc.callee)
            } else {
                match before(arc.callee) {
                    Some(address) if !code.saw_hook_at(address) => continue,
                    address => address,
                }
            };
            let mut function = |address: Option<ModuleAddress>, unknown_calls: &mut u64| {
                address.and_then(|address| code.function(address, run)).unwrap_or_else(|| {
                    *unknown_calls = unknown_calls.saturating_add(arc.calls);
                    run.placeholder(Placeholder::Unknown)
                })
            };
            let caller = function(caller, &mut self.from_unknown);
            let callee = function(callee, &mut self.to_unknown);
            self.arcs.insert((caller, callee));
            thread.add_calls(caller, callee, arc.calls, run);
        }
    }

    /// Adds the calls of the site that ends at `returns_to`. `hook` counts the callee's other calls.
    pub fn add_direct(
        &mut self,
        (returns_to, callee, hook): (ModuleAddress, u64, u64),
        calls: u64,
        code: &mut Code,
        thread: &mut RunningCosts,
        run: &mut RunBuilder,
    ) {
        let mut function = |address| code.function_or_section(ModuleAddress { address, ..returns_to }, run);
        let Some((caller, callee)) = function(returns_to.address - 1).zip(function(callee)) else { return };
        self.arcs.insert((caller, callee));
        self.at_sites[hook as usize] = self.at_sites[hook as usize].saturating_add(calls);
        thread.add_calls(caller, callee, calls, run);
    }

    /// Returns the functions that were called.
    pub fn finish(&self, run: &mut RunBuilder) -> FxHashSet<FunctionId> {
        if self.to_unknown > 0 {
            let unknown = run.placeholder(Placeholder::Unknown);
            run.measured_for(&CALLS, unknown, true);
        }
        let callees: FxHashSet<FunctionId> = self.arcs.iter().map(|&(_, callee)| callee).collect();
        let by_hook = [Statistic::McountCalls, Statistic::FentryCalls, Statistic::PatchedCalls];
        by_hook.into_iter().zip(self.at_sites).for_each(|(statistic, calls)| run.account(statistic, calls));
        run.account(Statistic::CallsCountedAtSites, self.at_sites.into_iter().fold(0, u64::saturating_add));
        run.account(Statistic::Functions, callees.len() as u64);
        run.account(Statistic::Arcs, self.arcs.len() as u64);
        run.account(Statistic::CallsFromUnknownCode, self.from_unknown);
        run.account(Statistic::CallsToUnknownCode, self.to_unknown);
        callees
    }
}

/// Whether the modules of both ends have been told of.
pub fn is_in_known_code(arc: &CountedArc, space: &Space, code: &mut Code) -> bool {
    let is_mapped = |address: u64| {
        let address = address.wrapping_sub(1);
        space.trampolines.origin(address).is_some() || space.modules.find(address).is_some()
    };
    let is_patched = arc.callee >= FIRST_PATCHED_CALLEE;
    is_mapped(arc.caller)
        && if is_patched { code.patched_callee(arc.callee).is_some() } else { is_mapped(arc.callee) }
}
