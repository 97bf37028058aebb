//! Moves counts from addresses to offsets in the owner that is losing those addresses.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::shadow::Shadow;
use super::shards::Shard;
use super::state::warn;
use crate::access_layout::{ADDRESS_BITS, FOR_OBJECT, FOR_REGION, Owner, PAGE_BYTES, ShadowSet, TrackedPage};
use crate::layout::WARNING_NO_MEMORY;
use crate::link::Link;

/// `offsets` are whole granules of `page` that belonged to `block`, or to nobody.
pub fn flush(shard: &'static Shard, page: &TrackedPage, block: Owner, offsets: Range<u64>) {
    let (start, region) = (page.address.load(Relaxed), Owner(page.region.load(Relaxed)));
    let targets = match block {
        Owner::NOBODY => &[FlushTarget { owner: region, purpose: FOR_REGION | FOR_OBJECT }][..],
        _ => &[
            FlushTarget { owner: region, purpose: FOR_REGION },
            FlushTarget { owner: block, purpose: FOR_OBJECT },
        ],
    };
    let mut addresses = start + offsets.start..start + offsets.end;
    while !addresses.is_empty() {
        let room =
            targets.iter().map(|target| PAGE_BYTES - target.owner.offset(addresses.start) % PAGE_BYTES);
        let bytes = room.fold(addresses.end - addresses.start, u64::min);
        if page
            .sets
            .iter()
            .try_for_each(|set| move_counts(shard, set, addresses.start, bytes, targets))
            .is_none()
        {
            warn(WARNING_NO_MEMORY);
        }
        addresses.start += bytes;
    }
}

/// The bytes lie in one page of each target.
#[inline]
fn move_counts(
    shard: &'static Shard,
    from: &'static ShadowSet,
    address: u64,
    bytes: u64,
    targets: &[FlushTarget],
) -> Option<()> {
    let (counts, mut sets) = (shard.counts(), [None; 2]);
    // Each shadow page is on a page of its own. Waiting for them one by one would take most of the time.
    for (set, target) in sets.iter_mut().zip(targets) {
        *set = target.known_set(shard, address);
    }
    for shadow in Shadow::all(from) {
        shadow.prefetch(address);
        let flushed = sets[0].and_then(|set| Shadow::present(set, shadow.class)).zip(targets.first());
        flushed.inspect(|(flushed, target)| flushed.prefetch(target.owner.offset(address)));
    }
    for lowest in Shadow::all(from) {
        let digits =
            core::iter::successors(Some(lowest), |shadow| shadow.higher()).map(|it| it.words(address, bytes));
        for (words, level) in digits.zip(0..) {
            if words.iter().fold(0, |bits, word| bits | word.load(Relaxed)) == 0 {
                continue;
            }
            for (set, target) in sets.iter_mut().zip(targets) {
                *set = set.or_else(|| target.set(shard, address));
                let flushed = Shadow::of(counts, (*set)?, lowest.class)?;
                let flushed = (0..level).try_fold(flushed, |shadow, _| shadow.make_higher(counts))?;
                flushed.add_words(counts, target.owner.offset(address), words)?;
            }
            words.iter().for_each(|word| word.store(0, Relaxed));
        }
    }
    Some(())
}

/// Where counts are flushed.
struct FlushTarget {
    owner: Owner,
    purpose: u64,
}

impl FlushTarget {
    fn key(&self, number: u64) -> u64 {
        (u64::from(self.owner.site().0) << 2 | self.purpose) << (ADDRESS_BITS - PAGE_BYTES.ilog2()) | number
    }

    /// Looking through the whole trie would take longer than all the rest.
    fn recent(&self, shard: &'static Shard, number: u64) -> &'static (AtomicU64, Link<ShadowSet>) {
        let key = self.key(number);
        &shard.recently_flushed[(key ^ key >> 28) as usize % shard.recently_flushed.len()]
    }

    #[inline]
    fn known_set(&self, shard: &'static Shard, address: u64) -> Option<&'static ShadowSet> {
        let number = self.owner.offset(address) / PAGE_BYTES;
        let (key, set) = self.recent(shard, number);
        set.get().filter(|_| key.load(Relaxed) == self.key(number))
    }

    #[inline(never)]
    fn set(&self, shard: &'static Shard, address: u64) -> Option<&'static ShadowSet> {
        self.known_set(shard, address).or_else(|| {
            let (counts, number) = (shard.counts(), self.owner.offset(address) / PAGE_BYTES);
            let new = || counts.new_page(number * PAGE_BYTES, self.purpose, Owner::new(self.owner.site(), 0));
            let found = shard.set_in(counts.flushed.slot(self.key(number))?.get_or_init(new)?)?;
            let (key, set) = self.recent(shard, number);
            key.store(0, Release);
            set.set(found);
            key.store(self.key(number), Release);
            Some(found)
        })
    }
}
