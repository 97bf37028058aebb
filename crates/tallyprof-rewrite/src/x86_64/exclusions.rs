//! Finds the functions whose entry is reached in ways that are not calls, or too early to count.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_symbols::{CodeRange, StartKind};

use super::flags::Flags;
use super::references::{CrossReferences, Reference, ReferenceKind};
use crate::reason::SkipReason;

/// By the index of their range.
pub fn find(xrefs: &CrossReferences<'_>, flags: &Flags<'_>) -> FxHashMap<usize, SkipReason> {
    let parts = possible_parts(xrefs);
    let mut exclusions = parts.clone();
    exclusions.extend(run_by_loader(xrefs).into_iter().map(|index| (index, SkipReason::RunsEarly)));
    let judge = |(index, code_range): (usize, &CodeRange)| {
        let reason = match code_range.start {
            StartKind::Unusual => SkipReason::NotCalled,
            StartKind::Named | StartKind::Nameless if xrefs.facts[index].is_undecodable => {
                SkipReason::UnusualCode
            }
            StartKind::Named | StartKind::Nameless if may_loop_unseen(xrefs, index, &parts) => {
                SkipReason::EnteredMidway
            }
            StartKind::Named | StartKind::Nameless if flags.are_expected_at(code_range.range.start) => {
                SkipReason::NotCalled
            }
            _ => return None,
        };
        Some((index, reason))
    };
    for (index, reason) in xrefs.patchable.ranges.par_iter().enumerate().filter_map(judge).collect::<Vec<_>>()
    {
        exclusions.entry(index).or_insert(reason);
    }
    exclusions
}

/// Only code that calls nothing uses the red zone, and only a direct call proves a function.
pub fn may_have_live_red_zone(xrefs: &CrossReferences<'_>, index: usize) -> bool {
    let uses_it = |index: usize| xrefs.facts[index].uses_red_zone;
    let is_from_user = |it: &Reference| it.source != 0 && xrefs.index_at(it.source).is_some_and(uses_it);
    let is_fallen_into =
        index.checked_sub(1).is_some_and(|before| !xrefs.facts[before].is_closed && uses_it(before));
    !xrefs.facts[index].has_frame
        && at_start(xrefs, index).iter().all(|it| it.kind != ReferenceKind::Call)
        && (xrefs.patchable.ranges[index].start != StartKind::Named
            || uses_it(index)
            || is_fallen_into
            || at_start(xrefs, index).iter().any(is_from_user))
}

fn at_start<'a>(xrefs: &'a CrossReferences<'_>, index: usize) -> &'a [Reference] {
    let start = xrefs.patchable.ranges[index].range.start;
    xrefs.references_in(start..start + 1)
}

/// In stripped code, the cold part of a function without a frame starts just as a function does.
/// Flags and data below the stack pointer may be live there, and going there is no call.
fn possible_parts(xrefs: &CrossReferences<'_>) -> FxHashMap<usize, SkipReason> {
    let code_ranges = &xrefs.patchable.ranges;
    let is_reached = |index: usize, ways: &[ReferenceKind]| {
        let is_foreign = |reference: &Reference| !code_ranges[index].range.contains(&reference.source);
        at_start(xrefs, index).iter().any(|reference| ways.contains(&reference.kind) && is_foreign(reference))
    };
    let is_unproven = |&index: &usize| {
        code_ranges[index].start == StartKind::Nameless
            && !is_reached(index, &[ReferenceKind::Call, ReferenceKind::Address])
    };
    let is_branched_to = |&index: &usize| {
        is_reached(index, &[ReferenceKind::Branch])
            || (is_reached(index, &[ReferenceKind::Table])
                && !is_reached(
                    index,
                    &[ReferenceKind::Pointer, ReferenceKind::Case, ReferenceKind::Guess, ReferenceKind::Jump],
                ))
            || (xrefs.facts[index].uses_red_zone && is_reached(index, &[ReferenceKind::Jump]))
    };
    let judge = |index: usize| {
        let sources = at_start(xrefs, index).iter().map(|reference| xrefs.entry_at(reference.source));
        let mut others = sources.filter(|&entry| entry != code_ranges[index].entry);
        let has_one_owner =
            others.next().is_some_and(|first| first.is_some() && others.all(|it| it == first));
        (index, if has_one_owner { SkipReason::ColdPart } else { SkipReason::NotCalled })
    };
    let mut parts: FxHashMap<_, _> =
        (0..code_ranges.len()).filter(is_unproven).filter(is_branched_to).map(judge).collect();
    let mut returning = Vec::new();
    for (index, whole) in code_ranges.iter().enumerate() {
        if whole.start != StartKind::Other && !parts.contains_key(&index) {
            let inside = xrefs.references_in(whole.range.start + 1..whole.range.end).iter();
            let foreign = inside.filter(|it| it.is_direct_jump() && !whole.range.contains(&it.source));
            returning.extend(foreign.filter_map(|it| xrefs.index_at(it.source)).filter(is_unproven));
        }
    }
    parts.extend(returning.into_iter().map(|index| (index, SkipReason::ColdPart)));
    parts
}

/// A direct jump of the function's own to its entry is redirected. These cannot be.
fn may_loop_unseen(xrefs: &CrossReferences<'_>, index: usize, parts: &FxHashMap<usize, SkipReason>) -> bool {
    let (entry, facts) = (xrefs.patchable.ranges[index].range.start, xrefs.facts[index]);
    let is_own = |reference: &Reference| xrefs.entry_at(reference.source) == Some(entry);
    at_start(xrefs, index).iter().any(|reference| match reference.kind {
        ReferenceKind::Table => is_own(reference),
        ReferenceKind::Address => facts.jumps_indirectly && !facts.has_frame && is_own(reference),
        ReferenceKind::Jump | ReferenceKind::Branch => xrefs.index_at(reference.source).is_some_and(|from| {
            parts.contains_key(&from)
                && at_start(xrefs, from).iter().any(|it| it.kind != ReferenceKind::Pointer && is_own(it))
        }),
        _ => false,
    })
}

/// Resolvers, and all that they call directly, run before anything can be patched.
fn run_by_loader(xrefs: &CrossReferences<'_>) -> FxHashSet<usize> {
    xrefs.reached_from(xrefs.patchable.resolvers.iter().filter_map(|&it| xrefs.index_at(it)).collect())
}
