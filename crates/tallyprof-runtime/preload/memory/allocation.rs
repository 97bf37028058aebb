//! Follows the blocks and mappings that the tracker of allocations tells of.

use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::assignment::{self, OwnerKind, Released};
use super::counting::note_unseen;
use super::shards::Shard;
use super::{owners, sites, state};
use crate::access_layout::{GRANULE_BYTES, Owner, PAGE_BYTES, Site, SiteKind, UNPLACED, ZEROED};
use crate::frames::EntryStack;
use crate::{interposed, layout, linkage, probe_state};

/// Where a call of an allocator came from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub caller: &'a EntryStack,
    /// Else it is not glibc's, whatever `malloc` is.
    pub is_interposed: bool,
}

/// Whether the blocks of `malloc` have the header that glibc's allocator gives them.
static IS_GLIBCS: AtomicBool = AtomicBool::new(false);
/// Blocks of fewer bytes than this may share a granule.
static CROWDED_BELOW: AtomicU64 = AtomicU64::new(0);

/// The loaded modules must have their regions.
pub fn start_tracking() {
    let [malloc, glibcs] =
        [interposed::real_malloc(), linkage::getauxval as *const () as u64].map(owners::region_at);
    IS_GLIBCS.store(malloc == glibcs && linkage::is_shared_glibc(), Relaxed);
    // SAFETY: modules are noted at the start, or under the loader's lock.
    unsafe { interposed::start_tracking() };
}

/// Where glibc's allocator has put a block.
enum Placement {
    Heap,
    /// In the heap of some threads that starts here.
    ThreadHeap(u64),
    /// In a mapping of its own.
    Alone(Range<u64>),
}

#[inline]
fn placement(origin: Origin<'_>, block: u64) -> Option<Placement> {
    const IS_MAPPED: u64 = 2;
    const IS_IN_THREAD_HEAP: u64 = 4;
    const THREAD_HEAP_BYTES: u64 = 64 << 20;
    // The allocator is left to complain of a pointer that cannot be its own.
    let header = (origin.is_interposed
        && IS_GLIBCS.load(Relaxed)
        && block != 0
        && block.is_multiple_of(GRANULE_BYTES))
    .then(|| block - 16)?;
    // SAFETY: these two words precede each of its blocks. The first is only read if it is the block's own.
    let word = |index: usize| unsafe { (header as *const u64).add(index).read() };
    Some(match word(1) {
        size if size & IS_MAPPED != 0 => {
            Placement::Alone(header.checked_sub(word(0))?..header.checked_add(size & !7)?)
        }
        size if size & IS_IN_THREAD_HEAP != 0 => Placement::ThreadHeap(block & !(THREAD_HEAP_BYTES - 1)),
        _ => Placement::Heap,
    })
}

#[inline]
pub fn release(origin: Origin<'_>, block: u64) -> Option<Released> {
    match placement(origin, block) {
        Some(Placement::Alone(bytes)) => unmap(bytes.start, bytes.end - bytes.start),
        _ => assignment::release_block(block),
    }
}

pub fn unmap(start: u64, bytes: u64) -> Option<Released> {
    let end = start.checked_add(bytes).filter(|&end| end < 1 << 47 && start.is_multiple_of(PAGE_BYTES))?;
    Some(assignment::release_mapping(start..end))
}

/// Counts what was made, and has `assign` give it its memory.
#[inline]
fn add(
    origin: Origin<'_>,
    kind: SiteKind,
    bytes: Range<u64>,
    traits: u64,
    assign: impl FnOnce(Owner) -> Option<()>,
) {
    let (found, shard) = (sites::find(origin.caller), Shard::current());
    let (site, is_counting) = (Site::new(found.location, kind), state::counts_allocations());
    let count = |shard: &Shard| {
        shard.note_allocation(site, bytes.end - bytes.start, [traits, found.typed_at], is_counting)
    };
    let counted = shard.map(count);
    if assign(Owner::new(site, bytes.start)).and(counted.unwrap_or(Some(()))).is_none() {
        state::warn(layout::WARNING_NO_MEMORY);
    }
    // Whoever makes a block uses it, as `strdup` does.
    if found.lacks_hooks && is_counting && !probe_state::has_probes() {
        note_unseen_use(bytes.start);
    }
}

fn note_unseen_use(address: u64) {
    note_unseen(address, false);
    note_unseen(address, true);
}

/// Some allocators put their smallest blocks two to a granule, where their accesses cannot be told apart.
#[cold]
fn add_crowded_block(origin: Origin<'_>, bytes: Range<u64>) {
    if !bytes.start.is_multiple_of(GRANULE_BYTES) {
        CROWDED_BELOW.fetch_max((bytes.end - bytes.start).max(1).next_multiple_of(8) + 1, Relaxed);
        // Its neighbour is about to lose the granule.
        note_unseen_use(bytes.start);
    }
    add(origin, SiteKind::Block, bytes.clone(), UNPLACED, |_| {
        assignment::add_block(bytes, owners::heap(), None)
    });
}

#[inline]
pub fn add_block(origin: Origin<'_>, bytes: Range<u64>, is_zeroed: bool, before: Option<&Released>) {
    let (block, traits) = (bytes.start, if is_zeroed { ZEROED } else { 0 });
    if !block.is_multiple_of(GRANULE_BYTES) || bytes.end - block < CROWDED_BELOW.load(Relaxed) {
        return add_crowded_block(origin, bytes);
    }
    add(origin, SiteKind::Block, bytes.clone(), traits, |owner| {
        let region = match placement(origin, block) {
            Some(Placement::Alone(mapping)) => {
                assignment::assign(OwnerKind::Region, owners::pages_around(&mapping), owner, before)?;
                return assignment::set_granules(block..block + 1, owner);
            }
            Some(Placement::ThreadHeap(start)) => Owner::new(Site::THREAD_HEAPS, start),
            Some(Placement::Heap) => owners::heap(),
            None => return assignment::add_block(bytes, owner, before),
        };
        assignment::ensure_region(&bytes, region, before)?;
        assignment::add_block(bytes, owner, before)
    });
}

pub fn add_mapping(origin: Origin<'_>, bytes: Range<u64>, before: Option<&Released>) {
    add(origin, SiteKind::Mapping, bytes.clone(), 0, |owner| {
        assignment::assign(OwnerKind::Region, owners::pages_around(&bytes), owner, before)
    });
}
