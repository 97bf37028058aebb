//! Finds where counting may change the flags, since nothing reads them before it has set them anew.
//!
//! By the calling convention they are dead at a return. Assembly may return a result in them, which shows in its callers.

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::flag_effects::{ARITHMETIC, always_set, read_by};
use super::references::CrossReferences;

/// How many instructions are looked at, on all paths together.
const BUDGET: u32 = 200;

pub struct Flags<'a> {
    xrefs: &'a CrossReferences<'a>,
    /// The ranges at whose returns they are live.
    returned_by: FxHashSet<usize>,
    pub are_always_returned: bool,
    /// The starts of the ranges that are seen to need them, unlike any function that keeps to the convention.
    expected_at: FxHashSet<u64>,
}

impl<'a> Flags<'a> {
    pub fn of(xrefs: &'a CrossReferences<'a>) -> Flags<'a> {
        let callees = xrefs.returning_flags.iter().filter_map(|&callee| xrefs.index_at(callee?));
        let returned_by = xrefs.reached_from(callees.filter(|&index| xrefs.facts[index].returns).collect());
        let are_always_returned = xrefs.returning_flags.contains(&None);
        let mut flags = Flags { xrefs, returned_by, are_always_returned, expected_at: FxHashSet::default() };
        let starts = xrefs.patchable.ranges.par_iter().filter(|it| it.is_known_code).map(|it| it.range.start);
        flags.expected_at =
            starts.filter(|&start| flags.search(start, ARITHMETIC, false, false) == Some(true)).collect();
        flags
    }

    pub fn are_expected_at(&self, entry: u64) -> bool {
        self.expected_at.contains(&entry)
    }

    /// Whether they may be read once the code at `address` has returned.
    pub fn are_returned(&self, address: u64) -> bool {
        let is_listed =
            || self.xrefs.index_at(address).is_some_and(|index| self.returned_by.contains(&index));
        self.are_always_returned || (!self.returned_by.is_empty() && is_listed())
    }

    /// Whether any of `wanted` may be read from `start` on. `by_cases` says that of indirect jumps.
    pub fn are_live(&self, start: u64, wanted: u32, by_cases: bool) -> bool {
        self.search(start, wanted, by_cases, self.are_always_returned).unwrap_or(true)
    }

    /// `None` if it takes too long to tell.
    fn search(&self, start: u64, wanted: u32, by_cases: bool, by_returns: bool) -> Option<bool> {
        let (mut budget, mut paths, mut done) = (BUDGET, vec![(start, wanted)], 0);
        let mut instruction = Instruction::new();
        while let Some(&(address, mut unset)) = paths.get(done) {
            done += 1;
            let mut decoder = super::references::decoder(self.xrefs.patchable, address..u64::MAX);
            while unset != 0 {
                budget = budget.checked_sub(1)?;
                decoder.decode_out(&mut instruction);
                let (flow, is_direct) =
                    (instruction.flow_control(), instruction.op0_kind() == OpKind::NearBranch64);
                let is_returning =
                    || self.xrefs.index_at(instruction.ip()).is_some_and(|it| self.returned_by.contains(&it));
                let is_read = match flow {
                    FlowControl::Return => by_returns || (!self.returned_by.is_empty() && is_returning()),
                    FlowControl::IndirectBranch => by_cases && !instruction.is_ip_rel_memory_operand(),
                    _ => read_by(&instruction) & unset != 0,
                };
                if is_read {
                    return Some(true);
                }
                unset &= !always_set(&instruction);
                let path = (instruction.near_branch64(), unset);
                if is_direct && !paths.contains(&path) {
                    paths.push(path);
                }
                let goes_on = matches!(
                    flow,
                    FlowControl::Next | FlowControl::ConditionalBranch | FlowControl::Interrupt
                );
                if !goes_on && instruction.mnemonic() != Mnemonic::Syscall {
                    break;
                }
            }
        }
        Some(false)
    }
}
