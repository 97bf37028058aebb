//! Finds the unwinding rule for an address on aarch64: from the tables, or else from the code itself.

mod look_ahead;
mod prologue;

pub(super) use self::prologue::least_frame_bytes;
use super::rule::UnwindRule;
use crate::cpu::Cpu::Aarch64;
use crate::layout::CodeLayout;

/// `mov x8, #139` and `svc #0`: `rt_sigreturn`.
const SIGNAL_RETURN: [u8; 8] = [0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4];
/// The word of a signal's frame that holds x0. The other registers follow.
const FIRST_CONTEXT_WORD: i64 = 39;

pub(super) fn find_rule(layout: &CodeLayout, address: u64, is_return: bool) -> Option<UnwindRule> {
    let pc = address.wrapping_add(is_return.into());
    let starts_before = |distance: &u64| {
        layout.binary.bytes_at(pc.wrapping_sub(*distance), 8).is_some_and(|it| it == SIGNAL_RETURN)
    };
    // Where the vDSO has a table for it, that knows of only two registers.
    if [0, 4, 8][..if is_return { 1 } else { 3 }].iter().any(starts_before) {
        return Some(UnwindRule::signal_return(Aarch64, (FIRST_CONTEXT_WORD..).take(33)));
    }
    match (layout.frames().row_at(address), layout.plt_holding(address)) {
        (Some(row), _) => UnwindRule::from_row(Aarch64, &row),
        _ if layout.frames().extent_at(address).is_some() => None,
        (_, Some(plt)) => plt.words_pushed(address).map(|words| UnwindRule::after_pushing(Aarch64, words)),
        _ if layout.entry_at(address).is_some_and(|entry| layout.is_program_start(entry)) => {
            Some(UnwindRule::Outermost)
        }
        _ => look_ahead::rule(layout, pc, is_return),
    }
}
