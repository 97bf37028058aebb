//! Finds the location in the user's own code that an allocation comes from.
//!
//! The recorder is asked once about each return address: whose code it is.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::access_layout::{CallSite, CodeKind, Site};
use crate::frame_layout::FrameRule;
use crate::frames::{self, EntryStack};
use crate::layout::QUESTION_CALL_SITE;
use crate::process;
use crate::session::Session;
use crate::tables::HashTrie;

const MOST_FRAMES: usize = 64;

/// With the row of its frame's rule, by [`frames::key_of`] its return address.
static CALL_SITES: HashTrie<[AtomicU64; 2]> = HashTrie::new();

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

/// The first location on the stack of the highest [`CodeKind`], and whether code without hooks lies on the way.
#[inline]
pub fn location(entry: &EntryStack) -> (u32, bool) {
    let (mut frame, mut stack) = entry.caller();
    let (mut best, mut lacks_hooks) = (CallSite::UNKNOWN, false);
    for _ in 0..MOST_FRAMES {
        let Some((call, rule)) = call_site(frame.returns_to) else { break };
        lacks_hooks |= call.lacks_hooks;
        if call.code_kind > best.code_kind || best.location == Site::NOWHERE {
            best = call;
        }
        let caller = (call.code_kind != CodeKind::OwnCode).then(|| frame.caller(rule, &mut stack));
        let Some((caller, _)) = caller.flatten() else { break };
        frame = caller;
    }
    (best.location, lacks_hooks)
}
