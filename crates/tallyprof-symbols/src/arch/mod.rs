//! What depends on the CPU.

pub(crate) mod aarch64;
pub(crate) mod x86_64;
pub(crate) mod x86_64_results;

use crate::elf::Elf;

/// Where the code of a symbol starts: on 32-bit Arm, the lowest bit only selects Thumb mode.
pub(crate) fn code_address(binary: &Elf, symbol_value: u64) -> u64 {
    if binary.headers.machine == object::elf::EM_ARM { symbol_value & !1 } else { symbol_value }
}
