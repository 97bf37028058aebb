//! Finds the node for the calling thread's stack.
//!
//! Most of a stack is as it was at the last allocation. Those frames are only checked, by loads that do not wait for
//! each other. The rest are unwound, by rules that the thread keeps for each return address.

use super::tree::Tree;
use crate::arch;
use crate::frame_layout::{FrameRule, Top};
use crate::frames::{self, EntryStack, Frame, StackReader};
use crate::heap_layout::{PRUNED, TRUNCATED, WHOLE};

const MOST_FRAMES: usize = 2048;
const CACHED_CALLS: usize = 2048;
/// Recursion makes new stacks for ever. Past so many nodes, a new stack has each call only once.
const EXACT_NODES: u64 = 1 << 17;
/// Past so many it has only its innermost calls, and past twice that none.
const WHOLE_NODES: u64 = 1 << 19;
const INNERMOST: usize = 12;
const NO_ROOM: u32 = 0;

#[derive(Clone, Copy)]
struct Call {
    returns_to: u64,
    place: u64,
    rule: FrameRule,
}

#[derive(Clone, Copy)]
struct Level {
    frame: Frame,
    /// Where its caller's frame pointer is saved, or 0.
    slot: u64,
    place: u64,
    node: u32,
    needs_frame_pointer: bool,
    /// The same, of it or any level further out.
    any_needs_it: bool,
}

/// Valid as zeros.
#[repr(C)]
pub struct Stacks {
    unloads: u64,
    depth: usize,
    /// The latest stack, outermost first.
    levels: [Level; MOST_FRAMES],
    /// What is being unwound, innermost first.
    inner: [Level; MOST_FRAMES],
    calls: [Call; CACHED_CALLS],
}

impl Stacks {
    /// Another thread is taking over.
    pub fn forget_latest(&mut self) {
        self.depth = 0;
    }

    #[inline]
    pub fn node(&mut self, entry: &EntryStack, tree: &mut Tree) -> Option<u32> {
        if self.unloads != frames::unloads() {
            self.forget_code();
        }
        let (mut frame, mut stack) = entry.caller();
        let (mut kept, mut count) = (self.depth.min(MOST_FRAMES), 0);
        let mut node = loop {
            while kept > 0 && self.levels[kept - 1].frame.stack_pointer < frame.stack_pointer {
                kept -= 1;
            }
            let same = |it: &&Level| {
                (it.frame.stack_pointer, it.frame.returns_to) == (frame.stack_pointer, frame.returns_to)
            };
            if let Some(level) =
                self.levels[..kept].last().filter(same).filter(|_| kept + count <= MOST_FRAMES)
            {
                match changed_level(&self.levels[..kept], frame.frame_pointer, &mut stack) {
                    None => break level.node,
                    Some(changed) => kept = changed,
                }
            }
            let Call { place, rule, .. } = self.call(frame.returns_to);
            let caller = frame.caller(rule, &mut stack);
            let (slot, needs) =
                (caller.map_or(0, |it| it.1), matches!(rule.top, Top::AboveFramePointer | Top::Saved));
            self.inner[count] =
                Level { frame, slot, place, node: NO_ROOM, needs_frame_pointer: needs, any_needs_it: needs };
            count += 1;
            match caller {
                Some((caller, _)) if caller.returns_to != 0 && count < MOST_FRAMES => frame = caller,
                _ => {
                    kept = 0;
                    let is_whole =
                        rule.top == Top::Outermost || caller.is_some_and(|it| it.0.returns_to == 0);
                    break if is_whole { WHOLE } else { TRUNCATED };
                }
            }
        };
        let mut any_needs_it = self.levels[..kept].last().is_some_and(|it| it.any_needs_it);
        self.depth = kept + count;
        for (depth, level) in (kept..).zip(self.inner[..count].iter().rev()) {
            let outer = if depth + 1 < kept + count { &self.levels[..depth] } else { &[] };
            node = tree.callee(node, level.place).or_else(|| new_node(node, level.place, outer, tree))?;
            any_needs_it |= level.needs_frame_pointer;
            self.levels[depth] = Level { node, any_needs_it, ..*level };
        }
        if node == NO_ROOM { self.pruned(tree) } else { Some(node) }
    }

    #[inline]
    fn call(&mut self, returns_to: u64) -> Call {
        let known = &mut self.calls[(returns_to ^ returns_to >> 11) as usize % CACHED_CALLS];
        if known.returns_to != returns_to {
            let (place, rule) = frames::describe(returns_to);
            *known = Call { returns_to, place, rule };
        }
        *known
    }

    #[cold]
    fn forget_code(&mut self) {
        (self.unloads, self.depth) = (frames::unloads(), 0);
        self.calls.iter_mut().filter(|call| call.returns_to != 0).for_each(|call| call.returns_to = 0);
    }

    #[cold]
    fn pruned(&self, tree: &mut Tree) -> Option<u32> {
        let mut node = PRUNED;
        for level in &self.levels[self.depth.saturating_sub(INNERMOST)..self.depth] {
            node = match tree.callee(node, level.place) {
                Some(known) => known,
                None if tree.nodes() < 2 * WHOLE_NODES => tree.add_callee(node, level.place)?,
                None => return Some(PRUNED),
            };
        }
        Some(node)
    }
}

/// The position of the innermost level that is no longer on the stack. The last one's return address is.
#[inline]
fn changed_level(levels: &[Level], mut frame_pointer: u64, stack: &mut StackReader) -> Option<usize> {
    let is_there = |stack: &mut StackReader, it: &Level| {
        stack.word(it.frame.return_slot).map(arch::unsigned) == Some(it.frame.returns_to)
    };
    if !levels.last()?.any_needs_it {
        return levels.iter().rposition(|level| !is_there(stack, level));
    }
    levels.iter().rposition(|level| {
        if !is_there(stack, level)
            || (level.needs_frame_pointer && level.frame.frame_pointer != frame_pointer)
        {
            return true;
        }
        if level.slot != 0 {
            frame_pointer = stack.word(level.slot).unwrap_or(0);
        }
        false
    })
}

#[cold]
fn new_node(caller: u32, place: u64, outer: &[Level], tree: &mut Tree) -> Option<u32> {
    match tree.nodes() {
        _ if caller == NO_ROOM => Some(NO_ROOM),
        EXACT_NODES.. if outer.iter().rev().any(|level| level.place == place) => Some(caller),
        WHOLE_NODES.. => Some(NO_ROOM),
        _ => tree.add_callee(caller, place),
    }
}
