//! Recovers the frame pointer of a blocked thread, which the kernel does not tell.
//!
//! It points at the word below its frame's return address. The prologue says how far up that is, unless the
//! frame has grown since. It is then the first word further up that a call of this function can have left.

use tallyprof_symbols::{Registers, StackCopy};

use super::live_stack::CallChecker;
use crate::modules::code::Code;
use crate::modules::space::{ModuleAddress, Space};

const MOST_GROWTH_BYTES: u64 = 256 << 10;

/// For the frame that is at `place` in its function.
pub fn find(
    place: ModuleAddress,
    registers: &Registers,
    stack: &StackCopy<'_>,
    (space, code): (&Space, &mut Code),
    checker: &mut CallChecker,
) -> Option<u64> {
    let least = {
        let binary = code.file(place)?.binary().ok()?;
        (binary.frame_layout(place.address).top != tallyprof_symbols::FrameTop::AboveStackPointer)
            .then_some(())?;
        registers.sp().checked_add(binary.least_frame_bytes(place.address))?
    };
    for candidate in (least..least.checked_add(MOST_GROWTH_BYTES)?).step_by(8) {
        let found = space.modules.find(registers.unsigned(stack.word(candidate + 8)?).wrapping_sub(1));
        let Some(call) = found.and_then(|(file, offset)| code.locate(file, offset)) else { continue };
        // A signal's handler returns to where no call is.
        if (candidate == least || ends_a_call(call, code)) && checker.accepts(place, call, code) {
            return Some(candidate);
        }
    }
    None
}

fn ends_a_call(last_byte: ModuleAddress, code: &Code) -> bool {
    let binary = code.file(last_byte).and_then(|file| file.binary().ok());
    binary.is_some_and(|it| it.call_before(last_byte.address.wrapping_add(1)).is_some())
}
