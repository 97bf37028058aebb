//! The rules that need only the stack pointer and the frame pointer, for a program to follow its own stack quickly.

use gimli::{CfaRule, EndianSlice, LittleEndian, Reader, RegisterRule};

use crate::cpu::Cpu;
use crate::frame_tables::Rules;

/// How to leave a frame that is making a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameLayout {
    /// Where its caller's stack pointer is.
    pub top: FrameTop,
    /// From the register that `top` names.
    pub distance: i32,
    /// Where the return address is, from the top. 0 if it is still in the link register.
    pub return_slot: i32,
    /// Where the caller's frame pointer is saved, from the top. 0 if it is unchanged.
    pub frame_pointer_slot: i32,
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
        FrameLayout { top, distance: 0, return_slot: -8, frame_pointer_slot: 0 }
    }

    pub(super) fn above(
        cpu: Cpu,
        (register, distance): (usize, i64),
        return_slot: i64,
        slot: i64,
    ) -> Option<FrameLayout> {
        let top = match cpu.roles() {
            roles if register == roles.sp => FrameTop::AboveStackPointer,
            roles if register == roles.frame_pointer => FrameTop::AboveFramePointer,
            _ => return None,
        };
        let [distance, return_slot, slot] = [distance, return_slot, slot].map(|it| i32::try_from(it).ok());
        Some(FrameLayout { top, distance: distance?, return_slot: return_slot?, frame_pointer_slot: slot? })
    }

    pub(crate) fn of_rules(
        cpu: Cpu,
        rules: &Rules,
        code_of: impl Fn(&gimli::UnwindExpression<usize>) -> Option<Vec<u8>>,
    ) -> FrameLayout {
        let (roles, rule_of) = (cpu.roles(), |register| rules.register(gimli::Register(register as u16)));
        let slot = |rule| match rule {
            None | Some(RegisterRule::SameValue) => Some(0),
            Some(RegisterRule::Offset(slot)) => Some(slot),
            _ => None,
        };
        let layout =
            match (rule_of(roles.link.unwrap_or(roles.pc)), rules.cfa(), rule_of(roles.frame_pointer)) {
                (Some(RegisterRule::Undefined), ..) => Some(FrameLayout::only(FrameTop::Outermost)),
                (returns, &CfaRule::RegisterAndOffset { register, offset }, saved) => {
                    let slots = slot(returns).filter(|&it| it == -8 || roles.link.is_some()).zip(slot(saved));
                    slots.and_then(|(returns, saved)| {
                        FrameLayout::above(cpu, (register.0.into(), offset), returns, saved)
                    })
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
