//! Finds the accesses of a body, and for those that need a probe its place and the registers that it may use.

use std::ops::Range;

use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use tallyprof_runtime::probe_layout::{PROBED_CALLS, ProbeKind};

use super::blocks::{Block, Exit};
use super::flag_effects::ARITHMETIC;
use super::flags::Flags;
use super::liveness::{RegisterSet, SCRATCH};
use super::operands::{self, Address, Operand};
use super::system_calls::Number;
use crate::accesses::{MemoryAccess, Place};

/// A probe saves registers in the far end of the red zone, up to here.
pub const SAVED_UP_TO: i32 = -96;
/// How many instructions a probe may come early, to be where the flags are dead.
const MOST_EARLY: usize = 6;

#[derive(Clone, Copy)]
pub struct ProbeSite {
    /// It comes before the instruction at this address, which is its own or an earlier one of its block.
    pub before: u64,
    pub instruction: u64,
    pub operand: Operand,
    pub is_write: bool,
    pub dead: RegisterSet,
    /// Those that it must not even borrow.
    pub needed: RegisterSet,
    pub keeps_flags: bool,
}

#[derive(Default)]
pub struct Accesses {
    /// Those that the counts of blocks give, in order.
    pub counted: Vec<MemoryAccess>,
    /// In the order of their places.
    pub probes: Vec<ProbeSite>,
    /// Whether the far end of the red zone is sure to hold nothing.
    pub has_room: bool,
}

#[derive(Clone, Copy, Default)]
struct Effects {
    reads: RegisterSet,
    changes: RegisterSet,
    replaces: RegisterSet,
}

impl Effects {
    fn of(instruction: &Instruction, info: &InstructionInfo) -> Effects {
        // With `-fipa-ra`, a caller keeps values in any register that it knows its callee to leave alone.
        let goes_on = matches!(
            instruction.flow_control(),
            FlowControl::Next | FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
        );
        let mut effects = Effects { reads: if goes_on { 0 } else { !0 }, ..Effects::default() };
        for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
            let bit = 1 << used.register().full_register().number();
            match used.access() {
                OpAccess::Write if used.register().size() >= 4 => effects.replaces |= bit,
                OpAccess::Read | OpAccess::CondRead => effects.reads |= bit,
                _ => (effects.reads, effects.changes) = (effects.reads | bit, effects.changes | bit),
            }
        }
        Effects { changes: effects.changes | effects.replaces, ..effects }
    }

    fn live_before(&self, live: RegisterSet) -> RegisterSet {
        live & !self.replaces | self.reads
    }
}

/// A body's code, as the splitter has divided it.
pub struct Divided<'a> {
    pub instructions: &'a [Instruction],
    /// The index of each block's first instruction, and then their number.
    pub starts: &'a [usize],
    pub is_reached: &'a [bool],
    pub is_function: bool,
    /// Whether the flags are live at indirect jumps.
    pub by_cases: bool,
    pub is_in_allocator: bool,
}

impl Divided<'_> {
    /// Also marks the blocks that get probes.
    pub fn accesses(&self, blocks: &mut [Block], flags: &Flags<'_>, constants: &[Range<u64>]) -> Accesses {
        let (mut factory, mut effects, mut operands) =
            (InstructionInfoFactory::new(), Vec::new(), Vec::new());
        for (at, instruction) in self.instructions.iter().enumerate() {
            let info = factory.info(instruction);
            effects.push(Effects::of(instruction, info));
            // What gs leads to is not known, and no compiler uses it.
            for used in info.used_memory().iter().filter(|used| used.segment() != Register::GS) {
                let ways = [false, true]
                    .into_iter()
                    .zip(operands::directions(instruction, used))
                    .filter(|way| way.1);
                operands.extend(ways.map(|(is_write, _)| (at, Operand::of(instruction, used), is_write)));
            }
        }
        let (live, has_frame_pointer) = (self.liveness(blocks, &effects), self.has_frame_pointer(&effects));
        let mut found = Accesses { has_room: self.has_room(blocks), ..Accesses::default() };
        let mut rest = &operands[..];
        for (index, block) in blocks.iter_mut().enumerate() {
            let (first, end, probes_before) =
                (self.starts[index], self.starts[index + 1], found.probes.len());
            let own = rest.split_off(..rest.partition_point(|it| it.0 < end)).unwrap_or_default();
            if !self.is_reached[index] {
                continue;
            }
            let site =
                |at, operand, is_write| self.site((first, at), operand, is_write, (&effects, &live), flags);
            for &(at, operand, is_write) in own {
                let instruction = &self.instructions[at];
                let is_pushed = operands::is_pushed(instruction, is_write);
                let place =
                    if is_pushed { Place::Pushed } else { operand.place(constants, has_frame_pointer) };
                let is_unplaced =
                    self.is_in_allocator && place == Place::Probed && !operand.kind.has_own_counter();
                let place = if is_unplaced { Place::InAllocator } else { place };
                let access =
                    MemoryAccess { instruction: instruction.ip(), place, bytes: operand.bytes, is_write };
                found.counted.extend((!operand.kind.has_own_counter()).then_some(access));
                let is_copied = block.exit != Exit::Falls || instruction.ip() < block.exit_code().start;
                found
                    .probes
                    .extend((place == Place::Probed && is_copied).then(|| site(at, operand, is_write)));
            }
            let is_probed = || match Number::of(&self.instructions[first..end], |_| false) {
                Number::Known(number) => PROBED_CALLS.contains(&number),
                _ => true,
            };
            if matches!(block.exit, Exit::SystemCall { .. }) && is_probed() {
                found.probes.push(site(end - 1, Operand::SYSTEM_CALL, false));
            }
            found.probes[probes_before..].sort_by_key(|probe| probe.before);
            block.has_probes = found.probes.len() > probes_before;
        }
        found
    }

    /// `first` is the first instruction of its block.
    fn site(
        &self,
        (first, at): (usize, usize),
        operand: Operand,
        is_write: bool,
        (effects, live): (&[Effects], &[RegisterSet]),
        flags: &Flags<'_>,
    ) -> ProbeSite {
        let needed = match (operand.kind, operand.address) {
            (ProbeKind::Plain, Address::Computed(memory, _)) => {
                memory.base.into_iter().chain(memory.index.map(|it| it.0)).fold(0, |set, it| set | 1 << it)
            }
            (ProbeKind::Plain, Address::InModule(_) | Address::Absolute(_)) => 0,
            // rax, rcx, rdx, rbx, rsi and rdi too, which a string instruction or a system call may read.
            (_, Address::Computed(memory, _)) => {
                memory.base.into_iter().chain(memory.index.map(|it| it.0)).fold(0xcf, |set, it| set | 1 << it)
            }
            _ => 0xcf,
        };
        // Nothing can come between a jump over a lock prefix and its instruction.
        let can_precede =
            |&it: &usize| it == first || self.instructions[it - 1].flow_control() == FlowControl::Next;
        let is_passable = |&it: &usize| effects[it].changes & needed == 0 && operand.kind == ProbeKind::Plain;
        let earlier = (first..at).rev().take(MOST_EARLY).take_while(is_passable);
        let mut places = [at].into_iter().chain(earlier).filter(can_precede);
        let latest = places.clone().next().unwrap_or(at.saturating_sub(1).max(first));
        let free = places.find(|&it| !flags.are_live(self.instructions[it].ip(), ARITHMETIC, self.by_cases));
        let place = free.unwrap_or(latest);
        let (before, instruction) = (self.instructions[place].ip(), self.instructions[at].ip());
        ProbeSite {
            before,
            instruction,
            operand,
            is_write,
            dead: !live[place] & SCRATCH & !needed,
            needed,
            keeps_flags: free.is_none(),
        }
    }

    /// The registers that may be read from each instruction on.
    fn liveness(&self, blocks: &[Block], effects: &[Effects]) -> Vec<RegisterSet> {
        let mut live = vec![0; effects.len() + 1];
        live[effects.len()] = !0;
        let start_of = |address| {
            blocks.binary_search_by_key(&address, |it| it.start).map_or(effects.len(), |it| self.starts[it])
        };
        let successors = |(block, &next): (&Block, &usize)| match block.exit {
            Exit::Jump(target) => [start_of(target); 2],
            Exit::Branch(target) => [start_of(target), next],
            _ => [next; 2],
        };
        let successors = Vec::from_iter(blocks.iter().zip(&self.starts[1..]).map(successors));
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (&[first, end], [one, other]) in self.starts.array_windows().zip(&successors).rev() {
                let (mut set, before) = (live[*one] | live[*other], live[first]);
                for at in (first..end).rev() {
                    set = effects[at].live_before(set);
                    live[at] = set;
                }
                has_grown |= set != before;
            }
        }
        live
    }

    /// Whether rbp is only ever set by the usual prologue, and restored.
    fn has_frame_pointer(&self, effects: &[Effects]) -> bool {
        let (rsp, rbp) = (1 << Register::RSP.number(), 1 << Register::RBP.number());
        let is = |at: usize, mnemonic| {
            (self.instructions[at].mnemonic(), self.instructions[at].op0_register())
                == (mnemonic, Register::RBP)
        };
        let is_prologue = |at: usize| {
            let follows_push = || {
                (0..at).rfind(|&it| effects[it].changes & rsp != 0).is_some_and(|it| is(it, Mnemonic::Push))
            };
            is(at, Mnemonic::Mov) && self.instructions[at].op1_register() == Register::RSP && follows_push()
        };
        let restores =
            |at: usize| is(at, Mnemonic::Pop) || self.instructions[at].mnemonic() == Mnemonic::Leave;
        let mut setters =
            (0..effects.len()).filter(|&at| effects[at].changes & rbp != 0 && !restores(at)).peekable();
        self.is_function && setters.peek().is_some() && setters.all(is_prologue)
    }

    /// Compilers use the red zone only in functions that make no call, and there it shows.
    fn has_room(&self, blocks: &[Block]) -> bool {
        let is_from_stack = |it: &Instruction| {
            it.memory_base() == Register::RSP && it.op_kinds().any(|kind| kind == OpKind::Memory)
        };
        let is_deep =
            |it: &Instruction| is_from_stack(it) && (it.memory_displacement64() as i64) < SAVED_UP_TO.into();
        let hides_use = |it: &Instruction| {
            it.op1_register().full_register() == Register::RSP
                || (is_from_stack(it)
                    && (it.mnemonic() == Mnemonic::Lea || it.memory_index() != Register::None))
        };
        let calls =
            blocks.iter().any(|it| matches!(it.exit, Exit::Call(_) | Exit::LeafCall(_) | Exit::IndirectCall));
        !self.instructions.iter().any(is_deep)
            && (calls || (self.is_function && !self.instructions.iter().any(hides_use)))
    }
}
