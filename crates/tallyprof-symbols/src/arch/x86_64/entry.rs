//! Tells from the unwinding tables whether code is entered by a call.

use gimli::{CfaRule, RegisterRule, X86_64};

use crate::frame_tables::FrameTables;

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
