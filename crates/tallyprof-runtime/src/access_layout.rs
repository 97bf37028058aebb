//! A process's counts of accesses, as the runtime keeps them in shared memory. Both sides compile this.
//!
//! An access is counted twice. Its object has it in a [`Tile`], by offset, where all the blocks of one site lie on top
//! of each other. The [`Record`] of its address leads there, and has it for the region.
//!
//! Links are addresses in the process, and 0 means none. The list of [`Chunk`]s turns them into
//! offsets. Lists only grow, at their heads, so they are whole at every instruction.

use core::mem::offset_of;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub use crate::access_units::{GRANULE_BYTES, GRANULES, LINE_BYTES, LINES, PAGE_BYTES};
use crate::hook_interface::{self, PLANE_BYTES};
use crate::link::{Link, list_nodes};
use crate::sharing_layout::{CacheLines, Watch};

pub const CHUNK_BYTES: u64 = 256 << 10;
/// Addresses have this many bits, and offsets wrap at it.
pub const ADDRESS_BITS: u32 = 48;

/// The [`Owner`] of each granule of a page, or 0. [`UNUSED`] is added in the first of a block that is not yet touched.
pub type GranuleOwners = [AtomicU64; GRANULES];
pub const UNUSED: u64 = 1;

list_nodes!(TrackedPage, ShadowSet, PlaneBlock, Tile, Digits, Accessor, AllocatorAccesses);
list_nodes!(Allocations);

/// The body of `MESSAGE_ACCESS_TABLE`. It stays in use until the process has ended.
#[repr(C)]
pub struct AccessTable {
    /// The offset of a [`Chunk`].
    pub chunks: AtomicU64,
    pub plane_blocks: Link<PlaneBlock>,
    /// Counts only ever move from later ones of these three to earlier ones. Read in this order, none is seen twice.
    pub digits: Link<Digits>,
    pub tiles: Link<Tile>,
    pub pages: Link<TrackedPage>,
    pub accessors: Link<Accessor>,
    pub in_allocators: Link<AllocatorAccesses>,
    pub allocations: Link<Allocations>,
    pub watches: Link<Watch>,
    pub watch_count: AtomicU64,
    /// [`DISCARDED`] after a reset, and else 0. The process goes on in another table.
    pub state: AtomicU64,
}

pub const DISCARDED: u64 = 0x6469_6f76;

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

/// An instruction, as the site of its module and its address there. 0 if it is in none.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Code(pub u64);

impl Code {
    pub const UNKNOWN: Code = Code(0);
    const SITE_SHIFT: u32 = 40;

    pub const fn new(module: Site, address: u64) -> Code {
        Code((module.0 as u64) << Self::SITE_SHIFT | (address % (1 << Self::SITE_SHIFT)))
    }

    pub const fn module(self) -> Site {
        Site((self.0 >> Self::SITE_SHIFT) as u32)
    }

    pub const fn address(self) -> u64 {
        self.0 % (1 << Self::SITE_SHIFT)
    }
}

/// Whom some counts are for: a site, as a region, as an object or as both.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target(pub u32);

pub const FOR_REGION: u32 = 1;
pub const FOR_OBJECT: u32 = 2;

impl Target {
    pub const fn new(site: Site, purpose: u32) -> Target {
        Target(site.0 << 2 | purpose)
    }

    pub const fn site(self) -> Site {
        Site(self.0 >> 2)
    }

    pub const fn is(self, purpose: u32) -> bool {
        self.0 & purpose != 0
    }
}

/// [`PLANE_BLOCK_BYTES`] of the shared memory, of which only the pages that are written take any. It is cut into groups.
#[repr(C)]
pub struct PlaneBlock {
    pub next: Link<PlaneBlock>,
    pub offset: AtomicU64,
    pub used: AtomicU64,
}

/// A group has a plane for each of the first classes.
pub const GROUP_BYTES: u64 = AccessClass::PLANES as u64 * PLANE_BYTES;
pub const PLANE_BLOCK_BYTES: u64 = 16 * GROUP_BYTES;
/// Most blocks are no larger, so the first offsets of several sites share a group.
pub const SMALL_TILE_BYTES: u64 = 256;

/// One thread's counts for some offsets: a byte for each, in each plane of a group. Carries go to [`Digits`].
#[repr(C)]
pub struct Tile {
    pub next: Link<Tile>,
    pub target: AtomicU32,
    /// [`SMALL_TILE_BYTES`] or [`PAGE_BYTES`].
    pub bytes: AtomicU32,
    pub first: AtomicU64,
    /// The offset in the shared memory of its cells in the first plane.
    pub place: AtomicU64,
    /// The rest is the runtime's own.
    pub cells: AtomicU64,
    pub slow_accesses: AtomicU64,
    pub allocations: Link<Allocations>,
}

pub const DIGITS: usize = 256;

/// Counts in base 256. Cell N is for the offset `first` + N × `stride`, and each unit of it stands for `weight`.
#[repr(C)]
pub struct Digits {
    pub next: Link<Digits>,
    /// The next digit of each. Only its cells and this link are filled in, and so it is with those of a [`ShadowSet`].
    pub higher: Link<Digits>,
    pub first: AtomicU64,
    pub target: AtomicU32,
    pub class: AtomicU32,
    pub stride: AtomicU32,
    pub weight: AtomicU32,
    pub cells: [AtomicU64; DIGITS / 8],
}

#[repr(C)]
pub struct TrackedPage {
    pub next: Link<TrackedPage>,
    pub sets: Link<ShadowSet>,
    /// The rest is the runtime's own.
    pub used_by: AtomicU64,
    pub lines: Link<CacheLines>,
    /// A bit for each line whose records also have the accesses to earlier data.
    pub reused: AtomicU64,
}

/// What one thread did in a page. A thread that starts takes over the shadow sets of one that has ended.
#[repr(C)]
pub struct ShadowSet {
    /// The page's address, plus `hook_interface::TAG_BIAS`.
    pub tag: AtomicU64,
    pub next: Link<ShadowSet>,
    /// 0 while it changes.
    pub region: AtomicU64,
    /// Not 0 if the page holds blocks. The region's counts are then those of the records, and else those of the tiles.
    pub by_granule: AtomicU8,
    /// These are the runtime's own.
    pub is_private: AtomicU8,
    pub wraps_until_sample: AtomicU16,
    pub samples: AtomicU32,
    /// It grows when the whole page may have got other owners, or other users.
    pub version: AtomicU32,
    pub version_seen: AtomicU32,
    pub page: Link<TrackedPage>,
    pub block: AtomicU64,
    pub owners: Link<GranuleOwners>,
    pub records: [Record; GRANULES],
    /// By class: how often each counter has wrapped, and then the bytes of other widths.
    pub digits: [Link<Digits>; AccessClass::SUMMED],
}

#[repr(C)]
pub struct Record {
    /// For reads and for writes: what to add to an address to get to its cell in a tile. With 0, the runtime is called.
    pub distances: [AtomicU64; 2],
    /// By class. Each starts at its [`SEEDS`], and wraps after 255 to 256 − [`PERIOD`].
    pub counters: [AtomicU8; AccessClass::COUNTED],
}

const _: () = assert!(
    offset_of!(ShadowSet, records) == hook_interface::RECORDS
        && offset_of!(Record, counters) == hook_interface::COUNTERS
        && size_of::<Record>() as u64 == 2 * GRANULE_BYTES
);

/// The access that makes a counter wrap is a sample of who touches the data. No loop keeps step with a prime.
pub const PERIOD: u64 = 251;

/// Scattered, so that data which is touched only once is sampled as often as any.
pub static SEEDS: [[u8; AccessClass::COUNTED]; GRANULES] = {
    let (mut seeds, mut index, mut random) = ([[0; AccessClass::COUNTED]; GRANULES], 0, 1u64);
    while index < AccessClass::COUNTED * GRANULES {
        random = random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        seeds[index / AccessClass::COUNTED][index % AccessClass::COUNTED] =
            (255 - (random >> 33) % PERIOD) as u8;
        index += 1;
    }
    seeds
};

/// What a record has counted, given the number in its set's digits. A wrap that is not yet noted makes it too low.
pub fn record_count(granule: usize, class: AccessClass, wraps: u64, counter: u8) -> u64 {
    let Some(&seed) = SEEDS[granule % GRANULES].get(class.0) else { return wraps };
    wraps.saturating_mul(PERIOD).saturating_add(counter.into()).saturating_sub(seed.into())
}

/// What a cell counts. Even ones are of reads, and odd ones of writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AccessClass(pub usize);

impl AccessClass {
    /// The widths from 1 to 64 bytes, and all others.
    pub const COUNTED: usize = 16;
    /// With the bytes of those others.
    pub const SUMMED: usize = 18;
    /// With [`AccessClass::LONGEST_READ`]. The later classes have only [`Digits`].
    pub const PLANES: usize = 19;
    const OTHER: usize = 14;
    const OTHER_BYTES: usize = 16;
    /// No count, but the bytes of the longest read of another width that fit a cell.
    pub const LONGEST_READ: AccessClass = AccessClass(18);
    const UNSEEN: usize = 20;
    /// A bit for each byte that the kernel or a longer access has read.
    pub const READ_BYTES: AccessClass = AccessClass(22);

    pub const fn of(is_write: bool, bytes: u64) -> AccessClass {
        let of_reads = match bytes {
            1 | 2 | 4 | 8 | 16 | 32 | 64 => 2 * bytes.ilog2() as usize,
            _ => AccessClass::OTHER,
        };
        AccessClass(of_reads + is_write as usize)
    }

    /// The bytes that accesses of other widths moved.
    pub const fn other_bytes(is_write: bool) -> AccessClass {
        AccessClass(AccessClass::OTHER_BYTES + is_write as usize)
    }

    /// The uses by code that reports no accesses.
    pub const fn unseen(is_write: bool) -> AccessClass {
        AccessClass(AccessClass::UNSEEN + is_write as usize)
    }

    pub const fn is_unseen(self) -> bool {
        self.0 & !1 == AccessClass::UNSEEN
    }

    pub const fn counts_bytes(self) -> bool {
        self.0 & !1 == AccessClass::OTHER_BYTES
    }

    pub const fn is_write(self) -> bool {
        self.0 & 1 != 0
    }

    /// 0 for other widths.
    pub const fn width(self) -> u64 {
        if self.0 < AccessClass::OTHER { 1 << (self.0 / 2) } else { 0 }
    }
}

/// About how often one instruction read and wrote the memory of one site, in one thread.
#[repr(C)]
pub struct Accessor {
    pub next: Link<Accessor>,
    pub code: AtomicU64,
    pub site: AtomicU64,
    /// Of its first access. In a module, the others lie near that.
    pub offset: AtomicU64,
    pub counts: [AtomicU64; 2],
}

/// By class, with the bytes of other widths.
pub type ClassCounts = [AtomicU64; AccessClass::SUMMED];

/// What one thread's calls of the allocator touched. That is no use of the blocks.
#[repr(C)]
pub struct AllocatorAccesses {
    pub next: Link<AllocatorAccesses>,
    pub counts: ClassCounts,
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
    /// The blocks of the site, from any thread, that this one was the first to touch.
    pub used: AtomicU64,
    /// The greatest common divisor of the sizes.
    pub unit_bytes: AtomicU64,
    /// See [`Allocations::agreed`].
    pub typed_at: AtomicU64,
    /// The runtime's own.
    pub slow_accesses: AtomicU64,
}

impl Allocations {
    pub const UNTYPED: u64 = u64::MAX;

    /// `typed_at` is the location that tells the type of all the blocks, [`Allocations::UNTYPED`], or 0 before the first.
    pub const fn agreed(typed_at: u64, other: u64) -> u64 {
        if typed_at == 0 || typed_at == other { other } else { Allocations::UNTYPED }
    }

    pub const fn common_unit(mut unit: u64, mut bytes: u64) -> u64 {
        while unit != 0 {
            (unit, bytes) = (bytes % unit, unit);
        }
        bytes
    }
}

/// It can be read without having been written.
pub const ZEROED: u64 = 1;
/// Its accesses could not be told from its neighbour's.
pub const UNPLACED: u64 = 2;

/// How much of a name a location on an allocation's stack gives it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CodeKind {
    /// The C library or the loader.
    System,
    Library,
    OwnCode,
}

/// What a location on an allocation's stack tells of the block's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Typing {
    Unknown,
    /// It only hands the block to its caller.
    PassedOn,
    Known,
}

/// The recorder's answer about a return address, in one word that is not 0.
#[derive(Clone, Copy)]
pub struct CallSite {
    pub location: u32,
    pub code_kind: CodeKind,
    /// Whether its code may use a block that it allocates, and not report that.
    pub lacks_hooks: bool,
    pub typing: Typing,
}

impl CallSite {
    pub const UNKNOWN: CallSite = CallSite {
        location: Site::NOWHERE,
        code_kind: CodeKind::System,
        lacks_hooks: false,
        typing: Typing::Unknown,
    };

    pub const fn pack(self) -> u64 {
        let flags =
            1 | (self.lacks_hooks as u64) << 1 | (self.code_kind as u64) << 2 | (self.typing as u64) << 4;
        flags | (self.location as u64) << 6
    }

    pub const fn unpack(word: u64) -> CallSite {
        let kinds = [CodeKind::System, CodeKind::Library, CodeKind::OwnCode, CodeKind::OwnCode];
        let typings = [Typing::Unknown, Typing::PassedOn, Typing::Known, Typing::Unknown];
        CallSite {
            location: (word >> 6) as u32 % Site::LOCATIONS,
            lacks_hooks: word & 2 != 0,
            code_kind: kinds[(word >> 2) as usize & 3],
            typing: typings[(word >> 4) as usize & 3],
        }
    }
}
