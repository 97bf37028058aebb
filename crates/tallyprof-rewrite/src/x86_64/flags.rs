//! Finds where counting may change the flags, since nothing reads them before it has set them anew.
//!
//! By the calling convention they are dead at a return. Assembly may return a result in them, which shows in its callers.

use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register, RflagsBits};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::references::CrossReferences;

/// What `inc` changes.
pub const OF_INCREMENT: u32 =
    RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::PF;
pub const ARITHMETIC: u32 = OF_INCREMENT | RflagsBits::CF;
/// How many instructions are looked at, on all paths together.
const BUDGET: u32 = 200;

/// Those that an instruction sets whatever its operands hold.
pub fn always_set(instruction: &Instruction) -> u32 {
    let set = instruction.rflags_modified() & ARITHMETIC;
    use Mnemonic::{Rcl, Rcr, Rol, Ror, Sal, Sar, Shl, Shld, Shr, Shrd};
    let may_do_nothing = || match instruction.mnemonic() {
        Rcl | Rcr | Rol | Ror | Sal | Sar | Shl | Shr => instruction.op1_register() == Register::CL,
        Shld | Shrd => instruction.op2_register() == Register::CL,
        // The kernel gives them back.
        Mnemonic::Syscall | Mnemonic::Int | Mnemonic::Int3 => true,
        _ => instruction.is_string_instruction(),
    };
    if set == 0 || may_do_nothing() { 0 } else { set }
}

pub fn read_by(instruction: &Instruction) -> u32 {
    if instruction.flow_control() == FlowControl::Call { 0 } else { instruction.rflags_read() & ARITHMETIC }
}

/// Follows code in order, to find calls after which the flags are read.
#[derive(Default)]
pub struct ReturnedFlags {
    /// Since the last call.
    unset: u32,
    last_call: (Option<u64>, u64),
    /// Each with where it returns to, and the instruction that reads them.
    found: Vec<(Option<u64>, u64, u64)>,
}

impl ReturnedFlags {
    #[inline]
    pub fn follow(&mut self, instruction: &Instruction) {
        if instruction.mnemonic() == Mnemonic::Call {
            let callee =
                (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch64());
            (self.unset, self.last_call) = (ARITHMETIC, (callee, instruction.next_ip()));
        } else if self.unset != 0 {
            if read_by(instruction) & self.unset != 0 {
                self.found.push((self.last_call.0, self.last_call.1, instruction.ip()));
            }
            let goes_on = instruction.flow_control() == FlowControl::Next;
            // A compiler that shifts or counts has no use for the flags that this leaves.
            let is_set = instruction.rflags_modified() & RflagsBits::ZF != 0
                && instruction.rflags_modified() & RflagsBits::CF != 0;
            self.unset = if goes_on && !is_set { self.unset & !always_set(instruction) } else { 0 };
        }
    }

    /// A call that never returns may be followed by code that gets its flags from a jump.
    pub fn callees<'a>(self, code: impl Fn() -> Decoder<'a>) -> impl Iterator<Item = Option<u64>> {
        let is_jumped_to = move |from, to| {
            code()
                .into_iter()
                .any(|it| it.op0_kind() == OpKind::NearBranch64 && (from..=to).contains(&it.near_branch64()))
        };
        self.found
            .into_iter()
            .filter(move |&(_, from, to)| !is_jumped_to(from, to))
            .map(|(callee, ..)| callee)
    }
}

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
