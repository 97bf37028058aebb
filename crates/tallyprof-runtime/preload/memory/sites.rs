//! Finds the location in the user's own code that an allocation comes from.
//!
//! The recorder is asked once about each return address: whose code it is, and how to leave its frame.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::maps::HashTrie;
use crate::access_layout::{ADDRESS_BITS, CallSite, CodeKind, Site};
use crate::layout::QUESTION_CALL_SITE;
use crate::session::Session;
use crate::{modules, patch, process};

const MOST_FRAMES: usize = 64;

static FRAMES: HashTrie = HashTrie::new();
/// Part of every key, since other code may take the place of what is unloaded.
static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// The top of a stack, as a function that was just called finds it.
#[repr(C)]
pub struct EntryStack {
    frame_pointer: u64,
    returns_to: u64,
}

pub fn forget_frames() {
    UNLOADS.fetch_add(1, Relaxed);
}

pub fn ask(session: Session, question: u64, address: u64) -> CallSite {
    let mut frame = CallSite::UNKNOWN;
    modules::with_code_at(address, |record, bias| {
        let answer = patch::ask(session, record, question, address.wrapping_sub(bias));
        frame = answer.map_or(CallSite::UNKNOWN, CallSite::unpack);
    });
    frame
}

#[inline]
fn frame(call: u64) -> Option<CallSite> {
    let known = FRAMES.slot(call | UNLOADS.load(Relaxed) << ADDRESS_BITS)?;
    if known.load(Relaxed) == 0 {
        process::with_session(|session, _| {
            known.store(ask(session, QUESTION_CALL_SITE, call).pack(), Relaxed)
        });
    }
    Some(known.load(Relaxed)).filter(|&word| word != 0).map(CallSite::unpack)
}

/// The first location on the stack of the highest [`CodeKind`], and whether code without hooks lies on the way.
#[inline]
pub fn location(caller: &EntryStack) -> (u32, bool) {
    let (mut frame_pointer, mut returns_to) = (caller.frame_pointer, caller.returns_to);
    let mut stack_pointer = core::ptr::from_ref(caller).wrapping_add(1) as u64;
    let (mut best, mut lacks_hooks) = (CallSite::UNKNOWN, false);
    for _ in 0..MOST_FRAMES {
        let Some(frame) = returns_to.checked_sub(1).and_then(frame) else { break };
        lacks_hooks |= frame.lacks_hooks;
        if frame.code_kind > best.code_kind || best.location == Site::NOWHERE {
            best = frame;
        }
        let above = if frame.is_from_frame_pointer { frame_pointer } else { stack_pointer }
            .wrapping_add(frame.size.into());
        let is_sane = above > stack_pointer && above - stack_pointer <= CallSite::LARGEST_SIZE.into();
        if frame.code_kind == CodeKind::OwnCode || frame.size == 0 || !is_sane {
            break;
        }
        // SAFETY: the compiler's own tables say that these words are in the frame, which is on our stack.
        unsafe {
            returns_to = (above as *const u64).sub(1).read();
            if frame.frame_pointer_slot != 0 {
                frame_pointer =
                    (above.wrapping_add_signed(frame.frame_pointer_slot.into()) as *const u64).read();
            }
        }
        stack_pointer = above;
    }
    (best.location, lacks_hooks)
}
