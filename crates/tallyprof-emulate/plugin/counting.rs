//! Each thread's own counters, so that counting needs no lock and no atomic instruction.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasherDefault, Hasher};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::counter_page::CounterPage;
use crate::layout::{Class, PAGE_BYTES, TILE_COUNTERS, kind, state};
use crate::recent::Recent;
use crate::space::{self, Span};
use crate::system_calls::Call;
use crate::{process, shared};

const RECENT_SPANS: usize = 16;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
/// As many as Linux has thread IDs.
const MOST_CPUS: usize = 1 << 22;

type Tile = &'static [AtomicU64; TILE_COUNTERS];

/// Takes the counts for which there is no room.
static LOST: [AtomicU64; TILE_COUNTERS] = [const { AtomicU64::new(0) }; TILE_COUNTERS];
/// By the number of the emulated CPU, of which each living thread has one.
static THREADS: [AtomicPtr<Thread>; MOST_CPUS] = [const { AtomicPtr::new(null_mut()) }; MOST_CPUS];

#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, word: u64) {
        let product = u128::from(self.0 ^ word) * u128::from(GOLDEN_RATIO);
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub struct Thread {
    code: Vec<Option<Tile>>,
    /// It has to fit on the small stack that QEMU gives a thread, while it is made.
    pub recent: Recent<{ 1 << 11 }>,
    /// By owner, offset and class.
    data: HashMap<(u64, u64, u64), &'static CounterPage, BuildHasherDefault<WordHasher>>,
    spans: Vec<Span>,
    spans_version: u64,
    pub call: Option<Call>,
}

#[inline(always)]
fn add_one(tile: Tile, index: usize) {
    let counter = &tile[index % TILE_COUNTERS];
    counter.store(counter.load(Relaxed).wrapping_add(1), Relaxed);
}

impl Thread {
    fn new() -> Box<Thread> {
        Box::new(Thread {
            code: Vec::new(),
            recent: Recent::new(),
            data: HashMap::default(),
            spans: Vec::new(),
            spans_version: 0,
            call: None,
        })
    }

    /// Says whether it has that counter yet.
    #[inline(always)]
    pub fn count_known_code(&self, counter: usize) -> bool {
        let tile = self.code.get(counter / TILE_COUNTERS).copied().flatten();
        tile.map(|tile| add_one(tile, counter)).is_some()
    }

    #[inline(always)]
    pub fn count_code(&mut self, counter: usize) {
        if !self.count_known_code(counter) {
            self.count_new_code(counter);
        }
    }

    #[cold]
    fn count_new_code(&mut self, counter: usize) {
        let index = counter / TILE_COUNTERS;
        self.code.resize(self.code.len().max(index + 1), None);
        let record = shared::append(kind::CODE, &[(index * TILE_COUNTERS) as u64], TILE_COUNTERS);
        let tile = record.and_then(|(_, tile)| tile.first_chunk()).unwrap_or(&LOST);
        add_one(self.code[index].insert(tile), counter);
    }

    #[cold]
    pub fn count_update(&mut self, address: u64, width_bits: u32, counter: usize) {
        for is_write in [false, true] {
            self.count_access(address, Class::new(width_bits, is_write), counter);
        }
    }

    /// `counter` is that of the instruction's reads.
    pub fn count_access(&mut self, address: u64, class: Class, counter: usize) -> &'static CounterPage {
        let span = self.span(address, space::version());
        let (owner, offset) = (span.owner, (address - address % PAGE_BYTES).wrapping_sub(span.origin));
        let new = || CounterPage::new(owner, offset, class);
        let counter_page = *self.data.entry((owner, offset, class.0)).or_insert_with(new);
        self.count_code(counter + usize::from(class.is_write()));
        counter_page.add_one(address);
        counter_page
    }

    fn span(&mut self, address: u64, version: u64) -> Span {
        if std::mem::replace(&mut self.spans_version, version) != version || self.spans.len() > RECENT_SPANS {
            self.spans.clear();
        }
        self.spans.iter().find(|span| span.holds(address)).copied().unwrap_or_else(|| {
            let span = process::lock().space.span(address);
            self.spans.push(span);
            span
        })
    }
}

#[inline(always)]
fn thread_of<'a>(cpu: u32) -> Option<&'a mut Thread> {
    // SAFETY: only the thread that runs this CPU uses its entry, and callbacks do not nest.
    THREADS.get(cpu as usize).and_then(|entry| unsafe { entry.load(Relaxed).as_mut() })
}

/// `None` if the thread has no counters yet.
#[inline(always)]
pub fn with_known_thread<T>(cpu: u32, work: impl FnOnce(&mut Thread) -> Option<T>) -> Option<T> {
    thread_of(cpu).and_then(work)
}

#[inline(always)]
pub fn with_thread(cpu: u32, work: impl FnOnce(&mut Thread)) {
    match thread_of(cpu) {
        Some(thread) => work(thread),
        None => with_new_thread(cpu, work),
    }
}

#[cold]
#[inline(never)]
fn with_new_thread(cpu: u32, work: impl FnOnce(&mut Thread)) {
    let Some(entry) = THREADS.get(cpu as usize) else { return shared::note_loss() };
    shared::header(state::THREADS).fetch_add(1, Relaxed);
    let mut threads = lock();
    threads.cpus.insert(cpu);
    let mut thread = threads.idle.pop().unwrap_or_else(Thread::new);
    drop(threads);
    work(&mut thread);
    entry.store(Box::into_raw(thread), Relaxed);
}

fn take(cpu: u32) -> Option<*mut Thread> {
    Some(THREADS.get(cpu as usize)?.swap(null_mut(), Relaxed)).filter(|thread| !thread.is_null())
}

/// The thread has ended. The next one goes on in its counters.
pub fn release(cpu: u32) {
    let mut threads = lock();
    threads.cpus.remove(&cpu);
    // SAFETY: it came from `Box::into_raw`, and its thread will run no more code.
    threads.idle.extend(take(cpu).map(|thread| unsafe { Box::from_raw(thread) }));
}

pub struct Threads {
    /// Those that have counters.
    cpus: BTreeSet<u32>,
    #[allow(clippy::vec_box, reason = "a thread is large, and is used through its address")]
    idle: Vec<Box<Thread>>,
}

pub fn lock() -> MutexGuard<'static, Threads> {
    static LISTS: Mutex<Threads> = Mutex::new(Threads { cpus: BTreeSet::new(), idle: Vec::new() });
    LISTS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Threads {
    /// After a fork. The counters are the parent's, and another thread may have been changing the rest.
    pub fn abandon(&mut self) {
        std::mem::take(&mut self.cpus).into_iter().for_each(|cpu| _ = take(cpu));
        self.idle.clear();
    }
}
