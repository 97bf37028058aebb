//! From the addresses of cells to the buckets of regions and objects.

use tallyprof_profile::{Accesses, Direction, Heat};

use crate::access_layout::{ADDRESS_BITS, AccessClass, Owner, Site, SiteKind};

/// An address and its count. Lists of them are in order.
pub type CellCount = (u64, u64);

/// The second of a site's regions holds a module's constants, or what lies above a stack.
pub type Zone = (Site, bool);

/// Where an address is in its zone.
#[derive(Clone, Copy)]
pub struct ZoneOffset {
    pub zone: Zone,
    pub offset: u64,
    /// Whether offsets fall as addresses rise.
    is_depth: bool,
}

impl ZoneOffset {
    pub fn of(owner: Owner, address: u64) -> ZoneOffset {
        let (site, offset) = (owner.site(), owner.offset(address));
        let (is_below, depth) = (offset >> (ADDRESS_BITS - 1) != 0, !offset % (1 << ADDRESS_BITS));
        let is_depth = site == Site::OTHER || (site.kind() == SiteKind::Stack && is_below);
        let is_above = site.kind() == SiteKind::Stack && !is_below;
        ZoneOffset { zone: (site, is_above), offset: if is_depth { depth } else { offset }, is_depth }
    }

    /// For how many bytes from `address` on the zone stays the same.
    pub fn zone_reach(owner: Owner, address: u64) -> u64 {
        (1 << ADDRESS_BITS) - owner.offset(address)
    }

    /// For how many bytes from here addresses stay in one bucket of 2^`bits` bytes.
    fn reach(self, bits: u32) -> u64 {
        let within = self.offset % (1 << bits);
        if self.is_depth { within + 1 } else { (1 << bits) - within }
    }
}

/// Takes the first cell, and those that are less than `reach` bytes after it.
pub fn take<'a>(cells: &mut &'a [CellCount], reach: u64) -> &'a [CellCount] {
    let is_beyond = |&(address, _): &CellCount| address - cells[0].0 >= reach.max(1);
    let count = cells.last().filter(|last| is_beyond(last)).and_then(|_| cells.iter().position(is_beyond));
    cells.split_off(..count.unwrap_or(cells.len())).unwrap_or_default()
}

pub fn add(accesses: &mut Accesses, class: AccessClass, cells: &[CellCount]) {
    let count = cells.iter().map(|&(_, count)| count).fold(0, u64::saturating_add);
    let direction = if class.is_write() { Direction::Write } else { Direction::Read };
    match class.width() {
        0 if class.is_unseen() => accesses.add_unseen(direction, count),
        0 if class.counts_bytes() => accesses.add_other(direction, 0, count),
        0 => accesses.add_other(direction, count, 0),
        width => accesses.add(direction, width, count),
    }
}

pub fn add_cells<const MOST: usize>(
    heat: &mut Heat<MOST>,
    owner: Owner,
    class: AccessClass,
    mut cells: &[CellCount],
) {
    while let Some(&(address, _)) = cells.first() {
        let position = ZoneOffset::of(owner, address);
        let in_bucket = take(&mut cells, position.reach(heat.bits()));
        add(heat.at(position.offset), class, in_bucket);
    }
}
