//! Finds code that installs a seccomp filter with a system call of its own, which the runtime cannot see.

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use tallyprof_symbols::Binary;

const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// How far from its instruction a call's number and first argument are looked for.
const NEAR_BYTES: u64 = 128;
const LONGEST_FUNCTION: u64 = 1 << 20;

pub fn installs_any(binary: &Binary) -> bool {
    let Some(text) = binary.sections().into_iter().find(|section| section.name == ".text") else {
        return false;
    };
    let start = text.addresses.start;
    let code = binary.bytes_at(start, text.addresses.end - start).unwrap_or_default();
    let has_number = |at: &usize| {
        let before = &code[at.saturating_sub(NEAR_BYTES as usize)..*at];
        let numbers = [libc::SYS_seccomp, libc::SYS_prctl].map(|number| (number as u32).to_le_bytes());
        numbers.iter().any(|number| memchr::memmem::find(before, number).is_some())
    };
    memchr::memmem::find_iter(&code, &SYSCALL).filter(has_number).any(|at| {
        let entry = binary.entry_at(start + at as u64).and_then(|entry| entry.checked_sub(start));
        let function = entry.and_then(|entry| code.get(entry as usize..at + SYSCALL.len()));
        function.is_some_and(|code| code.len() as u64 <= LONGEST_FUNCTION && ends_by_installing(code))
    })
}

/// `code` reaches from a function's entry to what may be a `syscall`, or the middle of another instruction.
fn ends_by_installing(code: &[u8]) -> bool {
    let near_end = |it: &iced_x86::Instruction| it.ip() + NEAR_BYTES >= code.len() as u64;
    let last = Vec::from_iter(Decoder::new(64, code, DecoderOptions::NONE).into_iter().filter(near_end));
    let has = |number: i64| {
        last.iter()
            .any(|it| (0..it.op_count()).any(|operand| it.try_immediate(operand).ok() == Some(number as u64)))
    };
    last.last().is_some_and(|it| it.mnemonic() == Mnemonic::Syscall)
        && (has(libc::SYS_seccomp) || (has(libc::SYS_prctl) && has(libc::PR_SET_SECCOMP.into())))
}
