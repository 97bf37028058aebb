//! Writes the trampolines of the functions that stay in the module but for their start.
//!
//! A direct call gets a counter of its own, followed by a copy of its callee's prologue. Only other calls are hashed.

use std::collections::BTreeMap;

use tallyprof_runtime::allocator_layout::Signature;
use tallyprof_runtime::layout::HOOK_PATCH;

use super::entries::{PatchedEntries, PatchedEntry};
use super::entry::EntryWriter;
use super::hook_calls::HookCall;
use super::jumps::{self, JUMP_BYTES, SHORT_JUMP_BYTES};
use super::prologue::Prologue;
use super::{counters, relocate};
use crate::counters::Counted;
use crate::writer::{Label, PlanWriter, Target};

/// A longer prologue is not copied for each call of it.
const MOST_BYTES_TO_REPEAT: u64 = 32;

pub struct StartWriter<'a> {
    pub entries: &'a EntryWriter<'a>,
    pub patched: &'a PatchedEntries,
    /// Whether direct calls get counters.
    pub has_sites: bool,
    pub may_change: bool,
    pub allocators: &'a BTreeMap<u64, Signature>,
    /// Else only those of allocators are moved.
    pub counts_entries: bool,
}

impl StartWriter<'_> {
    pub fn write<'h>(&self, out: &mut PlanWriter, hook_calls: impl Iterator<Item = &'h HookCall>) {
        let xrefs = self.entries.xrefs;
        for call in hook_calls {
            call.replace(out);
            let prologue =
                Prologue::before_hook(xrefs, call.entry, call.address).filter(|_| !self.may_change);
            if let Some((prologue, index)) = prologue.zip(xrefs.index_at(call.entry)) {
                self.count_at_sites(out, (index, call.hook), None, |out| {
                    relocate::write_prologue(out, xrefs.patchable, &prologue, call.end());
                });
            }
        }
        self.patched.chosen.iter().for_each(|(&index, entry)| self.move_entry(out, index, entry));
    }

    fn move_entry(
        &self,
        out: &mut PlanWriter,
        index: usize,
        PatchedEntry { prologue, springboard }: &PatchedEntry,
    ) {
        let (xrefs, code, label) = (self.entries.xrefs, self.entries.xrefs.patchable, out.new_labels(1));
        match self.counts_entries {
            true => self.entries.write(out, index, label),
            false => drop(out.bind(label)),
        }
        let allocator = self.allocators.get(&prologue.entry);
        allocator
            .into_iter()
            .for_each(|&signature| relocate::track_allocation(out, prologue.entry, signature));
        let copies = relocate::write_prologue(out, code, prologue, prologue.end());
        let copy_of =
            |address| copies.nth(prologue.index_of(address).expect("it is one of its instructions"));
        jumps::lead(
            out,
            code,
            prologue.entry,
            springboard.map_or((JUMP_BYTES, 0), |it| (SHORT_JUMP_BYTES, it)),
            label,
        );
        prologue.side_entries.iter().for_each(|&at| jumps::lead(out, code, at, (JUMP_BYTES, 0), copy_of(at)));
        prologue
            .redirected
            .iter()
            .for_each(|it| jumps::redirect(out, code, it.next_ip(), copy_of(it.near_branch64())));
        if allocator.is_some() || (self.may_change && springboard.is_some()) {
            return;
        }
        self.count_at_sites(out, (index, HOOK_PATCH), self.may_change.then_some(label), |out| {
            match prologue.end() - prologue.entry <= MOST_BYTES_TO_REPEAT {
                true => drop(relocate::write_prologue(out, code, prologue, prologue.end())),
                false => relocate::jump(out, Target::Label(copies)),
            }
        });
        // A tail call is one from wherever it returns to.
        let tail_calls = self.patched.direct_calls(xrefs, prologue.entry).filter(|it| !it.is_call_near());
        for jump in tail_calls.take_while(|_| self.has_sites && !self.may_change) {
            jumps::redirect(out, code, jump.next_ip(), label);
        }
    }

    /// Of the direct calls of a range. `go_on` writes what follows the counter.
    fn count_at_sites(
        &self,
        out: &mut PlanWriter,
        (index, hook): (usize, u64),
        expected: Option<Label>,
        go_on: impl Fn(&mut PlanWriter),
    ) {
        let (xrefs, dead) = (self.entries.xrefs, self.entries.dead[index]);
        let callee = xrefs.patchable.ranges[index].range.start;
        for call in self
            .patched
            .direct_calls(xrefs, callee)
            .take_while(|_| self.has_sites)
            .filter(|it| it.is_call_near())
        {
            let place =
                out.new_counter(Counted::Call { returns_to: call.next_ip(), callee, hook: hook as u8 });
            let label = counters::count_call(out, callee, place, dead, expected);
            go_on(out);
            jumps::redirect(out, xrefs.patchable, call.next_ip(), label);
        }
    }
}
