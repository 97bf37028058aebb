//! Machine code as text, whichever CPU reads the profile.

mod aarch64;
mod arrows;
mod instruction;
mod x86;

use tallyprof_profile::MachineCode;

pub(crate) use self::arrows::arrows;
use self::instruction::Instruction;

/// ELF's numbers for CPUs.
const I386: u32 = 3;
const X86_64: u32 = 62;
const AARCH64: u32 = 183;

/// In order of address. `None` for a CPU whose code cannot be read.
pub(crate) fn disassemble(code: &MachineCode) -> Option<Vec<Instruction>> {
    match code.machine {
        I386 => Some(x86::disassemble(code, 32)),
        X86_64 => Some(x86::disassemble(code, 64)),
        AARCH64 => Some(aarch64::disassemble(code)),
        _ => None,
    }
}
