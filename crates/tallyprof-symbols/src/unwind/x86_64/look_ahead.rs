//! Finds the rule of code that has no table, by following its instructions to where it returns.

use std::collections::VecDeque;

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, OpAccess, OpKind,
    Register,
};
use rustc_hash::FxHashMap;

use super::registers::{PRESERVED, RBP, RIP, RSP};
use super::rule::{UnwindRule, ValueRule};
use crate::arch::x86_64::is_as_after_a_call;
use crate::layout::CodeLayout;

const MOST_INSTRUCTIONS: usize = 4096;
const LONGEST_INSTRUCTION: usize = 15;
const BYTES_PER_READ: u64 = 1024;
/// For each register in the CPU's order, its number in DWARF's.
const DWARF_NUMBER: [usize; RIP] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

/// A register as it was at the start, and a distance from that.
type Sum = (usize, i64);

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Unknown,
    Is(Sum),
    /// The word that was there at the start.
    At(Sum),
}

/// One way through the code.
#[derive(Clone)]
struct Path {
    pc: u64,
    registers: [Value; RIP],
    stores: Vec<(Sum, Value)>,
    /// The stack pointer at the last call.
    call: Option<Sum>,
}

/// `is_return` tells that `pc` follows a call.
pub(super) fn rule(layout: &CodeLayout, pc: u64, is_return: bool) -> Option<UnwindRule> {
    let registers = std::array::from_fn(|register| Value::Is((register, 0)));
    let mut paths =
        VecDeque::from([Path { pc, registers, stores: Vec::new(), call: is_return.then_some((RSP, 0)) }]);
    let (mut seen, mut code, mut effects) =
        (FxHashMap::default(), (0, Vec::new()), InstructionInfoFactory::new());
    while let Some(mut path) = paths.pop_front().filter(|_| seen.len() < MOST_INSTRUCTIONS) {
        match seen.insert(path.pc, path.registers[RSP]) {
            // A loop that moves the stack pointer cannot be followed.
            Some(before) if before != path.registers[RSP] => return None,
            Some(_) => continue,
            None => {}
        }
        let leaves = if let Some(is_entry) = is_as_after_a_call(layout.frames(), path.pc) {
            is_entry
        } else if let Some(instruction) = decode(layout, path.pc, &mut code) {
            path.pc = instruction.next_ip();
            path.apply(&instruction, &mut effects);
            paths.extend(successors(&instruction).map(|pc| Path { pc, ..path.clone() }));
            let is_tail_call = instruction.is_jmp_near_indirect() && instruction.is_ip_rel_memory_operand();
            instruction.code() == Code::Retnq || is_tail_call
        } else {
            false
        };
        if let Some(rule) = leaves.then(|| path.rule()).flatten() {
            return Some(rule);
        }
    }
    None
}

/// `code` is what was read last, with its address.
fn decode(layout: &CodeLayout, pc: u64, code: &mut (u64, Vec<u8>)) -> Option<Instruction> {
    let end = layout.binary.code_around(pc)?.end;
    let rest =
        |(start, bytes): &(u64, Vec<u8>)| bytes.len().checked_sub(pc.checked_sub(*start)?.try_into().ok()?);
    if rest(code).is_none_or(|bytes| bytes < LONGEST_INSTRUCTION) {
        *code = (pc, layout.binary.bytes_at(pc, BYTES_PER_READ.min(end - pc))?);
    }
    let instruction =
        Decoder::with_ip(64, &code.1[(pc - code.0) as usize..], pc, DecoderOptions::NONE).decode();
    (!instruction.is_invalid()).then_some(instruction)
}

fn successors(instruction: &Instruction) -> impl Iterator<Item = u64> + use<> {
    let (next, target) = (Some(instruction.next_ip()), Some(instruction.near_branch_target()));
    let both = match instruction.flow_control() {
        _ if instruction.code() == Code::Hlt => [None, None],
        // Such a call only pushes its own address.
        FlowControl::Call if target == next => [None, None],
        FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall => [next, None],
        FlowControl::ConditionalBranch => [next, target],
        FlowControl::UnconditionalBranch => [target, None],
        _ => [None, None],
    };
    both.into_iter().flatten()
}

fn number(register: Register) -> Option<usize> {
    register.is_gpr64().then(|| DWARF_NUMBER[register.number()])
}

impl Value {
    fn sum(self) -> Option<Sum> {
        if let Value::Is(sum) = self { Some(sum) } else { None }
    }

    fn plus(self, distance: i64) -> Value {
        self.sum().map_or(Value::Unknown, |(base, offset)| Value::Is((base, offset.wrapping_add(distance))))
    }
}

impl Path {
    fn apply(&mut self, instruction: &Instruction, effects: &mut InstructionInfoFactory) {
        if instruction.is_call_near() || instruction.is_call_near_indirect() {
            self.call = self.registers[RSP].sum().or(self.call);
            let is_overwritten = |register: &usize| *register != RSP && !PRESERVED.contains(register);
            (0..RIP).filter(is_overwritten).for_each(|register| self.registers[register] = Value::Unknown);
        } else if instruction.code() != Code::Retnq && self.follow(instruction).is_none() {
            for used in effects.info(instruction).used_registers() {
                let is_written = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
                if let Some(register) = number(used.register().full_register()).filter(|_| is_written) {
                    self.registers[register] = Value::Unknown;
                }
            }
        }
    }

    /// `None` unless it is of the kinds that make and unmake frames.
    fn follow(&mut self, instruction: &Instruction) -> Option<()> {
        let register = |operand| number(instruction.op_register(operand));
        let is_plain = instruction.memory_index() == Register::None && !instruction.has_segment_prefix();
        let base = number(instruction.memory_base()).filter(|_| is_plain);
        let memory = base
            .map_or(Value::Unknown, |it| self.registers[it].plus(instruction.memory_displacement64() as i64));
        match instruction.code() {
            Code::Push_r64 => self.push(self.registers[register(0)?]),
            Code::Push_rm64 | Code::Pushq_imm8 | Code::Pushq_imm32 | Code::Pushfq => {
                self.push(Value::Unknown)
            }
            Code::Pop_r64 => self.registers[register(0)?] = self.pop(),
            Code::Popfq => _ = self.pop(),
            Code::Leaveq => {
                self.registers[RSP] = self.registers[RBP];
                self.registers[RBP] = self.pop();
            }
            Code::Add_rm64_imm8 | Code::Add_rm64_imm32 => {
                self.add(register(0)?, instruction.immediate(1) as i64)
            }
            Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 => {
                self.add(register(0)?, -(instruction.immediate(1) as i64))
            }
            Code::Lea_r64_m => self.registers[register(0)?] = memory,
            Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => match [0, 1].map(|it| instruction.op_kind(it)) {
                [OpKind::Memory, _] => self.store(memory, self.registers[register(1)?]),
                [_, OpKind::Memory] => self.registers[register(0)?] = self.load(memory),
                _ => self.registers[register(0)?] = self.registers[register(1)?],
            },
            _ => return None,
        }
        Some(())
    }

    fn add(&mut self, register: usize, distance: i64) {
        self.registers[register] = self.registers[register].plus(distance);
    }

    fn push(&mut self, value: Value) {
        self.add(RSP, -8);
        self.store(self.registers[RSP], value);
    }

    fn pop(&mut self) -> Value {
        let value = self.load(self.registers[RSP]);
        self.add(RSP, 8);
        value
    }

    fn store(&mut self, address: Value, value: Value) {
        self.stores
            .extend(address.sum().filter(|(base, _)| [RSP, RBP].contains(base)).map(|slot| (slot, value)));
    }

    fn load(&self, address: Value) -> Value {
        let Some(slot) = address.sum() else { return Value::Unknown };
        // What is pushed after the frame pointer is set is found again below that.
        let may_be_pushed =
            slot.0 == RBP && slot.1 < 0 && self.stores.iter().any(|((base, _), _)| *base == RSP);
        let unwritten = if may_be_pushed { Value::Unknown } else { Value::At(slot) };
        self.stores.iter().rfind(|(other, _)| *other == slot).map_or(unwritten, |&(_, value)| value)
    }

    /// For a path that has the return address on top of the stack.
    fn rule(&self) -> Option<UnwindRule> {
        let (base, top) =
            self.registers[RSP].sum().filter(|&(base, top)| [RSP, RBP].contains(&base) && top >= 0)?;
        let cfa = top.checked_add(8)?;
        // Calls are made with the stack aligned. If one was not, it never returns, and what came after
        // it is another function.
        let is_aligned = self.call.is_none_or(|(other, sp)| other != base || cfa.wrapping_sub(sp) % 16 == 0);
        let recovery = |register: usize| match self.registers[register] {
            Value::Is((other, offset)) => ValueRule::RegisterPlus(other, offset),
            Value::At((other, offset)) if other == base => ValueRule::AtCfaPlus(offset.wrapping_sub(cfa)),
            _ => ValueRule::Unknown,
        };
        (is_aligned && self.load(self.registers[RSP]) == Value::At((base, top)))
            .then(|| UnwindRule::of_frame(ValueRule::RegisterPlus(base, cfa), recovery))
    }
}
