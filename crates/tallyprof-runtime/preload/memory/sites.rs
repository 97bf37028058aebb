//! Finds the location in the user's own code that an allocation comes from.
//!
//! The recorder is asked once about each return address: whose code it is.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::access_layout::{Allocations, CallSite, CodeKind, Site, Typing};
use crate::frame_layout::FrameRule;
use crate::frames::{self, EntryStack};
use crate::layout::QUESTION_CALL_SITE;
use crate::process;
use crate::session::Session;
use crate::tables::HashTrie;

const MOST_FRAMES: usize = 64;

/// With the row of its frame's rule, by [`frames::key_of`] its return address.
static CALL_SITES: HashTrie<[AtomicU64; 2], 512> = HashTrie::new();

pub fn ask(session: Session, question: u64, address: u64) -> CallSite {
    frames::ask(session, question, address).map_or(CallSite::UNKNOWN, CallSite::unpack)
}

#[inline]
fn call_site(returns_to: u64) -> Option<(CallSite, FrameRule)> {
    let ([site, row], call) = (CALL_SITES.slot(frames::key_of(returns_to))?, returns_to.checked_sub(1)?);
    if site.load(Acquire) == 0 {
        row.store(frames::describe(returns_to).1.row(0), Relaxed);
        process::with_session(|session, _| {
            site.store(ask(session, QUESTION_CALL_SITE, call).pack(), Release)
        });
    }
    let site = Some(site.load(Acquire)).filter(|&word| word != 0)?;
    Some((CallSite::unpack(site), FrameRule::of(row.load(Relaxed))))
}

/// What an allocation's stack tells.
pub struct AllocationSite {
    /// The first of the highest [`CodeKind`].
    pub location: u32,
    /// Whether code without hooks lies on the way there.
    pub lacks_hooks: bool,
    /// As in [`Allocations`].
    pub typed_at: u64,
}

#[inline]
pub fn find(entry: &EntryStack) -> AllocationSite {
    let (mut frame, mut stack) = entry.caller();
    let (mut best, mut lacks_hooks, mut typed_at) = (CallSite::UNKNOWN, false, None);
    for _ in 0..MOST_FRAMES {
        let Some((call, rule)) = call_site(frame.returns_to) else { break };
        lacks_hooks |= call.lacks_hooks;
        typed_at = typed_at.or(match call.typing {
            Typing::Unknown => Some(Allocations::UNTYPED),
            Typing::PassedOn => None,
            Typing::Known => Some(call.location.into()),
        });
        if call.code_kind > best.code_kind || best.location == Site::NOWHERE {
            best = call;
        }
        let caller = (call.code_kind != CodeKind::OwnCode).then(|| frame.caller(rule, &mut stack));
        let Some((caller, _)) = caller.flatten() else { break };
        frame = caller;
    }
    AllocationSite {
        location: best.location,
        lacks_hooks,
        typed_at: typed_at.unwrap_or(Allocations::UNTYPED),
    }
}
