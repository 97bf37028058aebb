//! One step from a frame to its caller, by the tables that compilers write for exceptions.

mod aarch64;
mod frame_layout;
mod path;
mod registers;
mod rule;
mod step;
mod x86_64;

use std::ops::Range;

pub use self::frame_layout::{FrameLayout, FrameTop};
pub use self::registers::Registers;
pub(crate) use self::rule::UnwindRule;
pub use self::step::{StackCopy, Step};
use crate::cpu::Cpu;
use crate::layout::CodeLayout;

/// With shrink-wrapping, the frame is made only after the quick ways out.
pub(crate) const PROLOGUE_REACH: u64 = 512;

/// `is_return` tells that `address` is one less than a return address.
pub(crate) fn find_rule(layout: &CodeLayout, address: u64, is_return: bool) -> UnwindRule {
    let find = |cpu| match cpu {
        Cpu::X86_64 => x86_64::find_rule(layout, address, is_return),
        Cpu::Aarch64 => aarch64::find_rule(layout, address, is_return),
    };
    layout.binary.cpu().and_then(find).unwrap_or(UnwindRule::Stuck)
}

/// How many bytes lie at least between the stack pointer and the frame pointer, after this start of a function.
pub(crate) fn least_frame_bytes(cpu: Cpu, code: &[u8]) -> u64 {
    match cpu {
        Cpu::X86_64 => x86_64::least_frame_bytes(code),
        Cpu::Aarch64 => aarch64::least_frame_bytes(code),
    }
}

/// Of the frame whose call instruction holds `address`.
pub(crate) fn find_layout(layout: &CodeLayout, address: u64) -> FrameLayout {
    let Some(cpu) = layout.binary.cpu() else { return FrameLayout::only(FrameTop::Unknown) };
    let realigned = || {
        layout
            .frames()
            .row_at(address)
            .map(|row| FrameLayout::of_rules(cpu, &row.rules, |it| row.expression(it)))
    };
    find_rule(layout, address, true)
        .frame_layout(cpu)
        .or_else(realigned)
        .unwrap_or(FrameLayout::only(FrameTop::Unknown))
}

/// Where each layout starts in `code`. `None` where `.eh_frame` has none, and at each function's last byte: there
/// `makecontext` may have planted the address of the next.
pub(crate) fn find_layouts(layout: &CodeLayout, code: Range<u64>) -> Vec<(u64, Option<FrameLayout>)> {
    let Some(cpu) = layout.binary.cpu() else { return Vec::new() };
    let mut all = Vec::<(u64, Option<FrameLayout>)>::new();
    let mut push = |start: u64, layout| {
        let start = start.max(code.start);
        all.pop_if(|last| last.0 == start);
        if code.contains(&start) && all.last().is_none_or(|last| last.0 < start && last.1 != layout) {
            all.push((start, layout));
        }
    };
    layout.frames().rows_in(code.clone(), |rules, function_end, code_of| {
        push(rules.start_address(), Some(FrameLayout::of_rules(cpu, rules, code_of)));
        if rules.end_address() >= function_end {
            push(function_end.saturating_sub(1), None);
        }
    });
    all
}
