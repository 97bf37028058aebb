//! Gives each thread its part of the heap's accounts. One that starts takes over that of one that has ended.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU64, compiler_fence};

use super::blocks::Blocks;
use super::peak::{Credit, Peak};
use super::stacks::Stacks;
use super::tree::Tree;
use crate::gate::{self, GATE, Mode};
use crate::heap_layout::{Heap, HeapShard};
use crate::kernel::Pages;
use crate::layout::{MESSAGE_HEAP, WARNING_HEAP_LOST};
use crate::link::{Link, address_of};
use crate::session::Session;
use crate::thread::{InRuntime, ThreadState};
use crate::{arch, identity, process, tables};

pub static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// In a forked child, this is at first its parent's.
static PROCESS: Link<ProcessHeap> = Link::new();

pub struct ProcessHeap {
    process: AtomicU64,
    heap: Link<Heap>,
    creditors: Link<Credit>,
    pub blocks: Blocks,
}

tables::zeroed!(ProcessHeap, Heap, HeapShard, crate::heap_layout::Record);

/// All that a thread works with.
#[repr(C)]
pub struct Accounts {
    pub of_process: &'static ProcessHeap,
    pub peak: Peak,
    pub credit: &'static Credit,
    pub shard: &'static HeapShard,
    /// The address of the thread's latest block.
    pub latest: u64,
    pub tree: Tree,
    pub stacks: Stacks,
}

#[repr(C)]
struct HeapState {
    /// That for which `accounts` holds.
    process: Cell<u64>,
    accounts: Cell<*mut Accounts>,
    /// A signal handler may allocate in the middle of the thread's own work here.
    is_busy: Cell<bool>,
}

arch::per_thread!(HeapState, const u64::MAX);

/// Once `work` has failed, the figures would be wrong, and none are kept.
#[inline]
pub fn with_accounts<T>(work: impl FnOnce(Session, &mut Accounts) -> Option<T>) -> Option<T> {
    let state = HeapState::current();
    if !IS_WANTED.load(Relaxed) || state.is_busy.get() || ThreadState::current().is_in_runtime() {
        return None;
    }
    let session = Session::current()?;
    state.is_busy.set(true);
    compiler_fence(SeqCst);
    if state.process.get() != GATE.process.load(Relaxed) || session.is_closed() {
        join(state);
    }
    // SAFETY: they are this thread's alone until it has ended, and `is_busy` keeps its handlers out.
    let result = unsafe { state.accounts.get().as_mut() }.and_then(|accounts| work(session, accounts));
    if result.is_none() {
        IS_WANTED.store(false, Relaxed);
        (!session.is_closed()).then(|| session.warn(WARNING_HEAP_LOST));
    }
    compiler_fence(SeqCst);
    state.is_busy.set(false);
    result
}

#[cold]
fn join(state: &HeapState) {
    state.accounts.set(core::ptr::null_mut());
    if !gate::is_in(Mode::Off) {
        process::with_session(|session, in_runtime| {
            state.process.set(GATE.process.load(Relaxed));
            state.accounts.set(take_accounts(session, in_runtime).unwrap_or_default());
        });
    }
}

/// A forked child starts with no blocks: those that it inherits are its parent's.
pub fn of_process(session: Session) -> Option<&'static ProcessHeap> {
    let (known, number) = (PROCESS.get(), GATE.process.load(Relaxed));
    if known.is_none_or(|it| it.process.load(Relaxed) != number) {
        let (new, (draft, heap)) = (tables::allocate::<ProcessHeap>()?, session.draft_zeroed(MESSAGE_HEAP)?);
        new.process.store(number, Relaxed);
        new.heap.set(heap);
        PROCESS.set_if_at(known.map_or(0, address_of), new).then(|| session.post(draft));
    }
    PROCESS.get()
}

fn take_accounts(session: Session, in_runtime: &InRuntime<'_>) -> Option<*mut Accounts> {
    const BYTES: u64 = size_of::<HeapShard>() as u64;
    let (thread, of_process) = (identity::register(session, in_runtime)?, of_process(session)?);
    let heap = of_process.heap.get()?;
    // SAFETY: a block is aligned and stays mapped, and a shard holds only atomics.
    let shard_at = |offset| Some(unsafe { &*session.reach(offset, BYTES)?.cast::<HeapShard>() });
    let used = heap.free_shards.pop(|offset| Some(&shard_at(offset)?.next_free));
    let offset = used.or_else(|| Some(session.allocate_zeroed(BYTES)?.offset))?;
    let shard = shard_at(offset)?;
    if used.is_none() {
        let accounts = Pages::sparse(size_of::<Accounts>())?.into_raw().0.cast::<Accounts>();
        // SAFETY: the pages are ours, and the other fields are valid as zeros.
        unsafe {
            (&raw mut (*accounts).of_process).write(of_process);
            (&raw mut (*accounts).peak).write(Peak { heap, creditors: &of_process.creditors });
            (&raw mut (*accounts).credit).write(tables::allocate()?);
            (&raw mut (*accounts).shard).write(shard);
            ((*accounts).tree.shard, (*accounts).tree.offset) = (Some(shard), offset);
        }
        shard.private.store(accounts as u64, Relaxed);
    }
    // SAFETY: they were made just now, or for a thread that the recorder has seen end.
    let accounts = unsafe { (shard.private.load(Relaxed) as *mut Accounts).as_mut() }?;
    accounts.latest = 0;
    accounts.stacks.forget_latest();
    thread.heap_shard.store(offset, Release);
    Some(accounts)
}
