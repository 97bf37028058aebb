//! What happens when a function is entered, before its own code.

use rustc_hash::FxHashSet;
use tallyprof_runtime::layout::HOOK_PATCH;
use tallyprof_runtime::plan_layout::Hook;

use super::arc_counter::{self, ReturnAddress};
use super::liveness::RegisterSet;
use super::references::CrossReferences;
use super::relocate::{call_hook, jump};
use super::{counters, exclusions};
use crate::counters::Counted;
use crate::writer::{Label, PlanWriter, Target};

pub struct EntryWriter<'a> {
    pub xrefs: &'a CrossReferences<'a>,
    /// For each range, the registers that are known to be dead at its start.
    pub dead: Vec<RegisterSet>,
    /// The entries of the functions of `--within`, if it is given.
    pub within: Option<&'a FxHashSet<u64>>,
}

impl EntryWriter<'_> {
    pub fn opens_total(&self, index: usize) -> bool {
        self.within.is_some_and(|within| within.contains(&self.xrefs.patchable.ranges[index].range.start))
    }

    /// Counts the call of a range, from `label` on. The function's code is to be written next.
    pub fn write(&self, out: &mut PlanWriter, index: usize, label: Label) {
        let entry = self.xrefs.patchable.ranges[index].range.start;
        let [mut counter, code] = [label, out.new_labels(1)];
        if self.within.is_some() {
            counter = out.bind(label).new_labels(1);
            match self.opens_total(index) {
                true => {
                    let total = out.new_counter(Counted::Total(entry));
                    call_hook(out, entry, Hook::Within, Some(total));
                }
                false => counters::check_stack(out, entry),
            }
            counters::skip_if_outside(out, entry, code);
            jump(out, Target::Label(counter));
        }
        let return_address = match exclusions::may_have_live_red_zone(self.xrefs, index) {
            true => ReturnAddress::OnTopOfRedZone,
            false => ReturnAddress::OnTop,
        };
        let callee = out.new_callee(entry, HOOK_PATCH);
        arc_counter::write(out, (counter, entry), callee, return_address, self.dead[index]);
        out.bind(code);
    }
}
