//! One step from a frame to its caller, by the tables that compilers write for exceptions.

mod tables;

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::arch::x86_64::{Registers, Rule, find_rule};
use crate::layout::Layout;
pub(crate) use tables::{FrameTables, Row};

/// A copy of run-time memory, from the sampled stack pointer upwards.
#[derive(Clone, Copy, Debug)]
pub struct StackCopy<'a> {
    /// The run-time address of the first byte.
    pub start: u64,
    /// The memory.
    pub bytes: &'a [u8],
}

/// The outcome of one step of unwinding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The registers are now the caller's, and their program counter is a return address.
    Caller,
    /// The registers are now those of the code that a signal interrupted; the program counter is exact.
    Interrupted,
    /// The frame has no caller, so the stack is complete.
    Outermost,
    /// The caller cannot be known: there is no rule, the copy is too short, or the rule leads nowhere.
    Stuck,
}

impl StackCopy<'_> {
    #[inline]
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        self.bytes_from(address)?.first_chunk().copied().map(u64::from_le_bytes)
    }

    pub(crate) fn integer(&self, address: u64, size: usize) -> Option<u64> {
        let mut word = [0; 8];
        word.get_mut(..size)?.copy_from_slice(self.bytes_from(address)?.get(..size)?);
        Some(u64::from_le_bytes(word))
    }

    #[inline]
    fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(address.checked_sub(self.start)?).ok()?..)
    }
}

/// Remembers the rule of each address, apart for program counters and return addresses.
#[derive(Default)]
pub(crate) struct Unwinder {
    rules: RefCell<FxHashMap<(u64, bool), Rule>>,
}

impl Unwinder {
    pub fn step(
        &self,
        layout: &Layout,
        address: u64,
        bias: u64,
        registers: &mut Registers,
        stack: &StackCopy<'_>,
    ) -> Step {
        let is_return = registers.pc().wrapping_sub(bias) != address;
        let mut rules = self.rules.borrow_mut();
        let rule = rules.entry((address, is_return)).or_insert_with(|| find_rule(layout, address, is_return));
        rule.apply(bias, registers, stack)
    }
}
