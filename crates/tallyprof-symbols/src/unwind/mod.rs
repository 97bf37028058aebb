//! One step from a frame to its caller, by the tables that compilers write for exceptions.

mod step;
mod x86_64;

use std::cell::RefCell;

use rustc_hash::FxHashMap;

pub use self::step::{StackCopy, Step};
use self::x86_64::UnwindRule;
pub(crate) use self::x86_64::find_rule;
pub use self::x86_64::{FrameLayout, Registers};
use crate::layout::CodeLayout;

/// Remembers the rule of each address, apart for program counters and return addresses.
#[derive(Default)]
pub(crate) struct RuleCache {
    rules: RefCell<FxHashMap<(u64, bool), UnwindRule>>,
}

impl RuleCache {
    pub fn step(
        &self,
        layout: &CodeLayout,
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
