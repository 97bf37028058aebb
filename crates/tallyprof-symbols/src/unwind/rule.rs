//! How to get from one frame's registers to its caller's.
//!
//! The CFA (canonical frame address) is the stack pointer as it was just before the call.

use gimli::{CfaRule, EndianSlice, EvaluationResult, LittleEndian, Location, RegisterRule, Value};

use super::frame_layout::{FrameLayout, FrameTop};
use super::registers::Registers;
use super::step::{POPPED_REACH, StackCopy, Step};
use crate::cpu::{Cpu, MOST_PRESERVED, RegisterRoles};
use crate::frame_tables::UnwindRow;

pub(crate) enum UnwindRule {
    Stuck,
    Outermost,
    /// Just after the system call of `clone`, which returns 0 in the new thread.
    Cloned,
    Plain(PlainRule),
    General(Box<GeneralRule>),
}

/// Nearly all code: the return address and preserved registers lie below the CFA.
pub(crate) struct PlainRule {
    cfa_register: u8,
    cfa_offset: i32,
    /// From the CFA. 0 if the address is still in the link register.
    return_slot: i16,
    is_signed: bool,
    /// For each preserved register, the offset of its slot from the CFA; 0 if it is untouched.
    slots: [i16; MOST_PRESERVED],
}

pub(crate) struct GeneralRule {
    cfa: ValueRule,
    /// For each register.
    registers: Box<[ValueRule]>,
    is_signal_frame: bool,
    is_signed: bool,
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
    pub(super) fn after_pushing(cpu: Cpu, words: u8) -> UnwindRule {
        let (cfa_register, return_bytes) =
            (cpu.roles().sp as u8, if cpu.roles().link.is_some() { 0 } else { 8 });
        let (cfa_offset, slots) = (i32::from(return_bytes) + 8 * i32::from(words), Default::default());
        UnwindRule::Plain(PlainRule {
            cfa_register,
            cfa_offset,
            return_slot: -return_bytes,
            is_signed: false,
            slots,
        })
    }

    pub(super) fn of_frame(
        cpu: Cpu,
        cfa: ValueRule,
        return_address: ValueRule,
        preserved: impl Fn(usize) -> ValueRule,
    ) -> UnwindRule {
        let roles = cpu.roles();
        let others = (0..roles.pc).map(|register| match register {
            _ if register == roles.sp => ValueRule::CfaPlus(0),
            _ if roles.preserved.contains(&register) => preserved(register),
            _ => ValueRule::Unknown,
        });
        let registers = others.chain([return_address]).collect();
        GeneralRule { cfa, registers, is_signal_frame: false, is_signed: false }.simplified(roles)
    }

    /// For the code that a signal handler returns to. Each register is in one of the `words` on top of the stack.
    pub(super) fn signal_return(cpu: Cpu, words: impl IntoIterator<Item = i64>) -> UnwindRule {
        let registers = words.into_iter().map(|word| ValueRule::AtCfaPlus(8 * word)).collect();
        let cfa = ValueRule::RegisterPlus(cpu.roles().sp, 0);
        GeneralRule { cfa, registers, is_signal_frame: true, is_signed: false }.simplified(cpu.roles())
    }

    pub(super) fn from_row(cpu: Cpu, row: &UnwindRow<'_>) -> Option<UnwindRule> {
        let (roles, column) = (cpu.roles(), usize::from(row.return_address.0));
        let rule_of = |register: usize| row.rules.register(gimli::Register(register as u16));
        let return_address = match rule_of(column) {
            _ if roles.link.is_none() && column != roles.pc => return None,
            Some(RegisterRule::Undefined) => return Some(UnwindRule::Outermost),
            None | Some(RegisterRule::SameValue) if column != roles.pc => {
                Some(ValueRule::RegisterPlus(column, 0))
            }
            rule => ValueRule::new(roles, roles.pc, rule, row),
        };
        let cfa = match row.rules.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                ValueRule::RegisterPlus(register.0.into(), *offset)
            }
            CfaRule::Expression(code) => ValueRule::Expression(row.expression(code)?),
        };
        let others =
            (0..roles.pc).map(|it| ValueRule::new(roles, it, rule_of(it), row).filter(|_| it != column));
        let registers = others.chain([return_address]).map(|it| it.unwrap_or(ValueRule::Unknown)).collect();
        let is_signed = cpu == Cpu::Aarch64
            && row.rules.register(gimli::AArch64::RA_SIGN_STATE) == Some(RegisterRule::Constant(1));
        Some(
            GeneralRule { cfa, registers, is_signal_frame: row.is_signal_frame, is_signed }.simplified(roles),
        )
    }

    pub(super) fn frame_layout(&self, cpu: Cpu) -> Option<FrameLayout> {
        match *self {
            UnwindRule::Outermost => Some(FrameLayout::only(FrameTop::Outermost)),
            UnwindRule::Plain(PlainRule { cfa_register, cfa_offset, return_slot, slots, .. }) => {
                let roles = cpu.roles();
                let slot =
                    slots[roles.preserved.iter().position(|&register| register == roles.frame_pointer)?];
                FrameLayout::above(
                    cpu,
                    (cfa_register.into(), cfa_offset.into()),
                    return_slot.into(),
                    slot.into(),
                )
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
            UnwindRule::Cloned => registers.get(0).map(|result| match result {
                0 => Step::Outermost,
                _ => UnwindRule::after_pushing(registers.cpu, 0).apply(bias, registers, stack),
            }),
            UnwindRule::Plain(rule) => rule.apply(registers, stack),
            UnwindRule::General(rule) => rule.apply(bias, registers, stack),
        }
        .unwrap_or(Step::Stuck)
    }
}

impl ValueRule {
    fn new(
        roles: &RegisterRoles,
        register: usize,
        rule: Option<RegisterRule<usize>>,
        row: &UnwindRow<'_>,
    ) -> Option<ValueRule> {
        Some(match rule {
            None if register == roles.sp => ValueRule::CfaPlus(0),
            None if roles.preserved.contains(&register) => ValueRule::RegisterPlus(register, 0),
            Some(RegisterRule::SameValue) if register != roles.pc => ValueRule::RegisterPlus(register, 0),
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
        registers
            .get(register)
            .filter(|_| popped.contains(&slot) && registers.cpu.roles().preserved.contains(&register))
    })
}

impl PlainRule {
    #[inline]
    fn apply(&self, registers: &mut Registers, stack: &StackCopy<'_>) -> Option<Step> {
        let (roles, base) = (registers.cpu.roles(), registers.get(self.cfa_register.into())?);
        let lowest = registers.sp().checked_add((self.return_slot != 0).into())?;
        let cfa = base.checked_add_signed(self.cfa_offset.into()).filter(|&cfa| cfa >= lowest)?;
        let return_address = match self.return_slot {
            0 => registers.get(roles.link?)?,
            slot => stack.word(cfa.checked_add_signed(slot.into())?)?,
        };
        let return_address = registers.without_signature(return_address, self.is_signed);
        if return_address == 0 {
            return Some(Step::Outermost);
        }
        for (&register, offset) in roles.preserved.iter().zip(self.slots) {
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
    fn simplified(self, roles: &RegisterRoles) -> UnwindRule {
        self.as_plain(roles).map_or_else(|| UnwindRule::General(Box::new(self)), UnwindRule::Plain)
    }

    fn as_plain(&self, roles: &RegisterRoles) -> Option<PlainRule> {
        let ValueRule::RegisterPlus(cfa_register, cfa_offset) = self.cfa else { return None };
        let (mut slots, mut return_slot) = ([0; MOST_PRESERVED], 0);
        for (register, recovery) in self.registers.iter().enumerate() {
            match (roles.preserved.iter().position(|&preserved| preserved == register), recovery) {
                (Some(index), &ValueRule::AtCfaPlus(offset @ ..0)) => {
                    slots[index] = offset.try_into().ok()?
                }
                (Some(_), &ValueRule::RegisterPlus(other, 0)) if other == register => {}
                (None, &ValueRule::AtCfaPlus(offset @ ..0)) if register == roles.pc => {
                    return_slot = offset.try_into().ok()?
                }
                (None, &ValueRule::RegisterPlus(other, 0))
                    if register == roles.pc && Some(other) == roles.link => {}
                (None, ValueRule::CfaPlus(0)) if register == roles.sp => {}
                (None, ValueRule::Unknown) if register != roles.pc && register != roles.sp => {}
                _ => return None,
            }
        }
        let (cfa_register, cfa_offset) = (cfa_register.try_into().ok()?, cfa_offset.try_into().ok()?);
        let is_signed = self.is_signed;
        (!self.is_signal_frame).then_some(PlainRule {
            cfa_register,
            cfa_offset,
            return_slot,
            is_signed,
            slots,
        })
    }

    fn apply(&self, bias: u64, registers: &mut Registers, stack: &StackCopy<'_>) -> Option<Step> {
        let (roles, machine) = (registers.cpu.roles(), ExpressionInputs { registers, stack, bias });
        let cfa = self.cfa.value(roles.sp, None, &machine)?;
        let slots_are_stale = self.has_popped_frame_pointer(cfa, &machine);
        let mut caller = registers.clone();
        for (register, recovery) in self.registers.iter().enumerate() {
            let is_stale = slots_are_stale && matches!(recovery, ValueRule::AtExpression(_));
            if !(is_stale && roles.preserved.contains(&register)) {
                caller.set(register, recovery.value(register, Some(cfa), &machine));
            }
        }
        let (pc, sp) =
            (registers.without_signature(caller.get(roles.pc)?, self.is_signed), caller.get(roles.sp)?);
        if pc == 0 && !self.is_signal_frame {
            return Some(Step::Outermost);
        }
        let may_stay =
            self.is_signal_frame || matches!(self.registers[roles.pc], ValueRule::RegisterPlus(..));
        if sp <= registers.sp() && !(may_stay && (pc, sp) != (registers.pc(), registers.sp())) {
            return None;
        }
        caller.move_to(pc, sp);
        *registers = caller;
        Some(if self.is_signal_frame { Step::Interrupted } else { Step::Caller })
    }

    /// A function that gcc realigns finds its slots through rbp, and its rules go on saying so after
    /// rbp is popped. Following them then would give the registers of the caller's caller.
    fn has_popped_frame_pointer(&self, cfa: u64, machine: &ExpressionInputs<'_>) -> bool {
        let rule = &self.registers[machine.registers.cpu.roles().frame_pointer];
        let ValueRule::AtExpression(code) = rule else { return false };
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
