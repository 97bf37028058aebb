//! Finds the functions whose entry is reached in ways that are not calls, or too early to count.

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_symbols::Start;

use super::survey::{Arrival, Means, Survey};
use crate::reason::Reason;

/// By the index of their stretch.
pub fn find(survey: &Survey<'_>) -> FxHashMap<usize, Reason> {
    let parts = possible_parts(survey);
    let mut doubts = parts.clone();
    doubts.extend(run_by_loader(survey).into_iter().map(|index| (index, Reason::RunsEarly)));
    for (index, stretch) in survey.anatomy.stretches.iter().enumerate() {
        let reason = match stretch.start {
            Start::Unusual => Reason::NotCalled,
            Start::Named | Start::Nameless if survey.traits[index].is_undecodable => Reason::UnusualCode,
            Start::Named | Start::Nameless if may_loop_unseen(survey, index, &parts) => Reason::EnteredMidway,
            _ => continue,
        };
        doubts.entry(index).or_insert(reason);
    }
    doubts
}

/// Only a function that calls nothing uses the red zone, and only a direct call proves a function.
pub fn may_have_live_red_zone(survey: &Survey<'_>, index: usize) -> bool {
    !survey.traits[index].has_frame && at_start(survey, index).iter().all(|it| it.means != Means::Call)
}

fn at_start<'a>(survey: &'a Survey<'_>, index: usize) -> &'a [Arrival] {
    let start = survey.anatomy.stretches[index].range.start;
    survey.arrivals_in(start..start + 1)
}

/// In stripped code, the cold part of a function without a frame starts just as a function does.
/// Flags and data below the stack pointer may be live there, and going there is no call.
fn possible_parts(survey: &Survey<'_>) -> FxHashMap<usize, Reason> {
    let stretches = &survey.anatomy.stretches;
    let is_reached = |index: usize, ways: &[Means]| {
        let is_foreign = |arrival: &Arrival| !stretches[index].range.contains(&arrival.source);
        at_start(survey, index).iter().any(|arrival| ways.contains(&arrival.means) && is_foreign(arrival))
    };
    let is_unproven = |&index: &usize| {
        stretches[index].start == Start::Nameless && !is_reached(index, &[Means::Call, Means::Address])
    };
    let is_branched_to = |&index: &usize| {
        is_reached(index, &[Means::Branch])
            || (is_reached(index, &[Means::Table]) && !is_reached(index, &[Means::Pointer, Means::Jump]))
            || (survey.traits[index].uses_red_zone && is_reached(index, &[Means::Jump]))
    };
    let judge = |index: usize| {
        let sources = at_start(survey, index).iter().map(|arrival| survey.entry_at(arrival.source));
        let mut others = sources.filter(|&entry| entry != stretches[index].entry);
        let has_one_owner =
            others.next().is_some_and(|first| first.is_some() && others.all(|it| it == first));
        (index, if has_one_owner { Reason::ColdPart } else { Reason::NotCalled })
    };
    let mut parts: FxHashMap<_, _> =
        (0..stretches.len()).filter(is_unproven).filter(is_branched_to).map(judge).collect();
    let mut returning = Vec::new();
    for (index, whole) in stretches.iter().enumerate() {
        if whole.start != Start::Other && !parts.contains_key(&index) {
            let inside = survey.arrivals_in(whole.range.start + 1..whole.range.end).iter();
            let foreign = inside.filter(|it| it.is_direct_jump() && !whole.range.contains(&it.source));
            returning.extend(foreign.filter_map(|it| survey.index_at(it.source)).filter(is_unproven));
        }
    }
    parts.extend(returning.into_iter().map(|index| (index, Reason::ColdPart)));
    parts
}

/// A direct jump of the function's own to its entry is redirected. These cannot be.
fn may_loop_unseen(survey: &Survey<'_>, index: usize, parts: &FxHashMap<usize, Reason>) -> bool {
    let (entry, traits) = (survey.anatomy.stretches[index].range.start, survey.traits[index]);
    let is_own = |arrival: &Arrival| survey.entry_at(arrival.source) == Some(entry);
    at_start(survey, index).iter().any(|arrival| match arrival.means {
        Means::Table => is_own(arrival),
        Means::Address => traits.jumps_indirectly && !traits.has_frame && is_own(arrival),
        Means::Jump | Means::Branch => survey.index_at(arrival.source).is_some_and(|from| {
            parts.contains_key(&from)
                && at_start(survey, from).iter().any(|it| it.means != Means::Pointer && is_own(it))
        }),
        Means::Call | Means::Pointer => false,
    })
}

/// Resolvers, and all that they call directly, run before anything can be patched.
fn run_by_loader(survey: &Survey<'_>) -> FxHashSet<usize> {
    let mut found: FxHashSet<usize> =
        survey.anatomy.resolvers.iter().filter_map(|&it| survey.index_at(it)).collect();
    let mut latest = found.clone();
    while !latest.is_empty() {
        let mut ranges: Vec<_> = latest.iter().map(|&index| &survey.anatomy.stretches[index].range).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let is_from_latest = |arrival: &&Arrival| {
            let range = ranges.get(ranges.partition_point(|range| range.end <= arrival.source));
            range.is_some_and(|range| range.contains(&arrival.source))
        };
        let direct = survey.arrivals.iter().filter(|it| it.means == Means::Call || it.is_direct_jump());
        let reached = direct.filter(is_from_latest).filter_map(|arrival| survey.index_at(arrival.target));
        latest = reached.filter(|&index| found.insert(index)).collect();
    }
    found
}
