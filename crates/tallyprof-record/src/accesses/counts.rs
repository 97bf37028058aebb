//! Adds up the accesses and allocations in tables.

use std::sync::atomic::Ordering::Relaxed;

use super::locations::Locations;
use super::reader::AccessReader;
use super::sites::{CellCount, Sites};
use crate::access_layout::{
    ADDRESS_BITS, AccessClass, FOR_OBJECT, FOR_REGION, GRANULE_BYTES, Owner, PAGE_BYTES, Site, TrackedPage,
};

#[derive(Clone)]
pub struct AccessTotals {
    pub sites: Sites,
    pub has_any: bool,
    /// Reused for every shadow page.
    cells: Vec<CellCount>,
}

impl AccessTotals {
    pub fn new(locations: &Locations) -> AccessTotals {
        AccessTotals { sites: Sites::new(locations.clone()), has_any: false, cells: Vec::new() }
    }

    pub fn add(&mut self, reader: &AccessReader<'_>) {
        reader.list(&reader.table.pages).for_each(|page| self.add_page(reader, page));
        for made in reader.list(&reader.table.allocations) {
            let [site, count] = [&made.site, &made.count].map(|it| it.load(Relaxed));
            let site = u32::try_from(site).ok().map(Site).filter(|&site| self.sites.knows_site(site));
            reader.check(site.is_some());
            let Some(site) = site.filter(|_| reader.is_possible(count)) else { continue };
            self.sites.note_traits(site, made.traits.load(Relaxed));
            let used = self.sites.object(site);
            used.allocations = used.allocations.saturating_add(count);
            used.allocated_bytes = used.allocated_bytes.saturating_add(made.bytes.load(Relaxed));
            used.bytes.record(made.largest.load(Relaxed));
        }
    }

    fn add_page(&mut self, reader: &AccessReader<'_>, page: &TrackedPage) {
        // First, since a page is complete only once it has a shadow set.
        let mut sets = reader.list(&page.sets).peekable();
        sets.peek();
        let [start, purpose, region, block] =
            [&page.address, &page.purpose, &page.region, &page.block].map(|it| it.load(Relaxed));
        let owners = reader.follow(&page.owners).map_or(&[][..], |owners| owners);
        let owner_of = |&(address, _): &CellCount| {
            let own =
                owners.get((address % PAGE_BYTES / GRANULE_BYTES) as usize).map_or(0, |it| it.load(Relaxed));
            Owner(own).or(Owner(block)).or(Owner(region))
        };
        let is_page = start.is_multiple_of(PAGE_BYTES) && start < 1 << ADDRESS_BITS;
        if !reader.check(is_page && (1..=FOR_REGION | FOR_OBJECT).contains(&purpose)) {
            return;
        }
        for set in sets {
            for (link, class) in set.shadows.iter().zip((0..).map(AccessClass)) {
                self.cells.clear();
                reader.cells(link, class, |offset, count| self.cells.push((start + offset, count)));
                if class.is_unseen() && !self.cells.is_empty() && self.sites.knows(Owner(region)) {
                    // Their reads are unknown anyway, and every format of `printf` would get a row.
                    self.cells.retain(|&(address, _)| !self.sites.is_constant(Owner(region), address));
                }
                self.has_any |= !self.cells.is_empty() && !class.is_unseen();
                if purpose & FOR_REGION != 0
                    && !self.cells.is_empty()
                    && reader.check(self.sites.knows(Owner(region)))
                {
                    self.sites.add_to_region(Owner(region), class, &self.cells);
                }
                let mut rest = if purpose & FOR_OBJECT != 0 { &self.cells[..] } else { &[] };
                while let Some(owner) = rest.first().map(owner_of) {
                    let other =
                        (!owners.is_empty()).then(|| rest.iter().position(|cell| owner_of(cell) != owner));
                    let own;
                    (own, rest) = rest.split_at(other.flatten().unwrap_or(rest.len()));
                    if reader.check(self.sites.knows(owner)) {
                        self.sites.add_to_object(owner, class, own);
                    }
                }
            }
        }
    }
}
