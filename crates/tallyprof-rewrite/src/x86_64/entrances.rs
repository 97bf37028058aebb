//! Finds room for a jump at every entrance of the code that is moved whole.
//!
//! Two bytes make a short jump to a springboard, in bytes that are no longer needed. One byte does too, if the jump that
//! follows it starts with a byte that serves as the distance to such a place.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;
use tallyprof_symbols::CodeRange;

use super::body::Body;
use super::jumps::{JUMP, JUMP_BYTES, SHORT_JUMP, SHORT_JUMP_BYTES};

/// Leaving a function alone takes back the bytes that it has lent, which may cost another its room. After so many
/// rounds of that, none are lent.
const ROUNDS_WITH_LENDING: usize = 4;

pub struct Entrance {
    pub address: u64,
    /// Its body's index, and its block's.
    pub block: (u32, u32),
    /// 1, 2 or 5.
    pub bytes: u8,
    pub springboard: u64,
}

struct FreeBytes {
    start: u64,
    is_free: Vec<bool>,
}

impl FreeBytes {
    fn set(&mut self, bytes: Range<u64>, is_free: bool) {
        self.is_free[(bytes.start - self.start) as usize..(bytes.end - self.start) as usize].fill(is_free);
    }

    /// Up to the size of a jump.
    fn room(&self, bytes: Range<u64>) -> u64 {
        let rest = self.is_free.get(bytes.start.wrapping_sub(self.start) as usize..).unwrap_or_default();
        let most = bytes.end.saturating_sub(bytes.start).min(JUMP_BYTES);
        rest.iter().take(most as usize).take_while(|&&is_free| is_free).count() as u64
    }

    fn take_springboard(
        &mut self,
        mut places: impl Iterator<Item = u64>,
        within: &Range<u64>,
    ) -> Option<u64> {
        let place = places.find(|&at| at >= within.start && self.room(at..within.end) == JUMP_BYTES)?;
        self.set(place..place + JUMP_BYTES, false);
        Some(place)
    }
}

/// Removes the bodies that have too little room, with the rest of their functions, and returns their ranges' indices.
pub fn place(
    bodies: &mut Vec<Body>,
    ranges: &[CodeRange],
    padding: &BTreeMap<u64, u64>,
) -> (Vec<Entrance>, Vec<usize>) {
    let Some((first, last)) = ranges.first().zip(ranges.last()) else { return Default::default() };
    let mut free = FreeBytes {
        start: first.range.start,
        is_free: vec![false; (last.range.end - first.range.start) as usize],
    };
    let extent = |body: &Body| {
        let own = &ranges[body.index].range;
        own.start..padding.get(&own.end).copied().unwrap_or(own.end)
    };
    let mut removed = Vec::new();
    for round in 0.. {
        let extents = Vec::from_iter(bodies.iter().map(extent));
        let (entrances, failed) = place_all(bodies, &extents, &mut free, round < ROUNDS_WITH_LENDING);
        if failed.is_empty() {
            return (entrances, removed);
        }
        extents.into_iter().for_each(|extent| free.set(extent, false));
        let indices = FxHashSet::from_iter(failed.into_iter().map(|body| bodies[body as usize].index));
        let functions = FxHashSet::from_iter(indices.iter().filter_map(|&index| ranges[index].entry));
        let has_failed = |body: &mut Body| {
            indices.contains(&body.index)
                || ranges[body.index].entry.is_some_and(|it| functions.contains(&it))
        };
        removed.extend(bodies.extract_if(.., has_failed).map(|body| body.index));
    }
    unreachable!("each round removes a body")
}

fn place_all(
    bodies: &[Body],
    extents: &[Range<u64>],
    free: &mut FreeBytes,
    may_lend: bool,
) -> (Vec<Entrance>, Vec<u32>) {
    let (mut entrances, mut failed) = (Vec::<Entrance>::new(), Vec::new());
    for ((number, body), extent) in (0..).zip(bodies).zip(extents) {
        free.set(extent.clone(), true);
        body.blocks
            .iter()
            .map(|block| block.kept())
            .chain(body.unreached.clone())
            .for_each(|kept| free.set(kept, false));
        let (first, mut next) = (entrances.len(), extent.end);
        for (index, block) in
            body.blocks.iter().enumerate().rev().filter(|(_, it)| it.is_entrance && !it.stays_in_place)
        {
            let room = free.room(block.start..std::mem::replace(&mut next, block.start));
            let bytes = if room == JUMP_BYTES { room } else { room.min(SHORT_JUMP_BYTES) };
            free.set(block.start..block.start + bytes, false);
            entrances.push(Entrance {
                address: block.start,
                block: (number, index as u32),
                bytes: bytes as u8,
                springboard: 0,
            });
        }
        entrances[first..].reverse();
    }
    let reach =
        |entrance: &Entrance| if may_lend { 0..u64::MAX } else { extents[entrance.block.0 as usize].clone() };
    // These have no choice, so they come first.
    for at in 0..entrances.len() {
        let (entrance, within) = (&entrances[at], reach(&entrances[at]));
        if entrance.bytes < SHORT_JUMP_BYTES as u8 {
            let next = entrances
                .get(at + 1)
                .filter(|it| it.address == entrance.address + 1 && within.contains(&it.address));
            let opcode = next.map(|next| if next.bytes == JUMP_BYTES as u8 { JUMP } else { SHORT_JUMP });
            let place = opcode
                .map(|it| (entrance.address + SHORT_JUMP_BYTES).wrapping_add_signed(it.cast_signed().into()));
            match free.take_springboard(place.into_iter().filter(|_| entrance.bytes == 1), &within) {
                Some(place) => entrances[at].springboard = place,
                None => failed.push(entrance.block.0),
            }
        }
    }
    for entrance in entrances.iter_mut().filter(|it| it.bytes == SHORT_JUMP_BYTES as u8) {
        let (from, own) = (entrance.address + SHORT_JUMP_BYTES, &extents[entrance.block.0 as usize]);
        let places = || (from..from + 128).chain((from.saturating_sub(128)..from).rev());
        let within = reach(entrance);
        match free.take_springboard(places(), own).or_else(|| free.take_springboard(places(), &within)) {
            Some(place) => entrance.springboard = place,
            None => failed.push(entrance.block.0),
        }
    }
    (entrances, failed)
}
