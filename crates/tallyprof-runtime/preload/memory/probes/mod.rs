//! What the probes in rewritten code call when they cannot count on their own.

mod operands;
mod system_calls;
#[cfg(target_arch = "x86_64")]
mod x86_64;

#[cfg(target_arch = "x86_64")]
pub use self::x86_64::{PAUSE_WORD, probe};
