//! Finds room for a jump at the entry of each function.
//!
//! Where five bytes cannot be had, two make a short jump to a *springboard*: a long jump in nearby
//! padding, or in a neighbour from which five more bytes are moved.

use std::collections::BTreeMap;

use iced_x86::Instruction;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tallyprof_symbols::Start;

use super::region::Region;
use super::survey::{Means, Survey};
use super::{JUMP_BYTES, SHORT_JUMP_BYTES, doubts};
use crate::reason::Reason;

pub struct Entry {
    pub region: Region,
    pub springboard: Option<u64>,
}

#[derive(Default)]
pub struct Entries {
    /// By the index of their stretch.
    pub chosen: BTreeMap<usize, Entry>,
    pub left_alone: Vec<Reason>,
    /// The end of each piece of unused padding, by its start.
    padding: BTreeMap<u64, u64>,
}

impl Entries {
    /// Passes over the functions in `skipped`, which count their own calls or are not the program's.
    pub fn choose(survey: &Survey<'_>, skipped: &FxHashSet<u64>) -> Entries {
        let mut entries = Entries { padding: unused_padding(survey), ..Entries::default() };
        let doubts = doubts::find(survey);
        let stretches = survey.anatomy.stretches.par_iter().enumerate();
        let functions =
            stretches.filter(|(_, it)| it.start != Start::Other && !skipped.contains(&it.range.start));
        let regions: Vec<_> =
            functions.map(|(index, _)| (index, entries.region(survey, index, JUMP_BYTES))).collect();
        let mut cramped = Vec::new();
        for (index, region) in regions {
            match (doubts.get(&index), region) {
                (Some(&reason), _) => entries.left_alone.push(reason),
                (None, Err(reason)) => cramped.push((index, reason)),
                (None, Ok(region)) => {
                    entries.claim(survey, index, JUMP_BYTES);
                    entries.chosen.insert(index, Entry { region, springboard: None });
                }
            }
        }
        for (index, reason) in cramped {
            if entries.add_with_springboard(survey, index).is_none() {
                entries.left_alone.push(reason);
            }
        }
        entries
    }

    /// The calls and tail calls of `entry` that have a 32-bit distance, and stay where they are.
    pub fn direct_calls(&self, survey: &Survey<'_>, entry: u64) -> impl Iterator<Item = Instruction> {
        survey.arrivals_in(entry..entry + 1).iter().filter_map(move |arrival| {
            let index = survey.index_at(arrival.source)?;
            let function =
                survey.anatomy.stretches[index].entry.filter(|_| !survey.traits[index].is_undecodable)?;
            let is_call = arrival.means == Means::Call || (arrival.means == Means::Jump && function != entry);
            let has_moved =
                self.chosen.get(&index).is_some_and(|caller| arrival.source < caller.region.end());
            let call = (is_call && !has_moved).then(|| survey.instruction_at(arrival.source));
            call.filter(|call| call.is_call_near() || call.is_jmp_near())
        })
    }

    fn region(&self, survey: &Survey<'_>, index: usize, room: u64) -> Result<Region, Reason> {
        let function = &survey.anatomy.stretches[index].range;
        let usable_end = self.padding.get(&function.end).copied().unwrap_or(function.end);
        if function.start + room > usable_end {
            Err(Reason::TooShort)
        } else {
            Region::choose(survey, index, room)
        }
    }

    /// Takes the padding that a jump at the function's entry would run into.
    fn claim(&mut self, survey: &Survey<'_>, index: usize, room: u64) {
        let function = &survey.anatomy.stretches[index].range;
        if function.start + room > function.end {
            self.take_padding(function.end, function.start + room - function.end);
        }
    }

    fn take_padding(&mut self, start: u64, bytes: u64) {
        if let Some(end) = self.padding.remove(&start).filter(|&end| end > start + bytes) {
            self.padding.insert(start + bytes, end);
        }
    }

    fn add_with_springboard(&mut self, survey: &Survey<'_>, index: usize) -> Option<()> {
        let region = self.region(survey, index, SHORT_JUMP_BYTES).ok()?;
        self.claim(survey, index, SHORT_JUMP_BYTES);
        let from = region.entry + SHORT_JUMP_BYTES;
        let reach = from.saturating_add_signed(i8::MIN.into())..=from.saturating_add_signed(i8::MAX.into());
        let padding = self.padding.range(reach.clone()).find(|&(start, end)| end - start >= JUMP_BYTES);
        let springboard = match padding {
            Some((&start, _)) => {
                self.take_padding(start, JUMP_BYTES);
                start
            }
            None => self.widen_neighbour(survey, index, reach)?,
        };
        self.chosen.insert(index, Entry { region, springboard: Some(springboard) });
        Some(())
    }

    fn widen_neighbour(
        &mut self,
        survey: &Survey<'_>,
        index: usize,
        reach: std::ops::RangeInclusive<u64>,
    ) -> Option<u64> {
        // No more stretches than bytes lie within reach.
        let span = (reach.end() - reach.start()) as usize;
        self.chosen.range_mut(index.saturating_sub(span)..index + span).find_map(|(&host, entry)| {
            let spare = entry.region.entry + entry.region.room;
            if !reach.contains(&spare) || spare + JUMP_BYTES > survey.anatomy.stretches[host].range.end {
                return None;
            }
            entry.region = Region::choose(survey, host, entry.region.room + JUMP_BYTES).ok()?;
            Some(spare)
        })
    }
}

/// Compilers point the impossible cases of a jump table past the end of its function.
fn unused_padding(survey: &Survey<'_>) -> BTreeMap<u64, u64> {
    let pairs = survey.anatomy.stretches.array_windows().zip(survey.traits.array_windows());
    let unused = pairs.filter_map(|([before, gap], [before_traits, traits])| {
        let is_padding = traits.is_padding && gap.entry.is_none() && before.range.end == gap.range.start;
        let is_unreached = || survey.arrivals_in(gap.range.clone()).iter().all(|it| it.means == Means::Table);
        (is_padding && before_traits.is_closed && is_unreached()).then_some((gap.range.start, gap.range.end))
    });
    unused.collect()
}
