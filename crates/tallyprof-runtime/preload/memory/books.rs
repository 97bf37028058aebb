//! Where a process keeps its counts, and each thread its share of them.

use core::cell::Cell;
use core::mem::size_of;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};

use super::arena::{self, Arena, Zeroed, zeroed};
use super::cache::Cache;
use super::maps::{Index, PageMap, PageSet};
use crate::layout::{self, Thread};
use crate::ledger::{Allocations, Ledger, Page, Sheet, Site, VOID};
use crate::session::Session;
use crate::{kernel, process, thread};

/// The most threads that can run at once, since a line's history has 16 bits for one.
const MOST_LANES: u64 = 0xffff;

static BOOKS: AtomicU64 = AtomicU64::new(0);

pub struct Books {
    ledger: AtomicU64,
    arena: Arena,
    pub pages: PageMap,
    /// Includes all those that are not stale.
    pub fresh: PageSet,
    /// The pages that hold the counts of former owners.
    pub settled: Index,
    lanes: AtomicU64,
    lane_count: AtomicU64,
}

/// What one thread at a time counts into. No count is lost or copied when a thread ends.
pub struct Lane {
    next: AtomicU64,
    books: AtomicU64,
    number: AtomicU64,
    cache: AtomicU64,
    pub sheets: PageMap,
    allocations: Index,
    /// Keys of `Books::settled`, with the lane's sheets for them.
    pub recently_settled: [[AtomicU64; 2]; 4096],
    /// The kernel marks it when the thread ends.
    record: Thread,
}

zeroed!(Books, Lane);

/// Part of a thread's own storage.
#[repr(C)]
pub struct MemoryState {
    /// What the hooks read. It starts as [`super::cache::EMPTY`].
    pub cache: Cell<u64>,
    lane: Cell<Option<&'static Lane>>,
    pub is_filling_cache: Cell<bool>,
    pub is_moving: Cell<bool>,
    /// The address, size and return address of the latest write of a whole aggregate.
    pub latest_range: Cell<[u64; 3]>,
}

impl Books {
    pub fn current() -> Option<&'static Books> {
        // After a bare fork they are still the parent's.
        if process::GATE.process.load(Relaxed) == 0 {
            process::with_session(|_, _| {});
        }
        arena::follow(&BOOKS).filter(|_| process::GATE.process.load(Relaxed) != 0)
    }

    /// The books in use, which are begun if there are none.
    pub fn open(session: Session) -> Option<&'static Books> {
        arena::follow_or(&BOOKS, || {
            let books = arena::private::<Books>()?;
            let draft = session.draft_essential(layout::MESSAGE_LEDGER, size_of::<Ledger>())?;
            // SAFETY: the body is ours, and has this size.
            unsafe { draft.body().write_bytes(0, size_of::<Ledger>()) };
            books.ledger.store(draft.body() as u64, Relaxed);
            session.post(draft);
            Some(books)
        })
    }

    /// Leaves the counts so far to the process that they belong to.
    pub fn leave() {
        BOOKS.store(0, SeqCst);
        let state = &thread::current().memory;
        state.cache.set(Cache::empty());
        state.lane.set(None);
    }

    /// Drops the counts so far. Their memory stays in use, since a hook may be about to add to it.
    pub fn abandon() {
        let Some(books) = arena::at::<Books>(BOOKS.swap(0, SeqCst)) else { return };
        books.ledger().state.store(VOID, SeqCst);
        books.lanes().for_each(|lane| lane.cache().clear());
    }

    /// Makes every thread's next access to each page come to the runtime.
    pub fn empty_caches() {
        let lanes = arena::follow::<Books>(&BOOKS).into_iter().flat_map(Books::lanes);
        lanes.for_each(|lane| lane.cache().clear());
    }

    pub fn ledger(&self) -> &'static Ledger {
        // SAFETY: `open` set it to a message's body, which stays as long as the process.
        unsafe { &*(self.ledger.load(Relaxed) as *const Ledger) }
    }

    pub fn bytes(&self, bytes: u64) -> Option<u64> {
        self.arena.shared(self.ledger(), bytes)
    }

    pub fn piece<T: Zeroed>(&self) -> Option<&'static T> {
        arena::at(self.bytes(size_of::<T>() as u64)?)
    }

    fn lanes(&self) -> impl Iterator<Item = &'static Lane> {
        arena::list(&self.lanes, |lane: &Lane| &lane.next)
    }

    fn take_lane(&'static self) -> Option<&'static Lane> {
        let tid = kernel::tid() as u32;
        let take = |life: u32| (life & layout::OWNER_DIED != 0).then_some(tid);
        let left = self.lanes().find(|lane| lane.record.life.fetch_update(AcqRel, Acquire, take).is_ok());
        let lane = left.or_else(|| {
            let number = Some(self.lane_count.fetch_add(1, Relaxed) + 1).filter(|&it| it <= MOST_LANES)?;
            let (cache, lane) = (Cache::new(number as u32)?, arena::private::<Lane>()?);
            lane.books.store(arena::address_of(self), Relaxed);
            lane.number.store(number, Relaxed);
            lane.cache.store(cache.0, Relaxed);
            lane.record.life.store(tid, Relaxed);
            arena::push(&self.lanes, lane, &lane.next);
            Some(lane)
        })?;
        thread::link_robust_futex(&lane.record);
        Some(lane)
    }
}

impl Lane {
    /// The calling thread's.
    #[inline]
    pub fn current() -> Option<&'static Lane> {
        thread::current().memory.lane.get().filter(|lane| lane.is_current()).or_else(Lane::take)
    }

    /// False after a fork or a reset.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.books.load(Relaxed) == BOOKS.load(SeqCst) && process::GATE.process.load(Relaxed) != 0
    }

    #[cold]
    fn take() -> Option<&'static Lane> {
        let mut taken = None;
        process::with_session(|session, inside| {
            taken = Books::open(session).and_then(Books::take_lane);
            inside.thread.memory.lane.set(taken);
            inside.thread.memory.cache.set(taken.map_or(Cache::empty(), |lane| lane.cache().0));
        });
        taken
    }

    pub fn books(&self) -> &'static Books {
        // SAFETY: set when the lane was made.
        unsafe { &*(self.books.load(Relaxed) as *const Books) }
    }

    /// From 1.
    pub fn number(&self) -> u64 {
        self.number.load(Relaxed)
    }

    pub fn cache(&self) -> Cache {
        Cache(self.cache.load(Relaxed))
    }

    /// The lane's sheet in `page`, which is added if there is none.
    pub fn sheet_in(&'static self, page: &'static Page) -> Option<&'static Sheet> {
        let is_ours = |sheet: &&Sheet| sheet.lane.load(Relaxed) == arena::address_of(self);
        sheets(page).find(is_ours).or_else(|| {
            let sheet = self.books().piece::<Sheet>()?;
            sheet.lane.store(arena::address_of(self), Relaxed);
            sheet.page.store(arena::address_of(page), Relaxed);
            arena::push(&page.sheets, sheet, &sheet.next);
            Some(sheet)
        })
    }

    pub fn count_allocation(&self, site: Site, bytes: u64, traits: u64) -> Option<()> {
        let made = arena::follow_or(self.allocations.slot(site.0.into())?, || {
            let made = self.books().piece::<Allocations>()?;
            made.site.store(site.0.into(), Relaxed);
            arena::push(&self.books().ledger().allocations, made, &made.next);
            Some(made)
        })?;
        made.traits.store(made.traits.load(Relaxed) | traits, Relaxed);
        made.count.store(made.count.load(Relaxed) + 1, Relaxed);
        made.bytes.store(made.bytes.load(Relaxed).saturating_add(bytes), Relaxed);
        made.largest.store(made.largest.load(Relaxed).max(bytes), Relaxed);
        Some(())
    }
}

pub fn sheets(page: &Page) -> impl Iterator<Item = &'static Sheet> {
    arena::list(&page.sheets, |sheet: &Sheet| &sheet.next)
}
