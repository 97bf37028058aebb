//! Finds the unwinding rule for an address on x86-64: from the tables, or else from the code itself.

mod look_ahead;
mod prologue;

use std::ops::Range;

pub(super) use self::prologue::least_frame_bytes;
use super::rule::UnwindRule;
use crate::arch::x86_64::ENDBR64;
use crate::arch::x86_64::SIGNAL_RETURNS;
use crate::cpu::Cpu::X86_64;
use crate::layout::CodeLayout;

/// For each register, the word of a `ucontext_t` that holds it.
const CONTEXT_WORDS: [i64; 17] = [18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12, 21];

/// `mov %eax, %edi` and the system call `exit`, to which a thread's routine returns in musl's `clone`.
const END_OF_THREAD: &[u8] = &[0x89, 0xc7, 0x31, 0xc0, 0xb0, 0x3c, 0x0f, 0x05];

const ENTRY_CODE_NAMES: [&str; 3] = ["_start", "_dl_start_user", "__start_context"];

/// Bounds the hand-written code at the root of a stack, where no symbol does.
const LONGEST_ENTRY_CODE: u64 = 96;

/// `mov %rbx, %rsp`, with which glibc's `__start_context` begins, as no called function can.
const START_CONTEXT: &[u8] = &[0x48, 0x89, 0xdc];

const SYSCALL_BYTES: usize = 2;

pub(super) fn find_rule(layout: &CodeLayout, address: u64, is_return: bool) -> Option<UnwindRule> {
    // `makecontext` plants a return address that follows no call.
    let pc = address.wrapping_add(is_return.into());
    if layout.frames().extent_at(pc).is_some_and(|extent| is_start_context(layout, extent)) {
        return Some(UnwindRule::Outermost);
    }
    if layout.frames().extent_at(pc).is_none() && is_signal_return(layout, pc, is_return) {
        return Some(UnwindRule::signal_return(X86_64, CONTEXT_WORDS));
    }
    match layout.frames().row_at(address) {
        Some(row) => UnwindRule::from_row(X86_64, &row),
        None if layout.frames().extent_at(address).is_some() => None,
        None if follows(layout, pc, 0, END_OF_THREAD) => Some(UnwindRule::Outermost),
        None => rule_without_table(layout, address, is_return).or_else(|| {
            let (_, function) = layout.symbols().piece_at(address).filter(|(_, it)| it.is_callable)?;
            look_ahead::rule_from_entry(layout, function.entry, pc)
        }),
    }
}

fn is_start_context(layout: &CodeLayout, extent: Range<u64>) -> bool {
    let code = || layout.binary.bytes_at(extent.start, (ENDBR64.len() + START_CONTEXT.len()) as u64);
    extent.end - extent.start <= LONGEST_ENTRY_CODE
        && code().is_some_and(|code| code.strip_prefix(ENDBR64).unwrap_or(&code).starts_with(START_CONTEXT))
}

fn rule_without_table(layout: &CodeLayout, address: u64, is_return: bool) -> Option<UnwindRule> {
    if let Some(plt) = layout.plt_holding(address) {
        return plt
            .words_pushed(address)
            .filter(|_| !is_return)
            .map(|words| UnwindRule::after_pushing(X86_64, words));
    }
    let symbol = layout.symbols().piece_at(address);
    let is_entry_code = |start| {
        layout.symbols().name(start).is_some_and(|name| ENTRY_CODE_NAMES.contains(&&*name))
            || layout.is_program_start(start)
    };
    if symbol.map_or_else(|| is_nameless_entry_code(layout, address), |it| is_entry_code(it.0.start)) {
        return Some(UnwindRule::Outermost);
    }
    if is_return {
        return look_ahead::rule(layout, address.wrapping_add(1), true);
    }
    let is_untouched =
        |bytes| bytes == 0 || (bytes == ENDBR64.len() as u64 && follows(layout, address, bytes, ENDBR64));
    if symbol.is_some_and(|(range, piece)| piece.is_callable && is_untouched(address - range.start)) {
        return Some(UnwindRule::after_pushing(X86_64, 0));
    }
    is_after_clone(layout, address)
        .then_some(UnwindRule::Cloned)
        .or_else(|| look_ahead::rule(layout, address, false))
}

/// Whether `code` starts so many bytes before `address`.
fn follows(layout: &CodeLayout, address: u64, distance: u64, code: &[u8]) -> bool {
    layout.binary.bytes_at(address.wrapping_sub(distance), code.len() as u64).as_deref() == Some(code)
}

/// While the kernel is at work, the program counter is past the end of that code, and of its table.
fn is_signal_return(layout: &CodeLayout, pc: u64, is_return: bool) -> bool {
    SIGNAL_RETURNS.iter().any(|code| {
        let places = [0, code.len() - SYSCALL_BYTES, code.len()];
        let places = if is_return { &places[..1] } else { &places };
        places.iter().any(|&it| follows(layout, pc, it as u64, code))
    })
}

/// glibc ends the table of `clone` and `clone3` before the system call, after which two threads run
/// `test %rax, %rax`, `jl` to the error and `jz` to the new thread's start.
fn is_after_clone(layout: &CodeLayout, address: u64) -> bool {
    let has_call_before =
        |distance: u64| match layout.binary.bytes_at(address.wrapping_sub(distance), 12).as_deref() {
            Some([0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, _, 0x74, ..]) => distance <= 7,
            Some([0x0f, 0x05, 0x48, 0x85, 0xc0, 0x0f, 0x8c, _, _, _, _, 0x74]) => true,
            _ => false,
        };
    [2, 5, 7, 11].into_iter().any(has_call_before)
}

fn is_nameless_entry_code(layout: &CodeLayout, address: u64) -> bool {
    let entry = layout.binary.headers.entry;
    let end =
        layout.frames().next_start(entry).unwrap_or(u64::MAX).min(entry.saturating_add(LONGEST_ENTRY_CODE));
    (entry..end).contains(&address)
        && layout.frames().extent_at(entry).is_none()
        && layout.is_program_start(entry)
}
