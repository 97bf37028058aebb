//! The registers and unwinding rules of x86-64.

mod expression;
mod look_ahead;
mod registers;
mod rule;
mod rule_finder;

pub use registers::Registers;
pub use rule::FrameLayout;
pub(crate) use rule::UnwindRule;
pub(crate) use rule_finder::find_rule;
