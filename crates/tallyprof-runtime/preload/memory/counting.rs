//! Counts the accesses that a probe or a hook cannot, and sees to it that it can next time.

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use super::access::{Access, granule_of};
use super::records::Place;
use super::shards::Shard;
use super::state::note_loss;
use super::{accessors, owners, pages, sharing, tiles};
use crate::access_layout::{
    ADDRESS_BITS, AccessClass, FOR_OBJECT, FOR_REGION, GRANULE_BYTES, LINE_BYTES, PAGE_BYTES, ShadowSet,
    SiteKind, Target,
};
use crate::arch;

/// Nobody fights over all of a copy that is larger, and a wild size must not take the machine's memory.
const SURE_BYTES: u64 = 1 << 20;

/// Else the program is about to fault there, and must be the one to do so.
fn is_possible(address: u64, bytes: u64) -> bool {
    address.checked_add(bytes).is_some_and(|end| end < 1 << (ADDRESS_BITS - 1))
}

#[inline]
fn with_shard(count: impl FnOnce(&'static Shard) -> Option<()>) {
    if Shard::current().and_then(count).is_none() {
        note_loss(1);
    }
}

pub fn add(access: Access) {
    if is_possible(access.address, access.bytes) {
        with_shard(|shard| add_in(shard, access));
    }
}

#[inline]
fn add_in(shard: &'static Shard, access: Access) -> Option<()> {
    let set = shard.set(access.address / PAGE_BYTES)?;
    // A probe would have done so, if it could count this width.
    match set.cell_of(access).filter(|_| access.bytes <= LINE_BYTES && shard.cache().holds(set)) {
        Some(cell) => count(shard, set, cell, access, true),
        None => add_anew(shard, set, access),
    }
}

#[inline(never)]
fn add_anew(
    shard: &'static Shard,
    set: &'static ShadowSet,
    access @ Access { address, bytes, .. }: Access,
) -> Option<()> {
    let (place, offset, shared) = (set.locate(shard, address), address % PAGE_BYTES, set.shared_lines(shard));
    if let Some((page, lines)) = shared {
        lines.touch(shard, page, access, address..address - offset + (offset + bytes).min(PAGE_BYTES));
    }
    let tile = shard.tile(place.target, place.offset)?;
    let is_sampled = accessors::has_seen_enough(tile);
    count(shard, set, tile.cell(place.offset), access, is_sampled)?;
    set.note_use(place.owner, tile.allocations.get()?);
    match is_sampled {
        true => set.connect(shard, place, tile, access, shared.map(|it| it.1)),
        false => accessors::note(shard, place, access, 1)?,
    }
    if offset + bytes > PAGE_BYTES {
        touch_further_pages(shard, access);
    }
    Some(())
}

/// `cell` is the access's own in the first plane of a tile.
#[inline]
fn count(shard: &'static Shard, set: &ShadowSet, cell: u64, access: Access, is_sampled: bool) -> Option<()> {
    let (Access { address, bytes, is_write, .. }, class) =
        (access, AccessClass::of(access.is_write, access.bytes));
    // SAFETY: see above.
    let in_plane = |class| unsafe { tiles::in_plane(cell, class) };
    if arch::add_to_byte(set.counter(granule_of(address), class), 1) {
        wrap_record(shard, set, access, is_sampled)?;
    }
    let add = |class, amount: u64| match (amount >> 8)
        + u64::from(arch::add_to_byte(in_plane(class), amount as u8))
    {
        0 => Some(()),
        times => wrap_cell(shard, set, in_plane(class), address, class, times),
    };
    add(class, 1)?;
    if class.width() != 0 {
        return Some(());
    }
    add(AccessClass::other_bytes(is_write), bytes)?;
    if set.by_granule.load(Relaxed) != 0 {
        set.add_to_digits(shard.counts(), granule_of(address), AccessClass::other_bytes(is_write), bytes)?;
    }
    match (u8::try_from(bytes), in_plane(AccessClass::LONGEST_READ)) {
        _ if is_write => {}
        (Ok(bytes), longest) => longest.store(bytes.max(longest.load(Relaxed)), Relaxed),
        (Err(_), _) => mark_read(shard, set.locate(shard, address), address, bytes)?,
    }
    Some(())
}

#[inline(never)]
fn wrap_record(shard: &'static Shard, set: &ShadowSet, access: Access, is_sampled: bool) -> Option<()> {
    set.wrap(shard.counts(), granule_of(access.address), AccessClass::of(access.is_write, access.bytes))?;
    let weight = is_sampled.then(|| accessors::weight_of_wrap(set)).flatten();
    weight
        .map_or(Some(()), |weight| accessors::note(shard, set.locate(shard, access.address), access, weight))
}

#[inline(never)]
fn wrap_cell(
    shard: &'static Shard,
    set: &ShadowSet,
    cell: &AtomicU8,
    address: u64,
    class: AccessClass,
    times: u64,
) -> Option<()> {
    shard.carry(cell, class, times, || {
        let place = set.locate(shard, address);
        (place.target, place.offset)
    })
}

#[inline]
fn mark_read(shard: &'static Shard, place: Place, address: u64, bytes: u64) -> Option<()> {
    let is_sure = bytes <= SURE_BYTES || owners::region_at(address + bytes - 1) == place.region;
    let offsets = place.offset..place.offset + if is_sure { bytes } else { SURE_BYTES };
    match place.owner.site().kind() {
        SiteKind::Stack => Some(()),
        _ => shard.mark_read(Target::new(place.owner.site(), FOR_OBJECT), offsets),
    }
}

/// An access counts at its first byte, but takes every line that it covers.
#[cold]
fn touch_further_pages(shard: &'static Shard, access: Access) -> Option<()> {
    let end = access.address + access.bytes.min(SURE_BYTES);
    (access.address / PAGE_BYTES + 1..end.div_ceil(PAGE_BYTES)).try_for_each(|number| {
        let page = pages::get(shard.counts(), number)?;
        if let Some(lines) = sharing::lines(shard, page) {
            lines.touch(shard, page, access, number * PAGE_BYTES..end.min((number + 1) * PAGE_BYTES));
        }
        Some(())
    })
}

/// The access is counted, and the counter in its record or the cell in its tile has wrapped.
#[inline]
pub fn carry(access: Access, in_record: bool, in_tile: bool) {
    with_shard(|shard| {
        // Without a shadow set, they are from before a reset.
        let number = access.address / PAGE_BYTES;
        let Some(set) = shard.cache().get(number).or_else(|| shard.sets.get(number)) else { return Some(()) };
        if in_record {
            wrap_record(shard, set, access, true)?;
        }
        if !in_tile {
            return Some(());
        }
        let cell = set.cell_of(access).or_else(|| {
            let place = set.locate(shard, access.address);
            Some(shard.tile(place.target, place.offset)?.cell(place.offset))
        })?;
        let class = AccessClass::of(access.is_write, access.bytes);
        // SAFETY: it is one of a tile.
        wrap_cell(shard, set, unsafe { tiles::in_plane(cell, class) }, access.address, class, 1)
    });
}

/// Something that makes no accesses of its own uses the data at `address`, which may be any number.
fn note_use(address: u64, bytes: u64, note: impl FnOnce(&'static Shard, Place) -> Option<()>) {
    if address >= PAGE_BYTES && is_possible(address, bytes) {
        with_shard(|shard| {
            let set = shard.set(address / PAGE_BYTES)?;
            let place = set.locate(shard, address);
            set.note_use(place.owner, shard.allocations(place.owner.site())?);
            note(shard, place)
        });
    }
}

/// By code without hooks.
pub fn note_unseen(address: u64, is_write: bool) {
    note_use(address, 1, |shard, place| {
        if !place.target.is(FOR_REGION) {
            let offset = place.region.offset(address - address % GRANULE_BYTES);
            shard.add(
                Target::new(place.region.site(), FOR_REGION),
                AccessClass::unseen(is_write),
                offset,
                1,
            )?;
        }
        shard.add(place.target, AccessClass::unseen(is_write), place.offset, 1)
    });
}

pub fn note_use_by_kernel(address: u64, bytes: u64, is_write: bool) {
    if bytes > 0 {
        note_use(
            address,
            bytes,
            |shard, place| if is_write { Some(()) } else { mark_read(shard, place, address, bytes) },
        );
    }
}

/// Returns false unless the thread is muted.
#[inline]
pub fn tally(Access { bytes, is_write, .. }: Access) -> bool {
    let Some(tally) = crate::probe_state::ProbeState::current().tally.get() else { return false };
    let class = AccessClass::of(is_write, bytes);
    arch::add_to_word(&tally[class.0], 1);
    if class.width() == 0 {
        let total = &tally[AccessClass::other_bytes(is_write).0];
        total.store(total.load(Relaxed).saturating_add(bytes), Relaxed);
    }
    true
}
