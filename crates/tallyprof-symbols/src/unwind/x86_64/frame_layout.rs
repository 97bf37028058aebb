//! The rules that need only the stack pointer and the frame pointer, for a program to follow its own stack quickly.

use gimli::{CfaRule, EndianSlice, LittleEndian, Reader, RegisterRule, X86_64};

use crate::frame_tables::Rules;

/// How to leave a frame that is making a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameLayout {
    /// Where its caller's stack pointer is. The return address is the word below that.
    pub top: FrameTop,
    /// From the register that `top` names.
    pub distance: i32,
    /// Where the caller's frame pointer is saved, from the top. 0 if it is unchanged.
    pub frame_pointer_slot: i16,
}

/// See [`FrameLayout::top`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameTop {
    /// The rule is not so simple.
    Unknown,
    /// There is no caller.
    Outermost,
    /// At the distance from the stack pointer.
    AboveStackPointer,
    /// At the distance from the frame pointer.
    AboveFramePointer,
    /// In the word at the distance from the frame pointer, which points at the caller's. So gcc realigns a stack.
    Saved,
}

impl FrameLayout {
    pub(crate) const fn only(top: FrameTop) -> FrameLayout {
        FrameLayout { top, distance: 0, frame_pointer_slot: 0 }
    }

    pub(super) fn above(register: gimli::Register, distance: i64, slot: i64) -> Option<FrameLayout> {
        let top = match register {
            X86_64::RSP => FrameTop::AboveStackPointer,
            X86_64::RBP => FrameTop::AboveFramePointer,
            _ => return None,
        };
        Some(FrameLayout {
            top,
            distance: distance.try_into().ok()?,
            frame_pointer_slot: slot.try_into().ok()?,
        })
    }

    pub(crate) fn of_rules(
        rules: &Rules,
        code_of: impl Fn(&gimli::UnwindExpression<usize>) -> Option<Vec<u8>>,
    ) -> FrameLayout {
        let layout = match (rules.register(X86_64::RA), rules.cfa(), rules.register(X86_64::RBP)) {
            (Some(RegisterRule::Undefined), ..) => Some(FrameLayout::only(FrameTop::Outermost)),
            (Some(RegisterRule::Offset(-8)), &CfaRule::RegisterAndOffset { register, offset }, saved) => {
                match saved {
                    None | Some(RegisterRule::SameValue) => FrameLayout::above(register, offset, 0),
                    Some(RegisterRule::Offset(slot)) => FrameLayout::above(register, offset, slot),
                    _ => None,
                }
            }
            (
                Some(RegisterRule::Offset(-8)),
                CfaRule::Expression(top),
                Some(RegisterRule::Expression(saved)),
            ) => code_of(top).zip(code_of(&saved)).and_then(|(top, saved)| realigned(&top, &saved)),
            _ => None,
        };
        layout.unwrap_or(FrameLayout::only(FrameTop::Unknown))
    }
}

fn realigned(top: &[u8], saved: &[u8]) -> Option<FrameLayout> {
    const FROM_RBP: u8 = gimli::DW_OP_breg6.0;
    const READ: u8 = gimli::DW_OP_deref.0;
    let ([FROM_RBP, number @ .., READ], [FROM_RBP, 0]) = (top, saved) else { return None };
    let mut number = EndianSlice::new(number, LittleEndian);
    let distance = number.read_sleb128().ok().filter(|_| number.is_empty())?.try_into().ok()?;
    Some(FrameLayout { distance, ..FrameLayout::only(FrameTop::Saved) })
}
