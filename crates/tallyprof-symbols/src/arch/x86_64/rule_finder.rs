//! Finds the rule for an address: from the tables, or else where the answer is certain.

use std::ops::Range;

use gimli::{CfaRule, RegisterRule, X86_64};
use object::elf;

use super::{ENDBR64, Rule};
use crate::layout::Layout;
use crate::unwind::FrameTables;

const ENTRY_CODE_NAMES: [&str; 3] = ["_start", "_dl_start_user", "__start_context"];

/// Bounds the hand-written code at the root of a stack, where no symbol does.
const LONGEST_ENTRY_CODE: u64 = 96;

/// `mov %rbx, %rsp`, with which glibc's `__start_context` begins, as no called function can.
const START_CONTEXT: &[u8] = &[0x48, 0x89, 0xdc];

/// `is_return` tells that `address` is one less than a return address.
pub(crate) fn find_rule(layout: &Layout, address: u64, is_return: bool) -> Rule {
    if !layout.binary.is_x86_64() {
        return Rule::Stuck;
    }
    // `makecontext` plants a return address that follows no call.
    let pc = address.wrapping_add(is_return.into());
    if layout.frames().extent_at(pc).is_some_and(|extent| is_start_context(layout, extent)) {
        return Rule::Outermost;
    }
    match layout.frames().row_at(address) {
        Some(row) => Rule::from_row(&row),
        None if layout.frames().extent_at(address).is_some() => None,
        None => rule_without_table(layout, address, is_return),
    }
    .unwrap_or(Rule::Stuck)
}

/// Tells most cold parts from functions in stripped code: they start in the midst of a frame.
pub(crate) fn starts_like_a_function(frames: &FrameTables, start: u64) -> bool {
    let has_no_caller =
        || frames.ask_at(start, |rules| rules.register(X86_64::RA) == Some(RegisterRule::Undefined));
    is_as_after_a_call(frames, start) == Some(true) || has_no_caller() == Some(true)
}

/// Whether the return address is on top of the stack. `None` where no table says.
pub(crate) fn is_as_after_a_call(frames: &FrameTables, address: u64) -> Option<bool> {
    frames.ask_at(address, |rules| {
        *rules.cfa() == CfaRule::RegisterAndOffset { register: X86_64::RSP, offset: 8 }
            && rules.register(X86_64::RA) == Some(RegisterRule::Offset(-8))
    })
}

pub(crate) fn is_program_start(layout: &Layout, address: u64) -> bool {
    address == layout.binary.headers.entry && is_started_by_kernel(layout)
}

fn is_start_context(layout: &Layout, extent: Range<u64>) -> bool {
    extent.end - extent.start <= LONGEST_ENTRY_CODE
        && layout
            .binary
            .bytes_at(extent.start, (ENDBR64.len() + START_CONTEXT.len()) as u64)
            .is_some_and(|code| code.strip_prefix(ENDBR64).unwrap_or(&code).starts_with(START_CONTEXT))
}

fn rule_without_table(layout: &Layout, address: u64, is_return: bool) -> Option<Rule> {
    if let Some(plt) = layout.plt_holding(address) {
        return plt.words_pushed(address).filter(|_| !is_return).map(Rule::after_pushing);
    }
    let Some((range, piece)) = layout.symbols().piece_at(address) else {
        return is_nameless_entry_code(layout, address).then_some(Rule::Outermost);
    };
    let has_entry_name =
        layout.symbols().name(range.start).is_some_and(|name| ENTRY_CODE_NAMES.contains(&&*name));
    if has_entry_name || is_program_start(layout, range.start) {
        return Some(Rule::Outermost);
    }
    let follows_endbr =
        || layout.binary.bytes_at(range.start, ENDBR64.len() as u64).is_some_and(|c| c == ENDBR64);
    let is_untouched =
        address == range.start || (address - range.start == ENDBR64.len() as u64 && follows_endbr());
    (piece.is_callable && is_untouched && !is_return).then(|| Rule::after_pushing(0))
}

fn is_nameless_entry_code(layout: &Layout, address: u64) -> bool {
    let entry = layout.binary.headers.entry;
    let end =
        layout.frames().next_start(entry).unwrap_or(u64::MAX).min(entry.saturating_add(LONGEST_ENTRY_CODE));
    (entry..end).contains(&address)
        && layout.frames().extent_at(entry).is_none()
        && is_started_by_kernel(layout)
}

/// A library's entry point means nothing: linkers have set it to the start of its code.
fn is_started_by_kernel(layout: &Layout) -> bool {
    let headers = &layout.binary.headers;
    let is_loader = || layout.dynamic_symbols().defines_any(&["_r_debug", "_dl_debug_state"]);
    headers.kind == elf::ET_EXEC || headers.interpreter.is_some() || is_loader()
}
