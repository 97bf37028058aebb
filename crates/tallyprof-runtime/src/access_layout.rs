//! A process's counts of accesses, as the runtime keeps them in shared memory. Both sides compile this.
//!
//! Links are addresses in the process, and 0 means none. The list of [`Chunk`]s turns them into
//! offsets. Lists only grow, at their heads, so they are whole at every instruction.

use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::hook_interface::HookCache;
use crate::link::{Link, list_nodes};

pub const PAGE_BYTES: u64 = 4096;
pub const LINE_BYTES: u64 = 64;
/// Blocks of the heap start at multiples of this, so no two share one.
pub const GRANULE_BYTES: u64 = 16;
pub const GRANULES: usize = (PAGE_BYTES / GRANULE_BYTES) as usize;
pub const LINES: usize = (PAGE_BYTES / LINE_BYTES) as usize;
pub const CHUNK_BYTES: u64 = 256 << 10;
/// Addresses have this many bits, and offsets wrap at it.
pub const ADDRESS_BITS: u32 = 48;

pub type GranuleOwners = [AtomicU64; GRANULES];

list_nodes!(TrackedPage, ShadowSet, ShadowPage, Allocations, Watch, LineUser);

/// The body of `MESSAGE_ACCESS_TABLE`. It stays in use until the process has ended.
#[repr(C)]
pub struct AccessTable {
    /// The offset of a [`Chunk`].
    pub chunks: AtomicU64,
    pub pages: Link<TrackedPage>,
    pub allocations: Link<Allocations>,
    pub watches: Link<Watch>,
    pub watch_count: AtomicU64,
    /// [`DISCARDED`] after a reset, and else 0. The process goes on in another table.
    pub state: AtomicU64,
    /// A futex: the threads that are moving counts or adding a chunk, and [`BEING_READ`].
    pub movers: AtomicU32,
}

pub const DISCARDED: u64 = 0x6469_6f76;
/// While the recorder has set this, no thread starts to move counts, which would be read twice or not at all.
pub const BEING_READ: u32 = 1 << 31;

/// The start of a block of [`CHUNK_BYTES`], from which everything else here is cut.
#[repr(C)]
pub struct Chunk {
    /// An offset.
    pub next: AtomicU64,
    pub address: AtomicU64,
    pub used: AtomicU64,
}

/// What made some memory. The recorder numbers locations in the code, and the kind is added to that.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SiteKind {
    Module,
    Block,
    Mapping,
    Stack,
}

impl Site {
    /// A location that could not be found.
    pub const NOWHERE: u32 = 0;
    pub const FIRST_LOCATION: u32 = 3;
    pub const LOCATIONS: u32 = 1 << 18;
    pub const OTHER: Site = Site::new(1, SiteKind::Module);
    pub const HEAP: Site = Site::new(1, SiteKind::Block);
    pub const THREAD_HEAPS: Site = Site::new(1, SiteKind::Mapping);
    pub const MAIN_STACK: Site = Site::new(1, SiteKind::Stack);
    pub const THREAD_LOCALS: Site = Site::new(2, SiteKind::Stack);

    pub const fn new(location: u32, kind: SiteKind) -> Site {
        Site(location << 2 | kind as u32)
    }

    pub const fn location(self) -> u32 {
        self.0 >> 2
    }

    pub const fn kind(self) -> SiteKind {
        [SiteKind::Module, SiteKind::Block, SiteKind::Mapping, SiteKind::Stack][self.0 as usize & 3]
    }
}

/// A site, and the address from which offsets count. It is even, and 0 for nobody.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Owner(pub u64);

impl Owner {
    pub const NOBODY: Owner = Owner(0);
    const SITE_SHIFT: u32 = 44;

    pub const fn new(site: Site, start: u64) -> Owner {
        Owner((site.0 as u64) << Self::SITE_SHIFT | (start >> 3) & ((1 << Self::SITE_SHIFT) - 2))
    }

    pub const fn site(self) -> Site {
        Site((self.0 >> Self::SITE_SHIFT) as u32)
    }

    pub const fn start(self) -> u64 {
        (self.0 & ((1 << Self::SITE_SHIFT) - 1)) << 3
    }

    pub const fn offset(self, address: u64) -> u64 {
        address.wrapping_sub(self.start()) & ((1 << ADDRESS_BITS) - 1)
    }

    pub const fn or(self, other: Owner) -> Owner {
        if self.0 == 0 { other } else { self }
    }
}

/// What the counts of a [`TrackedPage`] go to. When memory changes its owner, they move to pages whose
/// addresses are offsets.
pub const FOR_REGION: u64 = 1;
pub const FOR_OBJECT: u64 = 2;

/// An access belongs to `region`. Its object is the owner of its granule, or else `block`, or else `region`.
#[repr(C)]
pub struct TrackedPage {
    pub next: Link<TrackedPage>,
    pub address: AtomicU64,
    pub purpose: AtomicU64,
    pub region: AtomicU64,
    pub block: AtomicU64,
    pub owners: Link<GranuleOwners>,
    pub sets: Link<ShadowSet>,
    /// The rest is the runtime's own.
    pub used_by: AtomicU64,
    pub lines: Link<CacheLines>,
}

/// The cache lines of a page that several threads have touched. The recorder does not see them.
#[repr(C)]
pub struct CacheLines {
    /// First, for the hooks.
    pub holders: [AtomicU32; LINES],
    /// The number of transfers, and above those 16 bits the shard that made the last.
    pub histories: [AtomicU32; LINES],
    /// The latest, which may have ended.
    pub watches: [Link<Watch>; LINES],
}

/// What one thread did in a page. A thread that starts takes over the shadow sets of one that has ended.
#[repr(C)]
pub struct ShadowSet {
    pub next: Link<ShadowSet>,
    /// The thread's, which also tells whose the set is.
    pub cache: Link<HookCache>,
    pub page: Link<TrackedPage>,
    /// A bit for each of the shadow pages that exists.
    pub classes: AtomicU64,
    /// By [`AccessClass`].
    pub shadows: [Link<ShadowPage>; AccessClass::COUNT],
}

/// One [`AccessClass`] for a page. Each cell lies at the offset of the accesses that it counts, and
/// holds one digit of their number. Its top bit is a carry that has not yet been moved on.
#[repr(C)]
pub struct ShadowPage {
    pub cells: [AtomicU64; PAGE_BYTES as usize / 8],
    /// The shadow page of the next digit.
    pub next: Link<ShadowPage>,
}

/// What a [`ShadowPage`] counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AccessClass(pub usize);

impl AccessClass {
    /// For each direction: five widths, four of them again for addresses between cells, and then the
    /// number of accesses of other widths, their bytes, and the uses by code without hooks.
    const KINDS: usize = 12;
    const OTHER_BYTES: usize = 10;
    const UNSEEN: usize = 11;
    pub const COUNT: usize = 2 * AccessClass::KINDS;
    const WIDTHS: [u64; AccessClass::KINDS] = [1, 2, 4, 8, 16, 2, 4, 8, 16, 0, 0, 0];
    const CELL_BYTES: [u64; AccessClass::KINDS] = [1, 2, 4, 8, 4, 1, 1, 1, 1, 1, 1, 1];

    pub const fn of(is_write: bool, address: u64, bytes: u64) -> AccessClass {
        let kind = match bytes {
            1 | 2 | 4 | 8 | 16 => bytes.ilog2() as usize,
            _ => 9,
        };
        let is_between_cells = address & (AccessClass::CELL_BYTES[kind] - 1) != 0;
        AccessClass(is_write as usize * AccessClass::KINDS + kind + 4 * is_between_cells as usize)
    }

    pub const fn unseen(is_write: bool) -> AccessClass {
        AccessClass(is_write as usize * AccessClass::KINDS + AccessClass::UNSEEN)
    }

    pub const fn is_unseen(self) -> bool {
        self.kind() == AccessClass::UNSEEN
    }

    pub const fn counts_accesses(self) -> bool {
        self.kind() < AccessClass::OTHER_BYTES
    }

    pub const fn is_write(self) -> bool {
        self.0 >= AccessClass::KINDS
    }

    /// 0 for other widths.
    pub const fn width(self) -> u64 {
        AccessClass::WIDTHS[self.0 % AccessClass::KINDS]
    }

    pub const fn cell_bytes(self) -> u64 {
        AccessClass::CELL_BYTES[self.0 % AccessClass::KINDS]
    }

    pub const fn digit_bits(self) -> u32 {
        8 * self.cell_bytes() as u32 - 1
    }

    /// Those of all the cells in a word.
    pub const fn top_bits(self) -> u64 {
        [0x8080_8080_8080_8080, 0x8000_8000_8000_8000, 0x8000_0000_8000_0000, 1 << 63]
            [self.cell_bytes().trailing_zeros() as usize % 4]
    }

    /// Its index among those of its direction.
    pub const fn kind(self) -> usize {
        self.0 % AccessClass::KINDS
    }

    pub const fn is_between_cells(self) -> bool {
        self.width() > 1 && self.cell_bytes() == 1
    }

    pub const fn counts_bytes(self) -> bool {
        self.kind() == AccessClass::OTHER_BYTES
    }

    /// For accesses of other widths, the class of their bytes.
    pub const fn bytes(self) -> AccessClass {
        AccessClass(self.0 + 1)
    }
}

/// What one thread allocated at one site.
#[repr(C)]
pub struct Allocations {
    pub next: Link<Allocations>,
    pub site: AtomicU64,
    pub count: AtomicU64,
    pub bytes: AtomicU64,
    pub largest: AtomicU64,
    /// What holds of any of the blocks: [`ZEROED`], [`UNPLACED`].
    pub traits: AtomicU64,
}

/// It can be read without having been written.
pub const ZEROED: u64 = 1;
/// Its accesses could not be told from its neighbour's.
pub const UNPLACED: u64 = 2;

/// A line is watched once it has changed hands so often. That doubles with every so many watches,
/// which bounds their memory and still lets in any line that matters.
pub const fn watch_threshold(watches: u64) -> u64 {
    let doublings = watches / 16_384;
    4 << if doublings < 13 { doublings } else { 13 }
}

/// A cache line that has changed hands several times, until it gets a new owner.
#[repr(C)]
pub struct Watch {
    pub next: Link<Watch>,
    pub address: AtomicU64,
    /// Of the objects in its granules.
    pub owners: [AtomicU64; (LINE_BYTES / GRANULE_BYTES) as usize],
    pub earlier_transfers: AtomicU64,
    pub users: Link<LineUser>,
    /// The rest is the runtime's own.
    pub holder: AtomicU64,
    pub version: AtomicU64,
    pub is_first: AtomicU64,
}

/// One thread's use of a watched line. Arrays of two are for reads and for writes.
#[repr(C)]
pub struct LineUser {
    pub next: Link<LineUser>,
    pub shard: AtomicU64,
    pub transfers: AtomicU64,
    pub accesses: [AtomicU64; 2],
    /// For each byte, after how many of those transfers it used it.
    pub uses: [[AtomicU64; LINE_BYTES as usize]; 2],
    /// The rest is the runtime's own.
    pub used_since_transfer: [AtomicU64; 2],
    pub version_seen: AtomicU64,
    pub took_to_read: AtomicU64,
}

/// How much of a name a location on an allocation's stack gives it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CodeKind {
    /// The C library or the loader.
    System,
    Library,
    OwnCode,
}

/// The recorder's answer about a return address, in one word that is not 0.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub location: u32,
    pub code_kind: CodeKind,
    /// Whether its code may use a block that it allocates, and not report that.
    pub lacks_hooks: bool,
}

impl CallSite {
    pub const UNKNOWN: CallSite =
        CallSite { location: Site::NOWHERE, code_kind: CodeKind::System, lacks_hooks: false };

    pub const fn pack(self) -> u64 {
        1 | (self.lacks_hooks as u64) << 1 | (self.code_kind as u64) << 2 | (self.location as u64) << 4
    }

    pub const fn unpack(word: u64) -> CallSite {
        let kinds = [CodeKind::System, CodeKind::Library, CodeKind::OwnCode, CodeKind::OwnCode];
        let location = (word >> 4) as u32 % Site::LOCATIONS;
        CallSite { lacks_hooks: word & 2 != 0, code_kind: kinds[(word >> 2) as usize & 3], location }
    }
}
