//! A thread's records for one page: where they lead, and what they count.
//!
//! Any thread may cut a record off from its tile. All else is done by the set's own thread, when it next gets there.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU8, fence};

use super::access::{Access, BOTH, Directions, granule_of};
use super::owners::{self, GRANULE_OWNERS};
use super::pages;
use super::shards::{ProcessCounts, Shard};
use super::state::{is_counting, warn};
use crate::access_layout::{
    AccessClass, Allocations, FOR_OBJECT, FOR_REGION, GRANULE_BYTES, GRANULES, GranuleOwners, LINE_BYTES,
    Owner, PAGE_BYTES, PERIOD, SEEDS, ShadowSet, Site, SiteKind, Target, Tile, TrackedPage, UNUSED,
    record_count,
};
use crate::hook_interface::TAG_BIAS;
use crate::layout::WARNING_NO_MEMORY;
use crate::sharing_layout::CacheLines;
use crate::{arch, kernel};

/// Where the accesses to an address count.
#[derive(Clone, Copy)]
pub struct Place {
    pub region: Owner,
    /// That of its granule, or else its page's large block, or else the region.
    pub owner: Owner,
    pub offset: u64,
    pub target: Target,
}

impl Shard {
    /// The shard's shadow set for the page with this number, which is added if there is none.
    #[inline]
    pub fn set(&self, number: u64) -> Option<&'static ShadowSet> {
        self.cache().get(number).or_else(|| self.add_set(number))
    }

    #[inline(never)]
    fn add_set(&self, number: u64) -> Option<&'static ShadowSet> {
        self.sets
            .get_or_init(number, || ShadowSet::new(self.counts(), pages::get(self.counts(), number)?, number))
    }
}

impl ShadowSet {
    fn new(counts: &ProcessCounts, page: &'static TrackedPage, number: u64) -> Option<&'static ShadowSet> {
        let set = counts.allocate::<ShadowSet>()?;
        set.tag.store(number * PAGE_BYTES + TAG_BIAS, Relaxed);
        set.page.set(page);
        set.version.store(1, Relaxed);
        for (record, seeds) in set.records.iter().zip(&SEEDS) {
            // SAFETY: they are bytes that may be changed, and that nobody else sees yet.
            unsafe { record.counters.as_ptr().cast::<[u8; AccessClass::COUNTED]>().cast_mut().write(*seeds) };
        }
        page.sets.push(set);
        Some(set)
    }

    fn start(&self) -> u64 {
        self.tag.load(Relaxed) - TAG_BIAS
    }

    #[inline]
    fn granule_owners(&self) -> Option<&'static GranuleOwners> {
        self.owners
            .get()
            .or_else(|| GRANULE_OWNERS.get(self.start() / PAGE_BYTES).inspect(|it| self.owners.set(it)))
    }

    /// Finds the owner of each granule, if the set is up to date.
    #[inline]
    fn owner_finder(&self) -> impl Fn(usize) -> Owner + Copy + use<> {
        let (owners, whole) =
            (self.granule_owners(), Owner(self.block.load(Relaxed)).or(Owner(self.region.load(Relaxed))));
        move |granule| Owner(owners.map_or(0, |it| it[granule % GRANULES].load(Relaxed) & !UNUSED)).or(whole)
    }

    #[inline]
    fn is_up_to_date(&self) -> bool {
        self.version.load(Acquire) == self.version_seen.load(Relaxed)
    }

    #[inline]
    pub fn locate(&self, shard: &'static Shard, address: u64) -> Place {
        if !self.is_up_to_date() {
            self.update(shard);
        }
        let (region, owner) = (Owner(self.region.load(Relaxed)), self.owner_finder()(granule_of(address)));
        if owner != region && self.by_granule.load(Relaxed) == 0 {
            self.change(shard, region, true);
        }
        let purpose = if self.by_granule.load(Relaxed) == 0 { FOR_REGION | FOR_OBJECT } else { FOR_OBJECT };
        Place { region, owner, offset: owner.offset(address), target: Target::new(owner.site(), purpose) }
    }

    #[cold]
    fn update(&self, shard: &'static Shard) {
        let number = self.start() / PAGE_BYTES;
        // Listed again afterwards, since another thread may take it off the list too early.
        let list = || shard.counts().fresh.insert(number).unwrap_or_else(|| warn(WARNING_NO_MEMORY));
        list();
        let (version, (region, block)) = (self.version.load(SeqCst), owners::of_page(number));
        let is_block = |word: u64| word != 0 && word & !UNUSED != region.0;
        let has_blocks =
            || self.granule_owners().is_some_and(|it| it.iter().any(|it| is_block(it.load(Relaxed))));
        let by_granule = [Site::HEAP, Site::THREAD_HEAPS].contains(&region.site())
            || block != Owner::NOBODY
            || has_blocks();
        let (before, was_by_granule) = (self.region.load(Relaxed), self.by_granule.load(Relaxed) != 0);
        if before == 0 || !(by_granule || was_by_granule) {
            self.by_granule.store(by_granule.into(), Relaxed);
            self.region.store(region.0, Release);
        } else if before != region.0 || !was_by_granule {
            self.change(shard, region, by_granule);
        }
        self.block.store(block.0, Relaxed);
        self.is_private.store(0, Relaxed);
        self.version_seen.store(version, Release);
        list();
    }

    /// Starts the counters afresh. What they have for the old region goes to its digits.
    #[cold]
    fn change(&self, shard: &'static Shard, region: Owner, by_granule: bool) {
        // A handler that touched the page would find no region.
        let signal_mask = kernel::set_signal_mask(!0);
        self.cut_off(0..GRANULES, BOTH);
        let (before, was_by_granule) =
            (Owner(self.region.swap(0, SeqCst)), self.by_granule.load(Relaxed) != 0);
        for (granule, class) in
            (0..GRANULES).flat_map(|it| (0..AccessClass::SUMMED).map(move |class| (it, class)))
        {
            let count = self.count(granule, AccessClass(class));
            if count == 0 {
                continue;
            }
            self.digits[class].get().inspect(|digits| digits.clear(granule));
            self.records[granule]
                .counters
                .get(class)
                .zip(SEEDS[granule].get(class))
                .inspect(|(it, seed)| it.store(**seed, Release));
            let offset = before.offset(self.start() + granule as u64 * GRANULE_BYTES);
            let target = Target::new(before.site(), FOR_REGION);
            if was_by_granule && shard.add(target, AccessClass(class), offset, count).is_none() {
                warn(WARNING_NO_MEMORY);
            }
        }
        self.by_granule.store(by_granule.into(), Relaxed);
        self.region.store(region.0, Release);
        kernel::set_signal_mask(signal_mask);
    }

    pub fn count(&self, granule: usize, class: AccessClass) -> u64 {
        let number =
            self.digits[class.0 % AccessClass::SUMMED].get().map_or(0, |digits| digits.total(granule));
        record_count(granule, class, number, self.counter(granule, class).load(Relaxed))
    }

    #[inline]
    pub fn counter(&self, granule: usize, class: AccessClass) -> &AtomicU8 {
        &self.records[granule % GRANULES].counters[class.0 % AccessClass::COUNTED]
    }

    /// The address of an access's cell in the first plane, if its record leads there.
    #[inline]
    pub fn cell_of(&self, Access { address, is_write, .. }: Access) -> Option<u64> {
        let distance = self.records[granule_of(address)].distances[usize::from(is_write)].load(Relaxed);
        (distance != 0).then_some(distance.wrapping_add(address))
    }

    #[inline]
    pub fn add_to_digits(
        &self,
        counts: &ProcessCounts,
        granule: usize,
        class: AccessClass,
        amount: u64,
    ) -> Option<()> {
        self.digits[class.0 % AccessClass::SUMMED]
            .get_or_init(|| counts.allocate())?
            .add(counts, granule, amount)
    }

    #[inline]
    pub fn wrap(&self, counts: &ProcessCounts, granule: usize, class: AccessClass) -> Option<()> {
        let mut times = 1;
        // A signal handler may have counted on meanwhile.
        while arch::add_to_byte(self.counter(granule, class), (256 - PERIOD) as u8) {
            times += 1;
        }
        self.add_to_digits(counts, granule, class, times)
    }

    /// Counts a block as used, if nobody has yet. `site` is the thread's own for it.
    #[inline]
    pub fn note_use(&self, block: Owner, site: &Allocations) {
        if block.site().kind() != SiteKind::Block {
            return;
        }
        let is_here = block.start().wrapping_sub(self.start()) < PAGE_BYTES;
        let owners =
            if is_here { self.granule_owners() } else { GRANULE_OWNERS.get(block.start() / PAGE_BYTES) };
        let first =
            owners.map(|it| &it[granule_of(block.start())]).filter(|it| it.load(Relaxed) == block.0 | UNUSED);
        if first.is_some_and(|it| it.compare_exchange(block.0 | UNUSED, block.0, Relaxed, Relaxed).is_ok()) {
            arch::add_to_word(&site.used, 1);
        }
    }

    /// Leads the records around an access to its tile, as far as they have its owner and the thread may use their lines.
    #[inline]
    pub fn connect(
        &'static self,
        shard: &'static Shard,
        place: Place,
        tile: &Tile,
        access: Access,
        lines: Option<&CacheLines>,
    ) {
        let (first, way) = (granule_of(access.address), usize::from(access.is_write));
        let rights = |granule: usize| {
            lines.map_or(BOTH, |it| it.rights(shard, granule / (LINE_BYTES / GRANULE_BYTES) as usize))
        };
        let owner_at = self.owner_finder();
        let is_wanted = |&granule: &usize| {
            owner_at(granule) == place.owner
                && self.records[granule % GRANULES].distances[way].load(Relaxed) == 0
                && rights(granule)[way]
        };
        let is_cached = shard.cache().holds(self);
        let mut granules = first..first;
        if is_wanted(&first) {
            let offsets = tile.offsets();
            let [before, after] = [place.offset - offsets.start, offsets.end - 1 - place.offset]
                .map(|it| (it / GRANULE_BYTES) as usize);
            granules.start -= (first.saturating_sub(before)..first).rev().take_while(is_wanted).count();
            granules.end += (first..(first + after + 1).min(GRANULES)).take_while(is_wanted).count();
        } else if is_cached {
            return;
        }
        let distance = tile.cell(place.offset).wrapping_sub(access.address);
        for granule in granules.clone() {
            let distances = self.records[granule % GRANULES].distances.iter().zip(rights(granule));
            distances.for_each(|(word, may)| word.store(if may { distance } else { 0 }, Relaxed));
        }
        (!is_cached).then(|| shard.cache().enter(self));
        // Whoever changed any of this meanwhile may have cut the records off too early.
        fence(SeqCst);
        let is_same_page = self.is_up_to_date();
        let owner_at = self.owner_finder();
        for granule in granules {
            let may =
                if is_same_page && owner_at(granule) == place.owner { rights(granule) } else { [false; 2] };
            if may != BOTH {
                self.cut_off(granule..granule + 1, may.map(|may| !may));
            }
        }
        if !(is_cached || is_counting() && shard.is_current()) {
            shard.cache().remove(self);
        }
    }

    /// Makes the next accesses to some granules come to the runtime.
    #[inline]
    pub fn cut_off(&self, granules: Range<usize>, [reads, writes]: Directions) {
        for record in self.records.get(granules).unwrap_or_default() {
            reads.then(|| record.distances[0].store(0, Relaxed));
            writes.then(|| record.distances[1].store(0, Relaxed));
        }
    }
}
