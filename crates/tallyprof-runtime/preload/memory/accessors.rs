//! Which instructions touch the memory of each site.
//!
//! The first accesses to a site are all noted. Of the later ones, some that make their record's counter wrap are.

use core::sync::atomic::Ordering::Relaxed;

use super::access::Access;
use super::owners;
use super::records::Place;
use super::shards::Shard;
use crate::access_layout::{Accessor, PERIOD, ShadowSet, Site, SiteKind, Tile};
use crate::arch;

/// Samples would say little of data that is seldom touched, so the runtime counts so many accesses of a site itself.
const EXACT_IN_SITE: u64 = 1 << 14;
/// A module is one site with many objects.
const EXACT_IN_MODULE: u64 = 1 << 17;
const EXACT_IN_MODULES_TILE: u64 = 1 << 12;
/// The offsets of an instruction's accesses to a module are told apart half as finely after each so many.
const OFFSETS_PER_DOUBLING: u64 = 64;

/// In a page, one more wrap passes between two samples after each so many of those, up to the second number.
const THINNING: [u32; 2] = [16, 31];

/// For how many accesses a wrap in a page stands, if it is a sample.
#[inline]
pub fn weight_of_wrap(set: &ShadowSet) -> Option<u64> {
    if let Some(left) = set.wraps_until_sample.load(Relaxed).checked_sub(1) {
        set.wraps_until_sample.store(left, Relaxed);
        return None;
    }
    let samples = set.samples.load(Relaxed);
    let skipped = (samples / THINNING[0]).min(THINNING[1] - 1);
    set.samples.store(samples.saturating_add(1), Relaxed);
    set.wraps_until_sample.store(skipped as u16, Relaxed);
    Some(PERIOD * (u64::from(skipped) + 1))
}

fn is_module(site: Site) -> bool {
    site.kind() == SiteKind::Module && site != Site::OTHER
}

/// Counts an access that the runtime has seen to.
#[inline]
pub fn has_seen_enough(tile: &Tile) -> bool {
    let Some(site) = tile.allocations.get() else { return true };
    let [in_tile, in_site] = [&tile.slow_accesses, &site.slow_accesses].map(|count| {
        arch::add_to_word(count, 1);
        count.load(Relaxed)
    });
    match is_module(Site(site.site.load(Relaxed) as u32)) {
        true => in_tile > EXACT_IN_MODULES_TILE || in_site > EXACT_IN_MODULE,
        false => in_site > EXACT_IN_SITE,
    }
}

#[inline]
pub fn note(shard: &'static Shard, place: Place, access: Access, weight: u64) -> Option<()> {
    let (code, site) = (owners::code_at(access.code), place.owner.site());
    let offsets =
        if is_module(site) { Some(shard.accessed_offsets.slot_of([code.0, site.0.into()])?) } else { None };
    let bucket = offsets.map_or(0, |offsets| {
        let bits = (offsets.load(Relaxed) / OFFSETS_PER_DOUBLING).min(47);
        (place.offset >> bits) << 6 | bits
    });
    let link = shard.accessors.slot_of([code.0, bucket << 20 | u64::from(site.0)])?;
    let accessor = link.get_or_init(|| {
        let accessor = shard.counts().allocate::<Accessor>()?;
        accessor.code.store(code.0, Relaxed);
        accessor.site.store(site.0.into(), Relaxed);
        accessor.offset.store(place.offset, Relaxed);
        shard.counts().table().accessors.push(accessor);
        offsets.inspect(|offsets| arch::add_to_word(offsets, 1));
        Some(accessor)
    })?;
    arch::add_to_word(&accessor.counts[usize::from(access.is_write)], weight);
    Some(())
}
