//! Stands in front of the allocator and of `mmap`.
//!
//! Each function is one jump: to the real one, or, once an instrumented module is loaded, to its
//! tracker here. Memory is released before the real call, since another thread may get it right after.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use super::access::note_unseen;
use super::assignment::{self, OwnerKind, Released};
use super::shards::Shard;
use super::sites::{self, EntryStack};
use super::{owners, state};
use crate::access_layout::{GRANULE_BYTES, Owner, PAGE_BYTES, Site, SiteKind, UNPLACED, ZEROED};
use crate::libc::{self, Next, c_name};
use crate::{arch, layout};

const MAP_FAILED: u64 = u64::MAX;

/// What the jump to a tracker has put on the stack.
#[repr(C)]
pub struct AllocatorCall {
    arguments: [u64; 6],
    caller: EntryStack,
}

struct Interposed {
    name: &'static CStr,
    next: Next,
    /// Where its jump leads.
    target: &'static AtomicPtr<()>,
    tracker: extern "C" fn(),
}

/// Whether blocks have the header that glibc's allocator gives them.
static IS_GLIBCS: AtomicBool = AtomicBool::new(false);
/// Blocks of fewer bytes than this may share a granule.
static CROWDED_BELOW: AtomicU64 = AtomicU64::new(0);

macro_rules! functions {
    ($($name:ident $track:expr,)*) => {
        static FUNCTIONS: &[&Interposed] = &[$(&$name::FUNCTION,)*];
        $(mod $name {
            use super::*;

            pub static TARGET: AtomicPtr<()> = AtomicPtr::new(tracker as *mut ());
            const NAME: &CStr = c_name(concat!(stringify!($name), "\0"));
            pub static FUNCTION: Interposed = Interposed { name: NAME, next: Next::new(NAME), target: &TARGET, tracker };
            arch::redirected!($name, TARGET, tracker, track);

            extern "C" fn track(call: &AllocatorCall) -> u64 {
                let track: fn(&AllocatorCall, [u64; 6], &dyn Fn() -> u64) -> u64 = $track;
                FUNCTION.run(call, track)
            }
        })*
    };
}

functions! {
    malloc |call, [bytes, ..], real| allocated(call, real(), bytes),
    calloc |call, [count, bytes, ..], real| add_block(call, real(), count.wrapping_mul(bytes), ZEROED, None),
    aligned_alloc |call, [_, bytes, ..], real| allocated(call, real(), bytes),
    memalign |call, [_, bytes, ..], real| allocated(call, real(), bytes),
    valloc |call, [bytes, ..], real| allocated(call, real(), bytes),
    posix_memalign |call, [out, _, bytes, ..], real| {
        let error = real();
        if error as u32 == 0 {
            // SAFETY: the allocator has just written the block's address there.
            allocated(call, unsafe { (out as *const u64).read() }, bytes);
        }
        error
    },
    realloc |call, [old, bytes, ..], real| {
        let (released, new) = (release(old), real());
        restore_if(new == 0 && bytes != 0, released.as_ref());
        add_block(call, new, bytes, 0, released.as_ref())
    },
    free |_, [block, ..], real| {
        release(block);
        real()
    },
    mmap |call, [_, bytes, ..], real| mapped(call, real(), bytes, None),
    mmap64 |call, [_, bytes, ..], real| mapped(call, real(), bytes, None),
    munmap |_, [start, bytes, ..], real| {
        let (released, result) = (unmap(start, bytes), real());
        restore_if(result as u32 != 0, released.as_ref());
        result
    },
    mremap |call, [start, old_bytes, bytes, ..], real| {
        let (released, new) = (unmap(start, old_bytes), real());
        restore_if(new == MAP_FAILED, released.as_ref());
        mapped(call, new, bytes, released.as_ref())
    },
    // Last, because not every C library has it.
    pvalloc |call, [bytes, ..], real| allocated(call, real(), bytes.checked_next_multiple_of(PAGE_BYTES).unwrap_or(0)),
}

impl Interposed {
    #[inline(always)]
    fn run(&self, call: &AllocatorCall, track: fn(&AllocatorCall, [u64; 6], &dyn Fn() -> u64) -> u64) -> u64 {
        // SAFETY: the program's own arguments.
        let real = || unsafe { self.next.call(call.arguments.map(|word| word as usize)) } as u64;
        if state::is_active() { track(call, call.arguments, &real) } else { real() }
    }
}

/// Makes each jump lead straight to the real function.
pub fn bypass() {
    for function in FUNCTIONS.split_last().into_iter().flat_map(|(_, common)| common.iter()) {
        function.target.store(function.next.resolve() as *mut (), Relaxed);
    }
}

/// The loaded modules must have their regions.
pub fn start_tracking() {
    let module = |address: usize| owners::region_at(address as u64);
    IS_GLIBCS.store(
        module(malloc::FUNCTION.next.resolve()) == module(libc::getauxval as *const () as usize),
        Relaxed,
    );
    FUNCTIONS.iter().for_each(|function| function.target.store(function.tracker as *mut (), Relaxed));
}

/// Whether a module that finds `malloc` at this address was loaded with `RTLD_DEEPBIND`.
pub fn is_past_us(bound: u64) -> bool {
    bound == malloc::FUNCTION.next.resolve() as u64
}

/// The real function of some name, and its tracker.
pub fn find(is_wanted: impl Fn(&CStr) -> bool) -> Option<(u64, u64)> {
    let function = FUNCTIONS.iter().find(|it| is_wanted(it.name) && it.next.resolve() != 0)?;
    Some((function.next.resolve() as u64, function.tracker as *const () as u64))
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
fn placement(block: u64) -> Option<Placement> {
    const IS_MAPPED: u64 = 2;
    const IS_IN_THREAD_HEAP: u64 = 4;
    const THREAD_HEAP_BYTES: u64 = 64 << 20;
    // The allocator is left to complain of a pointer that cannot be its own.
    let header =
        (IS_GLIBCS.load(Relaxed) && block != 0 && block.is_multiple_of(GRANULE_BYTES)).then(|| block - 16)?;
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
fn release(block: u64) -> Option<Released> {
    match placement(block) {
        Some(Placement::Alone(bytes)) => unmap(bytes.start, bytes.end - bytes.start),
        _ => assignment::release_block(block),
    }
}

fn restore_if(has_failed: bool, released: Option<&Released>) {
    released.into_iter().filter(|_| has_failed).for_each(Released::restore);
}

fn unmap(start: u64, bytes: u64) -> Option<Released> {
    let end = start.checked_add(bytes).filter(|&end| end < 1 << 47 && start.is_multiple_of(PAGE_BYTES))?;
    Some(assignment::release_mapping(start..end))
}

/// Counts what was made, and has `assign` give it its memory.
#[inline]
fn add(
    call: &AllocatorCall,
    kind: SiteKind,
    bytes: Range<u64>,
    traits: u64,
    assign: impl FnOnce(Option<&'static Shard>, Owner) -> Option<()>,
) {
    let ((location, lacks_hooks), shard) = (sites::location(&call.caller), Shard::current());
    let (site, is_counting) = (Site::new(location, kind), state::is_counting());
    let counted =
        shard.filter(|_| is_counting).map(|it| it.count_allocation(site, bytes.end - bytes.start, traits));
    if assign(shard, Owner::new(site, bytes.start)).and(counted.unwrap_or(Some(()))).is_none() {
        state::warn(layout::WARNING_NO_MEMORY);
    }
    // Whoever makes a block uses it, as `strdup` does.
    if lacks_hooks && is_counting {
        note_unseen_use(bytes.start);
    }
}

fn note_unseen_use(address: u64) {
    note_unseen(address, false);
    note_unseen(address, true);
}

/// Some allocators put their smallest blocks two to a granule, where their accesses cannot be told apart.
#[cold]
fn add_crowded_block(call: &AllocatorCall, bytes: Range<u64>) {
    if !bytes.start.is_multiple_of(GRANULE_BYTES) {
        CROWDED_BELOW.fetch_max((bytes.end - bytes.start).max(1).next_multiple_of(8) + 1, Relaxed);
        // Its neighbour is about to lose the granule.
        note_unseen_use(bytes.start);
    }
    add(call, SiteKind::Block, bytes.clone(), UNPLACED, |shard, _| {
        assignment::add_block(shard, bytes, owners::heap(), None)
    });
}

#[inline]
fn allocated(call: &AllocatorCall, block: u64, bytes: u64) -> u64 {
    add_block(call, block, bytes, 0, None)
}

#[inline]
fn add_block(call: &AllocatorCall, block: u64, bytes: u64, traits: u64, before: Option<&Released>) -> u64 {
    if block == 0 {
        return block;
    }
    if !block.is_multiple_of(GRANULE_BYTES) || bytes < CROWDED_BELOW.load(Relaxed) {
        add_crowded_block(call, block..block + bytes);
        return block;
    }
    let bytes = block..block + bytes;
    add(call, SiteKind::Block, bytes.clone(), traits, |shard, owner| {
        let region = match placement(block) {
            Some(Placement::Alone(mapping)) => {
                return assignment::assign(OwnerKind::Region, owners::pages_around(&mapping), owner, before);
            }
            Some(Placement::ThreadHeap(start)) => Owner::new(Site::THREAD_HEAPS, start),
            Some(Placement::Heap) => owners::heap(),
            None => return assignment::add_block(shard, bytes, owner, before),
        };
        assignment::ensure_region(&bytes, region, before)?;
        assignment::add_block(shard, bytes, owner, before)
    });
    block
}

fn mapped(call: &AllocatorCall, start: u64, bytes: u64, before: Option<&Released>) -> u64 {
    if start != MAP_FAILED {
        let bytes = start..start + bytes;
        add(call, SiteKind::Mapping, bytes.clone(), 0, |_, owner| {
            assignment::assign(OwnerKind::Region, owners::pages_around(&bytes), owner, before)
        });
    }
    start
}
