//! Recovers the frame pointer of a blocked thread, which the kernel does not tell.
//!
//! It points at the word below its frame's return address. The prologue says how far up that is, unless the
//! frame has grown since. It is then the first word further up that a call of this function can have left.

use iced_x86::{Decoder, DecoderOptions};
use tallyprof_symbols::StackCopy;

use super::live_stack::CallChecker;
use crate::modules::code::Code;
use crate::modules::space::{ModuleAddress, Space};

const MOST_GROWTH_BYTES: u64 = 256 << 10;
const CALL_BYTES: std::ops::RangeInclusive<u64> = 2..=7;

/// For the frame that is at `place` in its function.
pub fn find(
    place: ModuleAddress,
    stack_pointer: u64,
    stack: &StackCopy<'_>,
    (space, code): (&Space, &mut Code),
    checker: &mut CallChecker,
) -> Option<u64> {
    let least = {
        let binary = code.file(place)?.binary().ok()?;
        (binary.frame_layout(place.address).top != tallyprof_symbols::FrameTop::AboveStackPointer)
            .then_some(())?;
        stack_pointer.checked_add(binary.least_frame_bytes(place.address))?
    };
    for candidate in (least..least.checked_add(MOST_GROWTH_BYTES)?).step_by(8) {
        let found = space.modules.find(stack.word(candidate + 8)?.wrapping_sub(1));
        let Some(call) = found.and_then(|(file, offset)| code.locate(file, offset)) else { continue };
        // A signal's handler returns to where no call is.
        if (candidate == least || ends_a_call(call, code)) && checker.accepts(place, call, code) {
            return Some(candidate);
        }
    }
    None
}

fn ends_a_call(last_byte: ModuleAddress, code: &Code) -> bool {
    let Some(binary) = code.file(last_byte).and_then(|file| file.binary().ok()) else { return false };
    CALL_BYTES.into_iter().any(|length| {
        let bytes = binary.bytes_at(last_byte.address.wrapping_sub(length - 1), length).unwrap_or_default();
        let instruction = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
        instruction.len() as u64 == length
            && (instruction.is_call_near() || instruction.is_call_near_indirect())
    })
}
