//! Where a process keeps its counts, and each thread its share of them.

use core::cell::Cell;
use core::mem::size_of;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

use super::arena::{self, Arena, Zeroed, zeroed};
use super::cache::Cache;
use super::maps::{HashTrie, PageMap, PageSet};
use crate::access_layout::{AccessTable, Allocations, DISCARDED, ShadowSet, Site, TrackedPage};
use crate::layout::{self, Thread};
use crate::session::Session;
use crate::{kernel, process, thread};

/// The most threads that can run at once, since a line's history has 16 bits for one.
const MOST_SHARDS: u64 = 0xffff;

static CURRENT: AtomicU64 = AtomicU64::new(0);

pub struct ProcessCounts {
    table: AtomicU64,
    arena: Arena,
    pub pages: PageMap,
    /// Includes all those that are not stale.
    pub fresh: PageSet,
    /// The pages that hold the counts of former owners.
    pub flushed: HashTrie,
    shards: AtomicU64,
    shard_count: AtomicU64,
}

/// What one thread at a time counts into. No count is lost or copied when a thread ends.
pub struct Shard {
    next: AtomicU64,
    counts: AtomicU64,
    number: AtomicU64,
    cache: AtomicU64,
    pub sets: PageMap,
    allocations: HashTrie,
    /// Keys of `ProcessCounts::flushed`, with the shard's shadow sets for them.
    pub recently_flushed: [[AtomicU64; 2]; 4096],
    /// The kernel marks it when the thread ends.
    record: Thread,
}

zeroed!(ProcessCounts, Shard);

/// Part of a thread's own storage.
#[repr(C)]
pub struct MemoryState {
    /// What the hooks read. It starts as [`super::cache::EMPTY`].
    pub cache: Cell<u64>,
    shard: Cell<Option<&'static Shard>>,
    pub is_filling_cache: Cell<bool>,
    pub is_moving: Cell<bool>,
    /// The address, size and return address of the latest write of a whole aggregate.
    pub latest_range: Cell<[u64; 3]>,
}

impl ProcessCounts {
    pub fn current() -> Option<&'static ProcessCounts> {
        // After a bare fork they are still the parent's.
        if process::GATE.process.load(Relaxed) == 0 {
            process::with_session(|_, _| {});
        }
        arena::follow(&CURRENT).filter(|_| process::GATE.process.load(Relaxed) != 0)
    }

    /// The counts in use, which are begun if there are none.
    pub fn open(session: Session) -> Option<&'static ProcessCounts> {
        arena::follow_or(&CURRENT, || {
            let counts = arena::private::<ProcessCounts>()?;
            let draft = session.draft_essential(layout::MESSAGE_ACCESS_TABLE, size_of::<AccessTable>())?;
            // SAFETY: the body is ours, and has this size.
            unsafe { draft.body().write_bytes(0, size_of::<AccessTable>()) };
            counts.table.store(draft.body() as u64, Relaxed);
            session.post(draft);
            Some(counts)
        })
    }

    /// Leaves the counts so far to the process that they belong to.
    pub fn leave() {
        CURRENT.store(0, SeqCst);
        let state = &thread::current().memory;
        state.cache.set(Cache::empty());
        state.shard.set(None);
    }

    /// Drops the counts so far. Their memory stays in use, since a hook may be about to add to it.
    pub fn abandon() {
        let Some(counts) = arena::at::<ProcessCounts>(CURRENT.swap(0, SeqCst)) else { return };
        counts.table().state.store(DISCARDED, SeqCst);
        counts.shards().for_each(|shard| shard.cache().clear());
    }

    /// Makes every thread's next access to each page come to the runtime.
    pub fn empty_caches() {
        let shards = arena::follow::<ProcessCounts>(&CURRENT).into_iter().flat_map(ProcessCounts::shards);
        shards.for_each(|shard| shard.cache().clear());
    }

    pub fn table(&self) -> &'static AccessTable {
        // SAFETY: `open` set it to a message's body, which stays as long as the process.
        unsafe { &*(self.table.load(Relaxed) as *const AccessTable) }
    }

    pub fn bytes(&self, bytes: u64) -> Option<u64> {
        self.arena.shared(self.table(), bytes)
    }

    pub fn piece<T: Zeroed>(&self) -> Option<&'static T> {
        arena::at(self.bytes(size_of::<T>() as u64)?)
    }

    fn shards(&self) -> impl Iterator<Item = &'static Shard> {
        arena::list(&self.shards, |shard: &Shard| &shard.next)
    }

    fn take_shard(&'static self) -> Option<&'static Shard> {
        let tid = kernel::tid() as u32;
        let take = |life: u32| (life & layout::OWNER_DIED != 0).then_some(tid);
        let left = self.shards().find(|shard| shard.record.life.fetch_update(AcqRel, Acquire, take).is_ok());
        let shard = left.or_else(|| {
            let number = Some(self.shard_count.fetch_add(1, Relaxed) + 1).filter(|&it| it <= MOST_SHARDS)?;
            let (cache, shard) = (Cache::new(number as u32)?, arena::private::<Shard>()?);
            shard.counts.store(arena::address_of(self), Relaxed);
            shard.number.store(number, Relaxed);
            shard.cache.store(cache.0, Relaxed);
            shard.record.life.store(tid, Relaxed);
            arena::push(&self.shards, shard, &shard.next);
            Some(shard)
        })?;
        thread::link_robust_futex(&shard.record);
        Some(shard)
    }
}

impl Shard {
    /// The calling thread's.
    #[inline]
    pub fn current() -> Option<&'static Shard> {
        thread::current().memory.shard.get().filter(|shard| shard.is_current()).or_else(Shard::take)
    }

    /// False after a fork or a reset.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.counts.load(Relaxed) == CURRENT.load(SeqCst) && process::GATE.process.load(Relaxed) != 0
    }

    #[cold]
    fn take() -> Option<&'static Shard> {
        let mut taken = None;
        process::with_session(|session, in_runtime| {
            taken = ProcessCounts::open(session).and_then(ProcessCounts::take_shard);
            in_runtime.thread.memory.shard.set(taken);
            in_runtime.thread.memory.cache.set(taken.map_or(Cache::empty(), |shard| shard.cache().0));
        });
        taken
    }

    pub fn counts(&self) -> &'static ProcessCounts {
        // SAFETY: set when the shard was made.
        unsafe { &*(self.counts.load(Relaxed) as *const ProcessCounts) }
    }

    /// From 1.
    pub fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    pub fn cache(&self) -> Cache {
        Cache(self.cache.load(Relaxed))
    }

    /// The shard's shadow set in `page`, which is added if there is none.
    pub fn set_in(&'static self, page: &'static TrackedPage) -> Option<&'static ShadowSet> {
        let is_ours = |set: &&ShadowSet| set.shard.load(Relaxed) == arena::address_of(self);
        sets(page).find(is_ours).or_else(|| {
            let set = self.counts().piece::<ShadowSet>()?;
            set.shard.store(arena::address_of(self), Relaxed);
            set.page.store(arena::address_of(page), Relaxed);
            arena::push(&page.sets, set, &set.next);
            Some(set)
        })
    }

    pub fn count_allocation(&self, site: Site, bytes: u64, traits: u64) -> Option<()> {
        let made = arena::follow_or(self.allocations.slot(site.0.into())?, || {
            let made = self.counts().piece::<Allocations>()?;
            made.site.store(site.0.into(), Relaxed);
            arena::push(&self.counts().table().allocations, made, &made.next);
            Some(made)
        })?;
        made.traits.store(made.traits.load(Relaxed) | traits, Relaxed);
        made.count.store(made.count.load(Relaxed) + 1, Relaxed);
        made.bytes.store(made.bytes.load(Relaxed).saturating_add(bytes), Relaxed);
        made.largest.store(made.largest.load(Relaxed).max(bytes), Relaxed);
        Some(())
    }
}

pub fn sets(page: &TrackedPage) -> impl Iterator<Item = &'static ShadowSet> {
    arena::list(&page.sets, |set: &ShadowSet| &set.next)
}
