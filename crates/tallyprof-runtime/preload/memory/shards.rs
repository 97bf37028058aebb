//! Where a process keeps its counts, and each thread its share of them.

use core::cell::Cell;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

use super::cache;
use super::moving::MoveGuard;
use crate::access_layout::{
    AccessTable, Allocations, CHUNK_BYTES, Chunk, DISCARDED, Owner, ShadowSet, Site, TrackedPage,
};
use crate::hook_interface::HookCache;
use crate::layout::{self, Thread};
use crate::link::{Link, list_nodes};
use crate::session::Session;
use crate::tables::{self, Arena, HashTrie, PageLinks, PageSet, Zeroed, zeroed};
use crate::{arch, gate, kernel, lock_free, process, thread};

/// The most threads that can run at once, since a line's history has 16 bits for one.
const MOST_SHARDS: u64 = 0xffff;

static CURRENT: Link<ProcessCounts> = Link::new();

/// The runtime's side of an [`AccessTable`].
pub struct ProcessCounts {
    table: Link<AccessTable>,
    arena: Arena,
    pub pages: PageLinks<TrackedPage>,
    /// Includes all those that are not stale.
    pub fresh: PageSet,
    /// The pages that hold the counts of former owners.
    pub flushed: HashTrie<Link<TrackedPage>>,
    shards: Link<Shard>,
    shard_count: AtomicU64,
}

/// What one thread at a time counts into. No count is lost or copied when a thread ends.
pub struct Shard {
    next: Link<Shard>,
    counts: Link<ProcessCounts>,
    number: AtomicU64,
    cache: Link<HookCache>,
    pub sets: PageLinks<ShadowSet>,
    allocations: HashTrie<Link<Allocations>>,
    /// Keys of `ProcessCounts::flushed`, with the shard's shadow sets for them.
    pub recently_flushed: [(AtomicU64, Link<ShadowSet>); 4096],
    /// The kernel marks it when the thread ends.
    record: Thread,
}

zeroed!(ProcessCounts, Shard);
list_nodes!(Shard);

#[repr(C)]
pub struct MemoryState {
    /// First, for the hooks.
    cache: Cell<u64>,
    shard: Cell<Option<&'static Shard>>,
    pub is_filling_cache: Cell<bool>,
    /// The address, size and return address of the latest write of a whole aggregate.
    pub latest_range: Cell<[u64; 3]>,
}

arch::per_thread!(MemoryState, sym cache::EMPTY);

impl ProcessCounts {
    pub fn current() -> Option<&'static ProcessCounts> {
        // After a bare fork they are still the parent's.
        if gate::GATE.process.load(Relaxed) == 0 {
            process::with_session(|_, _| {});
        }
        CURRENT.get().filter(|_| gate::GATE.process.load(Relaxed) != 0)
    }

    /// The counts in use, which are begun if there are none.
    pub fn open(session: Session) -> Option<&'static ProcessCounts> {
        CURRENT.get_or_init(|| {
            let counts = tables::allocate::<ProcessCounts>()?;
            let (draft, table) = session.draft_zeroed(layout::MESSAGE_ACCESS_TABLE)?;
            counts.table.set(table);
            session.post(draft);
            Some(counts)
        })
    }

    /// Leaves the counts so far to the process that they belong to.
    pub fn leave() {
        CURRENT.take();
        let state = MemoryState::current();
        state.cache.set(cache::empty());
        state.shard.set(None);
    }

    /// Drops the counts so far. Their memory stays in use, since a hook may be about to add to it.
    pub fn abandon() {
        let Some(counts) = CURRENT.take() else { return };
        counts.table().state.store(DISCARDED, SeqCst);
        counts.shards.iter().for_each(|shard| shard.cache().clear());
    }

    pub fn table(&self) -> &'static AccessTable {
        self.table.get().expect("set from the start")
    }

    /// In memory that the recorder finds through the table.
    pub fn allocate<T: Zeroed>(&self) -> Option<&'static T> {
        // SAFETY: a block is aligned and zeroed, and the recorder frees a chunk only once the process has ended.
        unsafe { self.arena.allocate(&|| self.new_chunk()) }
    }

    fn new_chunk(&self) -> Option<&'static Chunk> {
        let session = Session::current()?;
        if session.is_closed() {
            gate::switch_off();
            return None;
        }
        let block = session.allocate_zeroed(CHUNK_BYTES)?;
        kernel::populate(block.start, CHUNK_BYTES as usize);
        // SAFETY: the block is ours, and zeros are a valid chunk.
        let chunk = unsafe { &*block.start.cast::<Chunk>() };
        chunk.address.store(block.start as u64, Relaxed);
        let _move = MoveGuard::begin(self.table());
        lock_free::push(&self.table().chunks, block.offset, |first| chunk.next.store(first, Relaxed));
        Some(chunk)
    }

    pub fn new_page(&self, address: u64, purpose: u64, region: Owner) -> Option<&'static TrackedPage> {
        let page = self.allocate::<TrackedPage>()?;
        page.address.store(address, Relaxed);
        page.purpose.store(purpose, Relaxed);
        page.region.store(region.0, Relaxed);
        self.table().pages.push(page);
        Some(page)
    }

    fn take_shard(&'static self) -> Option<&'static Shard> {
        let tid = kernel::tid() as u32;
        let take = |life: u32| (life & layout::OWNER_DIED != 0).then_some(tid);
        let left =
            self.shards.iter().find(|shard| shard.record.life.fetch_update(AcqRel, Acquire, take).is_ok());
        let shard = left.or_else(|| {
            let number = Some(self.shard_count.fetch_add(1, Relaxed) + 1).filter(|&it| it <= MOST_SHARDS)?;
            let (cache, shard) = (HookCache::new(number)?, tables::allocate::<Shard>()?);
            shard.counts.set(self);
            shard.number.store(number, Relaxed);
            shard.cache.set(cache);
            shard.record.life.store(tid, Relaxed);
            self.shards.push(shard);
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
        MemoryState::current().shard.get().filter(|shard| shard.is_current()).or_else(Shard::take)
    }

    /// False after a fork or a reset.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.counts.address() == CURRENT.address() && gate::GATE.process.load(Relaxed) != 0
    }

    #[cold]
    fn take() -> Option<&'static Shard> {
        let mut taken = None;
        process::with_session(|session, _| {
            taken = ProcessCounts::open(session).and_then(ProcessCounts::take_shard);
            MemoryState::current().shard.set(taken);
            MemoryState::current().cache.set(taken.map_or(cache::empty(), |shard| shard.cache.address()));
        });
        taken
    }

    pub fn counts(&self) -> &'static ProcessCounts {
        self.counts.get().expect("set from the start")
    }

    /// From 1.
    pub fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    pub fn cache(&self) -> &'static HookCache {
        self.cache.get().expect("set from the start")
    }

    /// The shard's shadow set in `page`, which is added if there is none.
    pub fn set_in(&'static self, page: &'static TrackedPage) -> Option<&'static ShadowSet> {
        let is_ours = |set: &&ShadowSet| set.cache.address() == self.cache.address();
        page.sets.iter().find(is_ours).or_else(|| {
            let set = self.counts().allocate::<ShadowSet>()?;
            set.cache.set(self.cache());
            set.page.set(page);
            page.sets.push(set);
            Some(set)
        })
    }

    pub fn count_allocation(&self, site: Site, bytes: u64, traits: u64) -> Option<()> {
        let made = self.allocations.slot(site.0.into())?.get_or_init(|| {
            let made = self.counts().allocate::<Allocations>()?;
            made.site.store(site.0.into(), Relaxed);
            self.counts().table().allocations.push(made);
            Some(made)
        })?;
        made.traits.store(made.traits.load(Relaxed) | traits, Relaxed);
        made.count.store(made.count.load(Relaxed) + 1, Relaxed);
        made.bytes.store(made.bytes.load(Relaxed).saturating_add(bytes), Relaxed);
        made.largest.store(made.largest.load(Relaxed).max(bytes), Relaxed);
        Some(())
    }
}

/// Makes every thread's next access to each page come to the runtime.
pub fn empty_caches() {
    let shards = CURRENT.get().into_iter().flat_map(|counts| counts.shards.iter());
    shards.for_each(|shard| shard.cache().clear());
}
