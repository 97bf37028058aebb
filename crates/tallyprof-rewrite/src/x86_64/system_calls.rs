//! Leads the system calls of a static program to the runtime, in the code that stays in the module.
//!
//! The instruction has two bytes, so some of its neighbours are moved to make room for a jump: a *window*.

use std::ops::Range;

use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tallyprof_runtime::plan_layout::calls;

use super::blocks::{Block, Exit, Field};
use super::jumps::{self, JUMP_BYTES};
use super::prologue::can_move;
use super::references::{self, CrossReferences, ReferenceKind};
use super::relocate::{self, SYSTEM_CALL, Source};
use crate::writer::{PlanWriter, Target};

/// How many instructions before a system call are searched for its number.
const REACH: usize = 32;

/// Of a system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Known(u32),
    /// It is so on the way that leads there without a jump.
    Likely(u32),
    Unknown,
}

impl Number {
    /// That of the call that ends `code`. `is_target` tells where jumps may arrive.
    pub fn of(code: &[Instruction], is_target: impl Fn(u64) -> bool) -> Number {
        let (mut register, mut is_sure, mut factory) = (Register::RAX, true, InstructionInfoFactory::new());
        for [instruction, next] in code.array_windows().rev().take(REACH) {
            let leaves = matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall);
            is_sure &= !is_target(next.ip()) && !leaves && references::goes_on(instruction);
            let is_written = factory.info(instruction).used_registers().iter().any(|it| {
                it.register().full_register() == register
                    && !matches!(it.access(), OpAccess::Read | OpAccess::CondRead)
            });
            let number = match instruction.code() {
                _ if leaves && register == Register::RAX => break,
                _ if !is_written => continue,
                Code::Mov_r32_imm32 | Code::Mov_rm64_imm32 | Code::Mov_r64_imm64 | Code::Mov_r8_imm8 => {
                    instruction.immediate(1) as u32
                }
                Code::Xor_rm32_r32 | Code::Xor_r32_rm32
                    if instruction.op0_register() == instruction.op1_register() =>
                {
                    0
                }
                _ if instruction.mnemonic() == Mnemonic::Mov
                    && instruction.op1_kind() == OpKind::Register =>
                {
                    register = instruction.op1_register().full_register();
                    continue;
                }
                _ => break,
            };
            return if is_sure { Number::Known(number) } else { Number::Likely(number) };
        }
        Number::Unknown
    }

    fn is_wanted(self) -> bool {
        matches!(self, Number::Known(it) | Number::Likely(it) if calls::FOR_STATIC.contains(&it))
    }
}

/// Whether `code` ends by unmapping the thread's stack and then exiting, so that nothing can be called in between.
pub fn exits_without_stack(code: &[Instruction]) -> bool {
    const NEAR: usize = 4;
    let is_call = |end: usize, number| {
        code[end - 1].mnemonic() == Mnemonic::Syscall
            && Number::of(&code[..end], |_| false) == Number::Known(number)
    };
    is_call(code.len(), calls::EXIT)
        && (1..code.len()).rev().take(NEAR).any(|end| is_call(end, calls::MUNMAP))
}

/// Whether a handler compares the interrupted address with this call's, to tell if its thread may be cancelled.
pub fn is_known_by_address(xrefs: &CrossReferences<'_>, call: &Instruction) -> bool {
    xrefs.references_in(call.next_ip()..call.next_ip() + 1).iter().any(|it| it.kind == ReferenceKind::Address)
}

/// Instructions that follow each other. The system call is among them, or is the one that comes next.
pub struct Window {
    instructions: Vec<Instruction>,
    fields: Vec<Field>,
    call: Instruction,
}

/// In the ranges that `stay`, but outside the bytes that are `taken`, which are sorted. `None` if a call that the
/// runtime needs has no room.
pub fn find(
    xrefs: &CrossReferences<'_>,
    stay: impl Fn(usize) -> bool + Sync,
    taken: &[Range<u64>],
) -> Option<Vec<Window>> {
    let has_call = |&index: &usize| {
        let range = &xrefs.patchable.ranges[index].range;
        let code = &xrefs.patchable.bytes_from(range.start)[..(range.end - range.start) as usize];
        memchr::memmem::find(code, &SYSTEM_CALL).is_some()
    };
    let ranges = (0..xrefs.patchable.ranges.len()).into_par_iter().filter(|&it| stay(it)).filter(has_call);
    let found: Option<Vec<_>> = ranges.map(|index| Finder::new(xrefs, index, taken).windows()).collect();
    Some(found?.into_iter().flatten().collect())
}

struct Finder<'a> {
    xrefs: &'a CrossReferences<'a>,
    is_known_code: bool,
    taken: &'a [Range<u64>],
    code: Vec<Instruction>,
    /// Those of its own jumps, of which the references lack the far ones.
    targets: FxHashSet<u64>,
}

impl<'a> Finder<'a> {
    fn new(xrefs: &'a CrossReferences<'a>, index: usize, taken: &'a [Range<u64>]) -> Finder<'a> {
        let range = &xrefs.patchable.ranges[index];
        let code = Vec::from_iter(references::decoder(xrefs.patchable, range.range.clone()));
        let targets = code.iter().map(Instruction::near_branch_target).collect();
        let is_known_code = range.is_known_code && !xrefs.facts[index].is_undecodable;
        Finder { xrefs, is_known_code, taken, code, targets }
    }

    fn is_target(&self, address: u64) -> bool {
        self.targets.contains(&address) || !self.xrefs.references_in(address..address + 1).is_empty()
    }

    fn is_taken(&self, address: u64) -> bool {
        self.taken
            .get(self.taken.partition_point(|it| it.end <= address))
            .is_some_and(|it| it.contains(&address))
    }

    fn windows(&self) -> Option<Vec<Window>> {
        let (mut windows, mut free_from) = (Vec::new(), 0);
        for at in (0..self.code.len()).filter(|&at| self.code[at].mnemonic() == Mnemonic::Syscall) {
            let number = Number::of(&self.code[..=at], |address| self.is_target(address));
            // What is not known to be code may be a table in which these two bytes come by chance.
            let is_plausible = self.is_known_code || number.is_wanted() || self.has_checked_result(at);
            if (matches!(number, Number::Known(_)) && !number.is_wanted())
                || !is_plausible
                || exits_without_stack(&self.code[..=at])
                || is_known_by_address(self.xrefs, &self.code[at])
            {
                continue;
            }
            // A thread may be cancelled in any other call, and could not unwind from a trampoline.
            let ends = at..at + if number.is_wanted() { JUMP_BYTES as usize } else { 1 };
            let mut choices = ends.flat_map(|end| {
                (free_from..=at).rev().take(JUMP_BYTES as usize + 1).map(move |start| start..end)
            });
            match choices.find(|window| self.can_take(window, at)) {
                Some(window) => {
                    free_from = window.end.max(at + 1);
                    windows.push(self.window(window, at));
                }
                None if matches!(number, Number::Known(_)) => return None,
                None => {}
            }
        }
        Some(windows)
    }

    /// As the function `syscall` has, in musl and in glibc.
    fn has_checked_result(&self, call: usize) -> bool {
        let after = self.xrefs.patchable.bytes_from(self.code[call].next_ip());
        after.starts_with(&[0x48, 0x89, 0xc7]) || after.starts_with(&[0x48, 0x3d, 0x01, 0xf0, 0xff, 0xff])
    }

    fn can_take(&self, window: &Range<usize>, call: usize) -> bool {
        let Some(instructions) = self.code.get(window.clone()) else { return false };
        let is_movable = |(at, instruction): (usize, &Instruction)| {
            let is_plain = match instruction.flow_control() {
                FlowControl::Next => can_move(instruction) && !references::is_filler(instruction),
                FlowControl::ConditionalBranch => !self.is_taken(instruction.near_branch_target()),
                FlowControl::Return => at + 1 == window.end,
                _ => at == call,
            };
            is_plain
                && !self.is_taken(instruction.ip())
                && (at == window.start || !self.is_target(instruction.ip()))
        };
        let is_passed_by = window.end == call && self.is_target(self.code[call].ip());
        instructions.iter().map(|it| it.len() as u64).sum::<u64>() >= JUMP_BYTES
            && !is_passed_by
            && window.clone().zip(instructions).all(is_movable)
    }

    fn window(&self, window: Range<usize>, call: usize) -> Window {
        let instructions = self.code[window].to_vec();
        let field = |it: &Instruction| {
            let mut decoder = references::decoder(self.xrefs.patchable, it.ip()..it.next_ip());
            let instruction = decoder.decode();
            Field::of(&instruction, &decoder.get_constant_offsets(&instruction))
        };
        let fields = instructions.iter().filter(|it| it.is_ip_rel_memory_operand()).map(field).collect();
        Window { instructions, fields, call: self.code[call] }
    }
}

impl Window {
    pub fn write(&self, out: &mut PlanWriter, xrefs: &CrossReferences<'_>) {
        let (start, label) = (self.instructions[0].ip(), out.new_labels(1));
        let source = Source::new(xrefs.patchable, start, &self.fields);
        let is_in_place = self.instructions.iter().all(|it| it.ip() != self.call.ip());
        jumps::lead(out.bind(label), xrefs.patchable, start, (JUMP_BYTES, 0), label);
        for instruction in self.instructions.iter().chain(is_in_place.then_some(&self.call)) {
            let (mut block, next) = (Block::of(std::slice::from_ref(instruction)), out.new_labels(1));
            block.exits_in_place = is_in_place && matches!(block.exit, Exit::SystemCall { .. });
            source.copy(out.copies(block.start, 0), block.start..block.exit_code().start);
            let target = Target::Module(instruction.near_branch_target());
            source.write_exit(out.copies(block.exit_code().start, 0), &block, target, Target::Label(next));
            out.bind(next);
        }
        let end = self.instructions.iter().fold(self.call.next_ip(), |end, it| end.max(it.next_ip()));
        relocate::jump(out.stands_for(end, 0, false), Target::Module(end));
    }
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions};

    use super::*;

    fn decode(before: &[u8]) -> Vec<Instruction> {
        Decoder::new(64, &[before, &SYSTEM_CALL].concat(), DecoderOptions::NONE).into_iter().collect()
    }

    #[test]
    fn a_number_is_followed_through_registers_and_is_sure_only_without_other_ways_in() {
        // mov edx, 60; xor edi, edi; mov eax, edx
        let through_edx = decode(&[0xba, 60, 0, 0, 0, 0x31, 0xff, 0x89, 0xd0]);
        assert_eq!(Number::of(&through_edx, |_| false), Number::Known(60));
        assert_eq!(Number::of(&through_edx, |address| address == 5), Number::Likely(60));
        // xor eax, eax; mov al, 56
        assert_eq!(Number::of(&decode(&[0x31, 0xc0, 0xb0, 56]), |_| false), Number::Known(56));
        // mov eax, 1; then a call, a cmpxchg, or a load
        for change in [&[0xe8, 0, 0, 0, 0][..], &[0x0f, 0xb1, 0x0f], &[0x8b, 0x07]] {
            assert_eq!(
                Number::of(&decode(&[&[0xb8, 1, 0, 0, 0], change].concat()), |_| false),
                Number::Unknown
            );
        }
    }

    #[test]
    fn only_an_exit_right_after_munmap_has_no_stack() {
        let exit_after =
            |number| decode(&[0xb8, number, 0, 0, 0, 0x0f, 0x05, 0x48, 0x31, 0xff, 0xb8, 60, 0, 0, 0]);
        assert!(exits_without_stack(&exit_after(11)) && !exits_without_stack(&exit_after(28)));
    }
}
