//! Finds the frame that holds data which threads share on a stack.
//!
//! Only a thread itself can follow its stack. It notes its frames whenever it starts, wakes or waits for another.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::owners;
use super::shards::{ProcessCounts, StackFrames};
use crate::access_layout::{Owner, SiteKind};
use crate::arch::{self, Syscall};
use crate::frames::{self, Frame};
use crate::kernel;
use crate::sharing_layout::Watch;

impl StackFrames {
    pub fn note(&self, mut frame: Frame) {
        let (mut stack, mut count) = (frame.stack(), 0);
        arch::add_to_word(&self.version, 1);
        for words in &self.frames {
            let Some((caller, _)) = frame.caller(frames::describe(frame.returns_to).1, &mut stack) else {
                break;
            };
            let Frame { returns_to, stack_pointer, frame_pointer, .. } = frame;
            let values =
                [returns_to - 1, stack_pointer, frame_pointer, caller.stack_pointer, caller.returns_to];
            words.iter().zip(values).for_each(|(word, value)| word.store(value, Release));
            (frame, count) = (caller, count + 1);
        }
        self.count.store(count, Release);
        arch::add_to_word(&self.version, 1);
    }

    fn around(&self, address: u64) -> Option<[u64; 5]> {
        let version = Some(self.version.load(Acquire)).filter(|version| version % 2 == 0)?;
        let noted = self.frames.iter().take(self.count.load(Acquire) as usize);
        let mut all = noted.map(|words| words.each_ref().map(|word| word.load(Acquire)));
        let found = all.find(|&[_, bottom, _, top, _]| (bottom..top).contains(&address));
        found.filter(|_| self.version.load(Acquire) == version)
    }
}

/// Tells a watch the frame around `address`, if its function has not returned since it was noted.
#[cold]
pub fn find(counts: &ProcessCounts, address: u64, watch: &Watch) {
    let is_still_there = |&[.., top, returns_to]: &[u64; 5]| {
        // SAFETY: the word is aligned, as it was read before, and the kernel has just read it.
        kernel::is_readable(top as usize - 8)
            && unsafe { ((top - 8) as *const u64).read_volatile() } == returns_to
    };
    if Owner(watch.owners[0].load(Relaxed)).site().kind() != SiteKind::Stack
        || !kernel::allows(Syscall::Sigprocmask)
    {
        return;
    }
    let found = counts.shards.iter().filter_map(|shard| shard.frames.around(address)).find(is_still_there);
    if let Some([code, stack_pointer, frame_pointer, top, _]) = found {
        let values = [owners::code_at(code).0, stack_pointer, frame_pointer, top];
        watch.frame.iter().zip(values).rev().for_each(|(word, value)| word.store(value, Release));
    }
}
