//! Finds the rule of code that has no table, by following its instructions to where it returns.

use std::collections::VecDeque;

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, OpAccess, OpKind,
    Register,
};

use crate::arch::is_as_after_a_call;
use crate::cpu::Cpu::X86_64;
use crate::layout::CodeLayout;
use crate::unwind::path::{Path, Value};
use crate::unwind::rule::UnwindRule;

const LONGEST_INSTRUCTION: usize = 15;
const BYTES_PER_READ: u64 = 1024;
const RBP: usize = 6;
const RSP: usize = 7;
/// For each register in the CPU's order, its number in DWARF's.
const DWARF_NUMBER: [usize; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

struct Reader<'a> {
    layout: &'a CodeLayout,
    code: (u64, Vec<u8>),
    effects: InstructionInfoFactory,
}

impl Reader<'_> {
    fn new(layout: &CodeLayout) -> Reader<'_> {
        Reader { layout, code: (0, Vec::new()), effects: InstructionInfoFactory::new() }
    }

    /// Carries out the next instruction, and queues where it leads.
    fn advance(&mut self, path: &mut Path, next: &mut VecDeque<Path>) -> Option<Instruction> {
        let instruction = decode(self.layout, path.pc, &mut self.code)?;
        apply(path, &instruction, &mut self.effects);
        next.extend(successors(&instruction).map(|pc| path.at(pc)));
        Some(instruction)
    }
}

/// `is_return` tells that `pc` follows a call.
pub(super) fn rule(layout: &CodeLayout, pc: u64, is_return: bool) -> Option<UnwindRule> {
    let (mut start, mut reader) = (Path::new(X86_64, pc), Reader::new(layout));
    start.call = is_return.then_some((RSP, 0));
    start.search(|mut path, next| {
        let leaves = is_as_after_a_call(X86_64, layout.frames(), path.pc).or_else(|| {
            let instruction = reader.advance(&mut path, next)?;
            let is_tail_call = instruction.is_jmp_near_indirect() && instruction.is_ip_rel_memory_operand();
            Some(instruction.code() == Code::Retnq || is_tail_call)
        })?;
        leaves.then(|| returning_rule(&path))?
    })
}

/// For a function that never returns.
pub(super) fn rule_from_entry(layout: &CodeLayout, entry: u64, pc: u64) -> Option<UnwindRule> {
    let mut reader = Reader::new(layout);
    Path::new(X86_64, entry).search(|mut path, next| match path.pc == pc {
        true => Some(path.rule_at_end()),
        false if layout.entry_at(path.pc) == Some(entry) => reader.advance(&mut path, next).and(None),
        false => None,
    })?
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

fn apply(path: &mut Path, instruction: &Instruction, effects: &mut InstructionInfoFactory) {
    if instruction.is_call_near() || instruction.is_call_near_indirect() {
        path.note_call();
    } else if instruction.code() != Code::Retnq && follow(path, instruction).is_none() {
        for used in effects.info(instruction).used_registers() {
            let is_written = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            if let Some(register) = number(used.register().full_register()).filter(|_| is_written) {
                path.registers[register] = Value::Unknown;
            }
        }
    }
}

/// `None` unless it is of the kinds that make and unmake frames.
fn follow(path: &mut Path, instruction: &Instruction) -> Option<()> {
    let register = |operand| number(instruction.op_register(operand));
    let is_plain = instruction.memory_index() == Register::None && !instruction.has_segment_prefix();
    let base = number(instruction.memory_base()).filter(|_| is_plain);
    let memory =
        base.map_or(Value::Unknown, |it| path.registers[it].plus(instruction.memory_displacement64() as i64));
    match instruction.code() {
        Code::Push_r64 => push(path, path.registers[register(0)?]),
        Code::Push_rm64 | Code::Pushq_imm8 | Code::Pushq_imm32 | Code::Pushfq => push(path, Value::Unknown),
        Code::Pop_r64 => path.registers[register(0)?] = pop(path),
        Code::Popfq => _ = pop(path),
        Code::Leaveq => {
            path.registers[RSP] = path.registers[RBP];
            path.registers[RBP] = pop(path);
        }
        Code::Add_rm64_imm8 | Code::Add_rm64_imm32 => path.add(register(0)?, instruction.immediate(1) as i64),
        Code::Sub_rm64_imm8 | Code::Sub_rm64_imm32 => {
            path.add(register(0)?, -(instruction.immediate(1) as i64))
        }
        Code::Lea_r64_m => path.registers[register(0)?] = memory,
        Code::Mov_r64_rm64 | Code::Mov_rm64_r64 => match [0, 1].map(|it| instruction.op_kind(it)) {
            [OpKind::Memory, _] => path.store(memory, path.registers[register(1)?]),
            [_, OpKind::Memory] => path.registers[register(0)?] = path.load(memory),
            _ => path.registers[register(0)?] = path.registers[register(1)?],
        },
        _ => return None,
    }
    Some(())
}

fn push(path: &mut Path, value: Value) {
    path.add(RSP, -8);
    path.store(path.registers[RSP], value);
}

fn pop(path: &mut Path) -> Value {
    let value = path.load(path.registers[RSP]);
    path.add(RSP, 8);
    value
}

/// For a path that has the return address on top of the stack.
fn returning_rule(path: &Path) -> Option<UnwindRule> {
    let slot @ (base, top) = path.registers[RSP].sum().filter(|&(_, top)| top >= 0)?;
    let cfa = top.checked_add(8)?;
    // Calls are made with the stack aligned. If one was not, it never returns, and what came after
    // it is another function.
    let is_aligned = path.call.is_none_or(|(other, sp)| other != base || cfa.wrapping_sub(sp) % 16 == 0);
    (is_aligned && path.load(Value::Is(slot)) == Value::At(slot))
        .then(|| path.rule_at_start(Value::Is((base, cfa)), Value::At(slot)))?
}
