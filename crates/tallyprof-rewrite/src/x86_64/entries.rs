//! Finds room for a jump at the entry of each function.
//!
//! Where five bytes cannot be had, two make a short jump to a *springboard*: a long jump in nearby
//! padding, or in a neighbour from which five more bytes are moved.

use std::collections::BTreeMap;

use iced_x86::Instruction;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tallyprof_symbols::StartKind;

use super::jumps::{JUMP_BYTES, SHORT_JUMP_BYTES};
use super::prologue::Prologue;
use super::references::{CrossReferences, ReferenceKind};
use crate::reason::SkipReason;

pub struct PatchedEntry {
    pub prologue: Prologue,
    pub springboard: Option<u64>,
}

#[derive(Default)]
pub struct PatchedEntries {
    /// By the index of their range.
    pub chosen: BTreeMap<usize, PatchedEntry>,
    pub left_alone: Vec<SkipReason>,
    /// The end of each piece of unused padding, by its start.
    padding: BTreeMap<u64, u64>,
}

impl PatchedEntries {
    /// Only for the ranges that are wanted. It takes only the `padding` that it is given.
    pub fn choose(
        xrefs: &CrossReferences<'_>,
        exclusions: &FxHashMap<usize, SkipReason>,
        padding: BTreeMap<u64, u64>,
        is_wanted: impl Fn(usize) -> bool + Sync,
    ) -> PatchedEntries {
        let mut entries = PatchedEntries { padding, ..PatchedEntries::default() };
        let code_ranges = xrefs.patchable.ranges.par_iter().enumerate();
        let functions = code_ranges.filter(|&(index, it)| it.start != StartKind::Other && is_wanted(index));
        let regions: Vec<_> =
            functions.map(|(index, _)| (index, entries.prologue(xrefs, index, JUMP_BYTES))).collect();
        let mut cramped = Vec::new();
        for (index, prologue) in regions {
            match (exclusions.get(&index), prologue) {
                (Some(&reason), _) => entries.left_alone.push(reason),
                (None, Err(reason)) => cramped.push((index, reason)),
                (None, Ok(prologue)) => {
                    entries.claim(xrefs, index, JUMP_BYTES);
                    entries.chosen.insert(index, PatchedEntry { prologue, springboard: None });
                }
            }
        }
        for (index, reason) in cramped {
            if entries.add_with_springboard(xrefs, index).is_none() {
                entries.left_alone.push(reason);
            }
        }
        entries
    }

    /// The calls and tail calls of `entry` that have a 32-bit distance, and stay where they are.
    pub fn direct_calls(&self, xrefs: &CrossReferences<'_>, entry: u64) -> impl Iterator<Item = Instruction> {
        xrefs.references_in(entry..entry + 1).iter().filter_map(move |reference| {
            let index = xrefs.index_at(reference.source)?;
            let function =
                xrefs.patchable.ranges[index].entry.filter(|_| !xrefs.facts[index].is_undecodable)?;
            let is_call = reference.kind == ReferenceKind::Call
                || (reference.kind == ReferenceKind::Jump && function != entry);
            let has_moved =
                self.chosen.get(&index).is_some_and(|caller| reference.source < caller.prologue.end());
            let call = (is_call && !has_moved).then(|| xrefs.instruction_at(reference.source));
            call.filter(|call| call.is_call_near() || call.is_jmp_near())
        })
    }

    fn prologue(&self, xrefs: &CrossReferences<'_>, index: usize, room: u64) -> Result<Prologue, SkipReason> {
        let function = &xrefs.patchable.ranges[index].range;
        let usable_end = self.padding.get(&function.end).copied().unwrap_or(function.end);
        if function.start + room > usable_end {
            Err(SkipReason::TooShort)
        } else {
            Prologue::choose(xrefs, index, room)
        }
    }

    /// Takes the padding that a jump at the function's entry would run into.
    fn claim(&mut self, xrefs: &CrossReferences<'_>, index: usize, room: u64) {
        let function = &xrefs.patchable.ranges[index].range;
        if function.start + room > function.end {
            self.take_padding(function.end, function.start + room - function.end);
        }
    }

    fn take_padding(&mut self, start: u64, bytes: u64) {
        if let Some(end) = self.padding.remove(&start).filter(|&end| end > start + bytes) {
            self.padding.insert(start + bytes, end);
        }
    }

    fn add_with_springboard(&mut self, xrefs: &CrossReferences<'_>, index: usize) -> Option<()> {
        let prologue = self.prologue(xrefs, index, SHORT_JUMP_BYTES).ok()?;
        self.claim(xrefs, index, SHORT_JUMP_BYTES);
        let from = prologue.entry + SHORT_JUMP_BYTES;
        let reach = from.saturating_add_signed(i8::MIN.into())..=from.saturating_add_signed(i8::MAX.into());
        let padding = self.padding.range(reach.clone()).find(|&(start, end)| end - start >= JUMP_BYTES);
        let springboard = match padding {
            Some((&start, _)) => {
                self.take_padding(start, JUMP_BYTES);
                start
            }
            None => self.widen_neighbour(xrefs, index, reach)?,
        };
        self.chosen.insert(index, PatchedEntry { prologue, springboard: Some(springboard) });
        Some(())
    }

    fn widen_neighbour(
        &mut self,
        xrefs: &CrossReferences<'_>,
        index: usize,
        reach: std::ops::RangeInclusive<u64>,
    ) -> Option<u64> {
        // No more ranges than bytes lie within reach.
        let span = (reach.end() - reach.start()) as usize;
        self.chosen.range_mut(index.saturating_sub(span)..index + span).find_map(|(&host, entry)| {
            let spare = entry.prologue.entry + entry.prologue.room;
            if !reach.contains(&spare) || spare + JUMP_BYTES > xrefs.patchable.ranges[host].range.end {
                return None;
            }
            entry.prologue = Prologue::choose(xrefs, host, entry.prologue.room + JUMP_BYTES).ok()?;
            Some(spare)
        })
    }
}

/// The end of each piece, by its start. Compilers point the impossible cases of a jump table past the end of its function.
pub fn unused_padding(xrefs: &CrossReferences<'_>) -> BTreeMap<u64, u64> {
    let pairs = xrefs.patchable.ranges.array_windows().zip(xrefs.facts.array_windows());
    let unused = pairs.filter_map(|([before, gap], [before_facts, facts])| {
        let is_padding = facts.is_padding && gap.entry.is_none() && before.range.end == gap.range.start;
        let is_unreached = || {
            xrefs.references_in(gap.range.clone()).iter().all(|it| {
                matches!(it.kind, ReferenceKind::Table | ReferenceKind::Case | ReferenceKind::Guess)
            })
        };
        (is_padding && before_facts.is_closed && is_unreached()).then_some((gap.range.start, gap.range.end))
    });
    unused.collect()
}
