//! How to get from one frame's registers to its caller's.
//!
//! The CFA (canonical frame address) is the stack pointer as it was just before the call.

use gimli::{CfaRule, EndianSlice, EvaluationResult, LittleEndian, Location, RegisterRule, Value};

use super::frame_layout::{FrameLayout, FrameTop};
use super::registers::{COUNT, PRESERVED, RAX, RBP, RIP, RSP, Registers};
use crate::frame_tables::UnwindRow;
use crate::unwind::step::{POPPED_REACH, StackCopy, Step};

/// For each register in DWARF's order, the word of a `ucontext_t` that holds it.
const CONTEXT_WORDS: [i64; COUNT] = [18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12, 21];

pub(crate) enum UnwindRule {
    Stuck,
    Outermost,
    /// Just after the system call of `clone`, which returns 0 in the new thread.
    Cloned,
    Plain(PlainRule),
    General(Box<GeneralRule>),
}

/// Nearly all code: the return address just below the CFA, and preserved registers below that.
pub(crate) struct PlainRule {
    cfa_register: u8,
    cfa_offset: i32,
    /// For each of `PRESERVED`, the offset of its slot from the CFA; 0 if it is untouched.
    slots: [i16; PRESERVED.len()],
}

pub(crate) struct GeneralRule {
    cfa: ValueRule,
    registers: [ValueRule; COUNT],
    is_signal_frame: bool,
}

/// Where a value of the caller's is.
#[derive(PartialEq)]
pub(super) enum ValueRule {
    Unknown,
    RegisterPlus(usize, i64),
    CfaPlus(i64),
    AtCfaPlus(i64),
    Expression(Vec<u8>),
    AtExpression(Vec<u8>),
}

impl UnwindRule {
    /// For code that has changed nothing since it was called, except for pushing `words`.
    pub(super) fn after_pushing(words: u8) -> UnwindRule {
        let cfa_offset = 8 + 8 * i32::from(words);
        UnwindRule::Plain(PlainRule { cfa_register: RSP as u8, cfa_offset, slots: Default::default() })
    }

    /// For a frame whose return address is just below `cfa`.
    pub(super) fn of_frame(cfa: ValueRule, preserved: impl Fn(usize) -> ValueRule) -> UnwindRule {
        let registers = std::array::from_fn(|register| match register {
            RIP => ValueRule::AtCfaPlus(-8),
            RSP => ValueRule::CfaPlus(0),
            _ if PRESERVED.contains(&register) => preserved(register),
            _ => ValueRule::Unknown,
        });
        GeneralRule { cfa, registers, is_signal_frame: false }.into()
    }

    /// For the code that a signal handler returns to, which has the kernel's context on top of the stack.
    pub(super) fn signal_return() -> UnwindRule {
        let registers = CONTEXT_WORDS.map(|word| ValueRule::AtCfaPlus(8 * word));
        GeneralRule { cfa: ValueRule::RegisterPlus(RSP, 0), registers, is_signal_frame: true }.into()
    }

    pub(super) fn from_row(row: &UnwindRow<'_>) -> Option<UnwindRule> {
        let rule_of = |register: usize| row.rules.register(gimli::Register(register as u16));
        if usize::from(row.return_address.0) != RIP {
            return None;
        }
        if rule_of(RIP) == Some(RegisterRule::Undefined) {
            return Some(UnwindRule::Outermost);
        }
        let cfa = match row.rules.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                ValueRule::RegisterPlus(register.0.into(), *offset)
            }
            CfaRule::Expression(code) => ValueRule::Expression(row.expression(code)?),
        };
        let registers = std::array::from_fn(|register| {
            ValueRule::new(register, rule_of(register), row).unwrap_or(ValueRule::Unknown)
        });
        Some(GeneralRule { cfa, registers, is_signal_frame: row.is_signal_frame }.into())
    }

    pub(super) fn frame_layout(&self) -> Option<FrameLayout> {
        match self {
            UnwindRule::Outermost => Some(FrameLayout::only(FrameTop::Outermost)),
            UnwindRule::Plain(PlainRule { cfa_register, cfa_offset, slots }) => {
                let slot = slots[PRESERVED.iter().position(|&register| register == RBP)?];
                FrameLayout::above(gimli::Register((*cfa_register).into()), (*cfa_offset).into(), slot.into())
            }
            _ => None,
        }
    }

    /// Changes `registers` only if there is a caller.
    #[inline]
    pub fn apply(&self, bias: u64, registers: &mut Registers, stack: &StackCopy<'_>) -> Step {
        match self {
            UnwindRule::Stuck => None,
            UnwindRule::Outermost => Some(Step::Outermost),
            UnwindRule::Cloned => registers.get(RAX).map(|result| match result {
                0 => Step::Outermost,
                _ => UnwindRule::after_pushing(0).apply(bias, registers, stack),
            }),
            UnwindRule::Plain(rule) => rule.apply(registers, stack),
            UnwindRule::General(rule) => rule.apply(bias, registers, stack),
        }
        .unwrap_or(Step::Stuck)
    }
}

impl From<GeneralRule> for UnwindRule {
    fn from(general: GeneralRule) -> UnwindRule {
        general.as_plain().map_or_else(|| UnwindRule::General(Box::new(general)), UnwindRule::Plain)
    }
}

impl ValueRule {
    fn new(register: usize, rule: Option<RegisterRule<usize>>, row: &UnwindRow<'_>) -> Option<ValueRule> {
        Some(match rule {
            None if register == RSP => ValueRule::CfaPlus(0),
            None if PRESERVED.contains(&register) => ValueRule::RegisterPlus(register, 0),
            Some(RegisterRule::SameValue) if register != RIP => ValueRule::RegisterPlus(register, 0),
            Some(RegisterRule::Register(other)) => ValueRule::RegisterPlus(other.0.into(), 0),
            Some(RegisterRule::Offset(offset)) => ValueRule::AtCfaPlus(offset),
            Some(RegisterRule::ValOffset(offset)) => ValueRule::CfaPlus(offset),
            Some(RegisterRule::Expression(code)) => ValueRule::AtExpression(row.expression(&code)?),
            Some(RegisterRule::ValExpression(code)) => ValueRule::Expression(row.expression(&code)?),
            _ => return None,
        })
    }

    fn value(&self, register: usize, cfa: Option<u64>, machine: &ExpressionInputs<'_>) -> Option<u64> {
        let from_slot = |slot| saved_value(register, slot, machine.registers, machine.stack);
        match self {
            ValueRule::Unknown => None,
            ValueRule::RegisterPlus(other, offset) => {
                machine.registers.get(*other)?.checked_add_signed(*offset)
            }
            ValueRule::CfaPlus(offset) => cfa?.checked_add_signed(*offset),
            ValueRule::AtCfaPlus(offset) => from_slot(cfa?.checked_add_signed(*offset)?),
            ValueRule::Expression(code) => machine.evaluate(code, cfa),
            ValueRule::AtExpression(code) => from_slot(machine.evaluate(code, cfa)?),
        }
    }
}

/// In an epilogue, rules still name the slots of registers already popped. The copy lacks those
/// slots, but the registers have their values back.
#[inline]
fn saved_value(register: usize, slot: u64, registers: &Registers, stack: &StackCopy<'_>) -> Option<u64> {
    stack.word(slot).or_else(|| {
        let popped = registers.sp().saturating_sub(POPPED_REACH)..registers.sp().min(stack.start);
        registers.get(register).filter(|_| popped.contains(&slot) && PRESERVED.contains(&register))
    })
}

impl PlainRule {
    #[inline]
    fn apply(&self, registers: &mut Registers, stack: &StackCopy<'_>) -> Option<Step> {
        let base = registers.get(self.cfa_register.into())?;
        let cfa = base.checked_add_signed(self.cfa_offset.into()).filter(|&cfa| cfa > registers.sp())?;
        let return_address = stack.word(cfa.checked_sub(8)?)?;
        if return_address == 0 {
            return Some(Step::Outermost);
        }
        for (register, offset) in PRESERVED.into_iter().zip(self.slots) {
            if offset != 0 {
                let slot = cfa.wrapping_add_signed(offset.into());
                registers.set(register, saved_value(register, slot, registers, stack));
            }
        }
        registers.return_to(return_address, cfa);
        Some(Step::Caller)
    }
}

impl GeneralRule {
    fn as_plain(&self) -> Option<PlainRule> {
        let ValueRule::RegisterPlus(cfa_register, cfa_offset) = self.cfa else { return None };
        let mut slots = [0; PRESERVED.len()];
        for (register, recovery) in self.registers.iter().enumerate() {
            match (PRESERVED.iter().position(|&preserved| preserved == register), recovery) {
                (Some(index), &ValueRule::AtCfaPlus(offset @ ..0)) => {
                    slots[index] = offset.try_into().ok()?
                }
                (Some(_), &ValueRule::RegisterPlus(other, 0)) if other == register => {}
                (None, ValueRule::AtCfaPlus(-8)) if register == RIP => {}
                (None, ValueRule::CfaPlus(0)) if register == RSP => {}
                (None, ValueRule::Unknown) if register != RIP && register != RSP => {}
                _ => return None,
            }
        }
        let (cfa_register, cfa_offset) = (cfa_register.try_into().ok()?, cfa_offset.try_into().ok()?);
        (!self.is_signal_frame).then_some(PlainRule { cfa_register, cfa_offset, slots })
    }

    fn apply(&self, bias: u64, registers: &mut Registers, stack: &StackCopy<'_>) -> Option<Step> {
        let machine = ExpressionInputs { registers, stack, bias };
        let cfa = self.cfa.value(RSP, None, &machine)?;
        let slots_are_stale = self.has_popped_frame_pointer(cfa, &machine);
        let mut caller = registers.clone();
        for (register, recovery) in self.registers.iter().enumerate() {
            let is_stale = slots_are_stale && matches!(recovery, ValueRule::AtExpression(_));
            if !(is_stale && PRESERVED.contains(&register)) {
                caller.set(register, recovery.value(register, Some(cfa), &machine));
            }
        }
        let (pc, sp) = (caller.get(RIP)?, caller.get(RSP)?);
        if pc == 0 && !self.is_signal_frame {
            return Some(Step::Outermost);
        }
        let may_stay = self.is_signal_frame || matches!(self.registers[RIP], ValueRule::RegisterPlus(..));
        if sp <= registers.sp() && !(may_stay && (pc, sp) != (registers.pc(), registers.sp())) {
            return None;
        }
        *registers = caller;
        Some(if self.is_signal_frame { Step::Interrupted } else { Step::Caller })
    }

    /// A function that gcc realigns finds its slots through rbp, and its rules go on saying so after
    /// rbp is popped. Following them then would give the registers of the caller's caller.
    fn has_popped_frame_pointer(&self, cfa: u64, machine: &ExpressionInputs<'_>) -> bool {
        let ValueRule::AtExpression(code) = &self.registers[RBP] else { return false };
        let frame = machine.registers.sp()..cfa;
        !self.is_signal_frame
            && matches!(self.cfa, ValueRule::RegisterPlus(..))
            && machine.evaluate(code, Some(cfa)).is_some_and(|slot| !frame.contains(&slot))
    }
}

const ENCODING: gimli::Encoding =
    gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };

/// Expressions can loop; real ones have about ten operations.
const MOST_OPERATIONS: u32 = 256;

/// What an expression may read.
struct ExpressionInputs<'a> {
    registers: &'a Registers,
    stack: &'a StackCopy<'a>,
    bias: u64,
}

impl ExpressionInputs<'_> {
    fn evaluate(&self, code: &[u8], initial: Option<u64>) -> Option<u64> {
        let mut evaluation = gimli::Expression(EndianSlice::new(code, LittleEndian)).evaluation(ENCODING);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        if let Some(value) = initial {
            evaluation.set_initial_value(value);
        }
        let mut state = evaluation.evaluate();
        loop {
            state =
                match state.ok()? {
                    EvaluationResult::Complete => break,
                    EvaluationResult::RequiresMemory { address, size, .. } => evaluation
                        .resume_with_memory(Value::Generic(self.stack.integer(address, size.into())?)),
                    EvaluationResult::RequiresRegister { register, .. } => evaluation
                        .resume_with_register(Value::Generic(self.registers.get(register.0.into())?)),
                    EvaluationResult::RequiresRelocatedAddress(stated) => {
                        evaluation.resume_with_relocated_address(stated.wrapping_add(self.bias))
                    }
                    _ => return None,
                };
        }
        match evaluation.as_result() {
            [gimli::Piece { location: Location::Address { address }, .. }] => Some(*address),
            _ => None,
        }
    }
}
