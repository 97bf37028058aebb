//! Plans the trampolines of x86-64 code, and the jumps to them.

mod arc_counter;
mod blocks;
mod body;
mod counters;
mod encoding;
mod entrances;
mod entries;
mod entry;
mod exclusions;
mod flag_effects;
mod flags;
mod hook_calls;
mod jump_tables;
mod jumps;
mod liveness;
mod operands;
mod probe_sites;
mod probes;
mod prologue;
pub mod references;
mod relocate;
mod starts;
mod system_calls;
mod unmovable;
mod whole;

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tallyprof_runtime::plan_layout::{COUNTS_BLOCKS, WATCHES_CALLS};
use tallyprof_symbols::{PatchableCode, StartKind};

use self::body::{Body, Decoded, Splitter};
use self::entries::PatchedEntries;
use self::entry::EntryWriter;
use self::flags::Flags;
pub use self::hook_calls::{HookCall, hook_calls};
use self::references::{CrossReferences, ReferenceKind};
use self::starts::StartWriter;
use self::whole::Copies;
use crate::counters::CounterNumbers;
use crate::module::{Extent, Module, Outcome};
use crate::reason::SkipReason;
use crate::refusals;
use crate::writer::PlanWriter;

/// In a module with no more functions than this, counters use dead registers. In a larger one, finding them would
/// delay the start.
const MOST_FUNCTIONS_TO_TUNE: usize = 30_000;

/// Without `code`, only the calls of hooks are replaced.
pub fn rewrite(
    out: &mut PlanWriter,
    module: &Module,
    code: Option<&PatchableCode>,
    hook_calls: &[HookCall],
    numbers: &CounterNumbers,
) -> Result<Outcome, &'static str> {
    let Some(code) = code else {
        hook_calls.iter().for_each(|call| call.replace(out));
        return Ok(Outcome::default());
    };
    let (xrefs, ranges, mut outcome) = (&CrossReferences::of(code), &code.ranges, Outcome::default());
    let flags = &Flags::of(xrefs);
    let (exclusions, mut padding) = (exclusions::find(xrefs, flags), entries::unused_padding(xrefs));
    let is_function = |index: usize| ranges[index].start != StartKind::Other;
    let counts_calls =
        Vec::from_iter((0..ranges.len()).map(|it| is_function(it) && !exclusions.contains_key(&it)));
    let is_tuned = counts_calls.iter().filter(|&&counts| counts).count() <= MOST_FUNCTIONS_TO_TUNE;
    let dead_at = |(range, &counts): (&tallyprof_symbols::CodeRange, &bool)| match counts && is_tuned {
        true => liveness::dead_at(range.range.start, |at| code.bytes_from(at)),
        false => 0,
    };
    let dead = ranges.par_iter().zip(&counts_calls).map(dead_at).collect();
    let entries = &EntryWriter { xrefs, dead, within: module.within.as_ref() };
    let mut is_moved = vec![false; ranges.len()];
    if module.moves == Extent::Whole {
        let (mut bodies, mut reasons) =
            split_all((module, hook_calls), xrefs, flags, &exclusions, &counts_calls);
        let (entrances, cramped) = entrances::place(&mut bodies, ranges, &padding);
        reasons.extend(
            cramped.into_iter().filter_map(|index| Some((ranges[index].entry?, SkipReason::TooShort))),
        );
        let probes = || bodies.iter().flat_map(|body| &body.accesses.probes);
        let counters = bodies.iter().map(|body| body.blocks.len()).sum::<usize>()
            + probes().filter(|it| it.operand.kind.has_own_counter()).count();
        out.first_counter =
            numbers.take(counters + module.within.iter().flatten().count()).ok_or(refusals::NO_COUNTERS)?;
        out.traits =
            xrefs.facts.iter().fold(COUNTS_BLOCKS, |traits, facts| traits | u64::from(facts.segment_traits));
        for Body { index, accesses, .. } in &bodies {
            outcome.accesses.extend(&accesses.counted);
            is_moved[*index] = true;
            padding.remove(&ranges[*index].range.end);
            outcome.moved.push(ranges[*index].range.clone());
            outcome.left_alone.extend(exclusions.get(index).filter(|_| is_function(*index)));
        }
        let moved_bytes: usize = outcome.moved.iter().map(|range| (range.end - range.start) as usize).sum();
        out.reserve(moved_bytes + 48 * probes().count());
        Copies::new(out, entries, &bodies, &counts_calls).write(out, &entrances);
        outcome.uncounted = reasons.into_iter().collect();
    }
    let is_wanted = |index: usize| {
        let is_ours =
            [&module.hooked, &module.memory_hooks].iter().any(|it| it.contains(&ranges[index].range.start));
        module.allocators.contains_key(&ranges[index].range.start)
            || (module.moves != Extent::ToHook && !is_moved[index] && !is_ours)
    };
    let patched = PatchedEntries::choose(xrefs, &exclusions, padding, is_wanted);
    let is_patched = |&entry: &u64| {
        xrefs
            .index_at(entry)
            .and_then(|it| patched.chosen.get(&it))
            .is_some_and(|it| it.prologue.entry == entry)
    };
    outcome.reaches_allocator = module.allocators.keys().all(is_patched);
    let staying_calls = hook_calls
        .iter()
        .filter(|call| !module.allocators.contains_key(&call.entry))
        .filter(|call| xrefs.index_at(call.address).is_none_or(|it| !is_moved[it]));
    let calls = xrefs.references.iter().filter(|reference| reference.kind == ReferenceKind::Call).count();
    // Moved code has its own counters, and its calls are no longer in the module's hands.
    let has_sites =
        module.moves == Extent::Prologue || (module.moves == Extent::ToHook && !hook_calls.is_empty());
    let first_counter = has_sites.then(|| numbers.take(calls)).flatten();
    out.first_counter = first_counter.unwrap_or(out.first_counter);
    let starts = StartWriter {
        entries,
        patched: &patched,
        has_sites: first_counter.is_some(),
        may_change: module.may_change,
        allocators: &module.allocators,
        counts_entries: module.moves != Extent::ToHook,
    };
    starts.write(out, staying_calls);
    if module.is_static {
        let taken = Vec::from_iter(patched.chosen.values().map(|it| it.prologue.entry..it.prologue.end()));
        let windows =
            system_calls::find(xrefs, |index| !is_moved[index], &taken).ok_or(refusals::UNWATCHED_CALL)?;
        windows.iter().for_each(|window| window.write(out, xrefs));
        out.traits |= WATCHES_CALLS;
    }
    outcome.left_alone.extend(patched.left_alone);
    Ok(outcome)
}

/// The bodies of the functions that can be moved whole, and for the others the reason, by their entry.
fn split_all(
    (module, hook_calls): (&Module, &[HookCall]),
    xrefs: &CrossReferences<'_>,
    flags: &Flags<'_>,
    exclusions: &FxHashMap<usize, SkipReason>,
    counts_calls: &[bool],
) -> (Vec<Body>, BTreeMap<u64, SkipReason>) {
    let (ranges, is_c_library, is_within) =
        (&xrefs.patchable.ranges, module.is_c_library, module.within.is_some());
    let hook_calls = hook_calls.iter().map(|call| call.address).collect();
    let splitter = Splitter {
        xrefs,
        flags,
        hook_calls,
        is_c_library,
        is_static: module.is_static,
        is_within,
        constants: module.constants.as_deref(),
        in_allocator: xrefs.only_reached_from(&module.exported),
    };
    let split = |decoded: &mut Decoded, index: usize| match exclusions.get(&index) {
        _ if module.allocators.contains_key(&ranges[index].range.start) => {
            Err((index, SkipReason::Allocator))
        }
        _ if module.dlopen == Some(ranges[index].range.start) => Err((index, SkipReason::KnownByBytes)),
        Some(SkipReason::RunsEarly) if !ranges[index].is_linkage => Err((index, SkipReason::RunsEarly)),
        _ => splitter.split(index, counts_calls[index], decoded).map_err(|reason| (index, reason)),
    };
    let is_programs =
        |&index: &usize| ranges[index].entry.is_none_or(|it| !module.memory_hooks.contains(&it));
    let all: Vec<_> =
        (0..ranges.len()).into_par_iter().filter(is_programs).map_init(Decoded::default, split).collect();
    let failures = all.iter().filter_map(|outcome| outcome.as_ref().err());
    let of_function = |&(index, reason): &(usize, _)| {
        Some((ranges[index].entry.filter(|_| ranges[index].is_known_code)?, reason))
    };
    let reasons: BTreeMap<_, _> = failures.filter_map(of_function).collect();
    let is_kept = |body: &Body| {
        !body.blocks.is_empty() && ranges[body.index].entry.is_none_or(|it| !reasons.contains_key(&it))
    };
    (all.into_iter().flatten().filter(is_kept).collect(), reasons)
}
