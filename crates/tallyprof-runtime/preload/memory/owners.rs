//! Who owns each address now. This is the process's own memory, so a forked child inherits it.
//!
//! Each page lies in a region: a module, a heap, a mapping or a stack. A large block of the heap owns its
//! whole pages, and every other block owns granules.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::access_layout::{ADDRESS_BITS, Code, GranuleOwners, Owner, PAGE_BYTES, Site, SiteKind};
use crate::tables::{OwnerMap, PageLinks};
use crate::{kernel, linkage};

pub static REGIONS: OwnerMap = OwnerMap::new();
pub static BLOCKS: OwnerMap = OwnerMap::new();
pub static GRANULE_OWNERS: PageLinks<GranuleOwners> = PageLinks::new();
static HEAP_START: AtomicU64 = AtomicU64::new(0);
static MAPPINGS_TOP: AtomicU64 = AtomicU64::new(0);

/// Before anything has moved the end of the program's data.
pub fn note_layout() {
    /// The kernel places mappings downwards from a little above the loader, or the vDSO.
    const ABOVE_LOADER: u64 = 16 << 20;
    let first =
        linkage::auxiliary(if linkage::is_static() { linkage::AT_SYSINFO_EHDR } else { linkage::AT_BASE });
    MAPPINGS_TOP.store(first + ABOVE_LOADER, Relaxed);
    HEAP_START.store(kernel::program_break(), Relaxed);
}

pub fn heap() -> Owner {
    Owner::new(Site::HEAP, HEAP_START.load(Relaxed))
}

pub fn pages_around(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / PAGE_BYTES..bytes.end.div_ceil(PAGE_BYTES)
}

pub fn region_at(address: u64) -> Owner {
    REGIONS.get(address / PAGE_BYTES)
}

pub fn is_owned(address: u64) -> bool {
    address < 1 << ADDRESS_BITS && region_at(address) != Owner::NOBODY
}

#[inline]
pub fn code_at(address: u64) -> Code {
    let module = region_at(address % (1 << ADDRESS_BITS));
    let is_module =
        module.site().kind() == SiteKind::Module && module.site().location() >= Site::FIRST_LOCATION;
    if is_module { Code::new(module.site(), module.offset(address)) } else { Code::UNKNOWN }
}

/// A page's region, and its large block.
pub fn of_page(number: u64) -> (Owner, Owner) {
    let region = match REGIONS.get(number) {
        Owner::NOBODY
            if pages_around(&(HEAP_START.load(Relaxed)..kernel::program_break())).contains(&number) =>
        {
            heap()
        }
        Owner::NOBODY => Owner::new(Site::OTHER, MAPPINGS_TOP.load(Relaxed)),
        known => known,
    };
    (region, BLOCKS.get(number))
}
