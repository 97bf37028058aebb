//! What one way through some code does to the registers and the stack, in terms of how they were at its start.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::rule::{UnwindRule, ValueRule};
use crate::cpu::{Cpu, MOST_REGISTERS};

const MOST_INSTRUCTIONS: usize = 4096;

/// A register as it was at the start, and a distance from that.
pub(super) type Sum = (usize, i64);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Unknown,
    Is(Sum),
    /// The word that was there at the start.
    At(Sum),
}

impl Value {
    pub fn sum(self) -> Option<Sum> {
        if let Value::Is(sum) = self { Some(sum) } else { None }
    }

    pub fn plus(self, distance: i64) -> Value {
        self.sum().map_or(Value::Unknown, |(base, offset)| Value::Is((base, offset.wrapping_add(distance))))
    }
}

#[derive(Clone)]
pub(super) struct Path {
    cpu: Cpu,
    pub pc: u64,
    pub registers: [Value; MOST_REGISTERS],
    stores: Vec<(Sum, Value)>,
    /// The stack pointer at the last call.
    pub call: Option<Sum>,
}

impl Path {
    pub fn new(cpu: Cpu, pc: u64) -> Path {
        let registers = std::array::from_fn(|register| Value::Is((register, 0)));
        Path { cpu, pc, registers, stores: Vec::new(), call: None }
    }

    /// Follows all ways, the shortest first, until `step` has a result. That queues where a way goes on.
    pub fn search<T>(self, mut step: impl FnMut(Path, &mut VecDeque<Path>) -> Option<T>) -> Option<T> {
        let (sp, mut seen, mut paths) = (self.cpu.roles().sp, FxHashMap::default(), VecDeque::from([self]));
        while let Some(path) = paths.pop_front().filter(|_| seen.len() < MOST_INSTRUCTIONS) {
            match seen.insert(path.pc, path.registers[sp]) {
                // A loop that moves the stack pointer cannot be followed.
                Some(before) if before != path.registers[sp] => return None,
                Some(_) => {}
                None => {
                    if let found @ Some(_) = step(path, &mut paths) {
                        return found;
                    }
                }
            }
        }
        None
    }

    pub fn at(&self, pc: u64) -> Path {
        Path { pc, ..self.clone() }
    }

    pub fn add(&mut self, register: usize, distance: i64) {
        self.registers[register] = self.registers[register].plus(distance);
    }

    pub fn note_call(&mut self) {
        let roles = self.cpu.roles();
        self.call = self.registers[roles.sp].sum().or(self.call);
        let is_overwritten = |register: &usize| *register != roles.sp && !roles.preserved.contains(register);
        (0..roles.pc).filter(is_overwritten).for_each(|register| self.registers[register] = Value::Unknown);
    }

    fn is_in_frame(&self, (base, _): &Sum) -> bool {
        [self.cpu.roles().sp, self.cpu.roles().frame_pointer].contains(base)
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.stores.extend(address.sum().filter(|slot| self.is_in_frame(slot)).map(|slot| (slot, value)));
    }

    pub fn load(&self, address: Value) -> Value {
        let (Some(slot), roles) = (address.sum(), self.cpu.roles()) else { return Value::Unknown };
        // What is pushed after the frame pointer is set is found again below that.
        let may_be_pushed = slot.0 == roles.frame_pointer
            && slot.1 < 0
            && self.stores.iter().any(|((base, _), _)| *base == roles.sp);
        let unwritten = if may_be_pushed { Value::Unknown } else { Value::At(slot) };
        self.stores.iter().rfind(|(other, _)| *other == slot).map_or(unwritten, |&(_, value)| value)
    }

    /// The rule at the start of a path that returns to `return_address`, with the stack pointer at `cfa`.
    pub fn rule_at_start(&self, cfa: Value, return_address: Value) -> Option<UnwindRule> {
        let (base, top) = cfa.sum().filter(|it| self.is_in_frame(it) && it.1 >= 0)?;
        let recovery = |value| match value {
            Value::Is((other, offset)) => ValueRule::RegisterPlus(other, offset),
            Value::At((other, offset)) if other == base => ValueRule::AtCfaPlus(offset.wrapping_sub(top)),
            _ => ValueRule::Unknown,
        };
        let return_address = Some(recovery(return_address)).filter(|it| *it != ValueRule::Unknown)?;
        let cfa = ValueRule::RegisterPlus(base, top);
        Some(UnwindRule::of_frame(self.cpu, cfa, return_address, |register| {
            recovery(self.registers[register])
        }))
    }

    /// The rule at the end of a path from the entry of a function.
    pub fn rule_at_end(&self) -> Option<UnwindRule> {
        let (roles, pushed) = (self.cpu.roles(), if self.cpu.roles().link.is_some() { 0 } else { 8 });
        let leads_to_entry = |register: usize| {
            let (_, distance) = self.registers[register].sum().filter(|it| it.0 == roles.sp)?;
            Some(ValueRule::RegisterPlus(register, i64::wrapping_sub(pushed, distance)))
        };
        let recovery = |register: usize| {
            let own = Value::Is((register, 0));
            match self.stores.iter().find(|((base, _), value)| *base == roles.sp && *value == own) {
                Some(((_, slot), _)) => ValueRule::AtCfaPlus(slot.wrapping_sub(pushed)),
                None if self.registers[register] == own => ValueRule::RegisterPlus(register, 0),
                None => ValueRule::Unknown,
            }
        };
        let cfa = leads_to_entry(roles.sp).or_else(|| leads_to_entry(roles.frame_pointer))?;
        Some(UnwindRule::of_frame(
            self.cpu,
            cfa,
            roles.link.map_or(ValueRule::AtCfaPlus(-8), recovery),
            recovery,
        ))
    }
}
