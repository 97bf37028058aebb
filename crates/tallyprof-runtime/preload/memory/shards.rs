//! Where a process keeps its counts, and each thread its share of them.

use core::cell::Cell;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

use super::cache::PageCache;
use crate::access_layout::{
    AccessTable, Accessor, Allocations, AllocatorAccesses, CHUNK_BYTES, Chunk, DISCARDED, Digits,
    GROUP_BYTES, PLANE_BLOCK_BYTES, PlaneBlock, ShadowSet, Site, Tile, TrackedPage,
};
use crate::layout::{self, Thread};
use crate::link::{Link, list_nodes};
use crate::probe_state::{Muting, ProbeState};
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
    pub shards: Link<Shard>,
    shard_count: AtomicU64,
}

/// What one thread at a time counts into. No count is lost or copied when a thread ends.
pub struct Shard {
    next: Link<Shard>,
    counts: Link<ProcessCounts>,
    number: AtomicU64,
    cache: Link<PageCache>,
    pub sets: PageLinks<ShadowSet>,
    allocations: HashTrie<Link<Allocations>, 256>,
    pub tiles: HashTrie<Link<Tile>, 1024>,
    pub digits: HashTrie<Link<Digits>, 256>,
    pub recent_digits: [RecentDigits; 4096],
    pub accessors: HashTrie<Link<Accessor>, 2048>,
    /// For each instruction and module, how many accessors it has.
    pub accessed_offsets: HashTrie<AtomicU64, 512>,
    /// In a group that small tiles share.
    pub next_small_place: AtomicU64,
    pub in_allocator: Link<AllocatorAccesses>,
    pub frames: StackFrames,
    /// The kernel marks it when the thread ends.
    record: Thread,
}

/// Remembers which digits some cells carry into, and the index of the first.
pub struct RecentDigits {
    pub key: AtomicU64,
    pub digits: Link<Digits>,
}

const MOST_FRAMES: usize = 48;

/// Those that a thread had when it last noted them.
pub struct StackFrames {
    /// Odd while they are written.
    pub version: AtomicU64,
    pub count: AtomicU64,
    /// As in a `Watch`, but with the address in place of its code. Then where each returns to.
    pub frames: [[AtomicU64; 5]; MOST_FRAMES],
}

zeroed!(ProcessCounts, Shard);
list_nodes!(Shard);

pub struct MemoryState {
    shard: Cell<Option<&'static Shard>>,
    /// The address, size and return address of the latest write of a whole aggregate.
    pub latest_range: Cell<[u64; 3]>,
}

arch::per_thread!(MemoryState, const 0);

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
        MemoryState::current().shard.set(None);
        ProbeState::current().set_cache(0);
        ProbeState::current().mute(Muting::Forking, false);
    }

    /// Drops the counts so far. Their memory stays in use, since a thread may be about to add to it.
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
        lock_free::push(&self.table().chunks, block.offset, |first| chunk.next.store(first, Relaxed));
        Some(chunk)
    }

    /// Its offset in the shared memory.
    pub fn new_group(&self) -> Option<u64> {
        let (session, blocks) = (Session::current()?, &self.table().plane_blocks);
        loop {
            let taken =
                blocks.get().map(|it| (it.offset.load(Relaxed), it.used.fetch_add(GROUP_BYTES, Relaxed)));
            if let Some((offset, used)) = taken.filter(|it| it.1 < PLANE_BLOCK_BYTES) {
                return Some(offset + used);
            }
            let (block, planes) = (
                self.allocate::<PlaneBlock>()?,
                session.allocate_sparse(&session.header.free_planes, PLANE_BLOCK_BYTES)?,
            );
            // SAFETY: the block is ours, and its first word is all that is not zeros.
            unsafe { planes.start.cast::<u64>().write(0) };
            block.offset.store(planes.offset, Relaxed);
            blocks.push(block);
        }
    }

    fn take_shard(&'static self) -> Option<&'static Shard> {
        let tid = kernel::tid() as u32;
        let take = |life: u32| (life & layout::OWNER_DIED != 0).then_some(tid);
        let left =
            self.shards.iter().find(|shard| shard.record.life.fetch_update(AcqRel, Acquire, take).is_ok());
        let shard = left.or_else(|| {
            let number = Some(self.shard_count.fetch_add(1, Relaxed) + 1).filter(|&it| it <= MOST_SHARDS)?;
            let (cache, shard) = (PageCache::new()?, tables::allocate::<Shard>()?);
            shard.in_allocator.set(self.allocate().inspect(|&it| self.table().in_allocators.push(it))?);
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
            ProbeState::current().set_cache(taken.map_or(0, |shard| shard.cache.address()));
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

    pub fn cache(&self) -> &'static PageCache {
        self.cache.get().expect("set from the start")
    }

    #[inline]
    pub fn allocations(&self, site: Site) -> Option<&'static Allocations> {
        self.allocations.slot(site.0.into())?.get_or_init(|| {
            let made = self.counts().allocate::<Allocations>()?;
            made.site.store(site.0.into(), Relaxed);
            self.counts().table().allocations.push(made);
            Some(made)
        })
    }

    /// A block that is not counted may still be touched later.
    #[inline]
    pub fn note_allocation(
        &self,
        site: Site,
        bytes: u64,
        [traits, typed_at]: [u64; 2],
        is_counted: bool,
    ) -> Option<()> {
        let made = self.allocations(site)?;
        let change =
            |word: &AtomicU64, change: &dyn Fn(u64) -> u64| word.store(change(word.load(Relaxed)), Relaxed);
        change(&made.traits, &|before| before | traits);
        change(&made.count, &|count| count + u64::from(is_counted));
        change(&made.bytes, &|total| total.saturating_add(bytes * u64::from(is_counted)));
        change(&made.largest, &|largest| largest.max(bytes));
        change(&made.typed_at, &|before| Allocations::agreed(before, typed_at));
        change(&made.unit_bytes, &|unit| {
            if unit == 1 || unit == bytes { unit } else { Allocations::common_unit(unit, bytes) }
        });
        Some(())
    }
}

/// The calling thread's accesses are the allocator's own work, until the tracker says otherwise.
#[inline]
pub fn enter_allocator() {
    let tally = Shard::current().and_then(|shard| shard.in_allocator.get());
    ProbeState::current().enter_allocator(tally.map(|it| &it.counts));
}

/// Makes every thread's next access to each page come to the runtime.
pub fn empty_caches() {
    let shards = CURRENT.get().into_iter().flat_map(|counts| counts.shards.iter());
    shards.for_each(|shard| shard.cache().clear());
}
