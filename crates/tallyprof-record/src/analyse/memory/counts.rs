//! Adds up the accesses and allocations in ledgers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::books::Books;
use super::sites::{Cell, Sites};
use crate::ledger::{
    ADDRESS_BITS, Allocations, FOR_OBJECT, FOR_REGION, GRANULE_BYTES, GRANULES, Owner, PAGE_BYTES, Page,
    Sheet, Site, Tally,
};
use crate::places::Places;

#[derive(Clone)]
pub struct Counts {
    pub sites: Sites,
    pub has_any: bool,
    /// Reused for every plane.
    cells: Vec<Cell>,
}

impl Counts {
    pub fn new(places: &Places) -> Counts {
        Counts { sites: Sites::new(places.clone()), has_any: false, cells: Vec::new() }
    }

    pub fn add(&mut self, books: &Books<'_>) {
        books.list(&books.ledger.pages, |page: &Page| &page.next).for_each(|page| self.add_page(books, page));
        for made in books.list(&books.ledger.allocations, |made: &Allocations| &made.next) {
            let [site, count] = [&made.site, &made.count].map(|it| it.load(Relaxed));
            let site = u32::try_from(site).ok().map(Site).filter(|&site| self.sites.knows_site(site));
            books.check(site.is_some());
            let Some(site) = site.filter(|_| books.is_possible(count)) else { continue };
            self.sites.note_traits(site, made.traits.load(Relaxed));
            let used = self.sites.object(site);
            used.allocations = used.allocations.saturating_add(count);
            used.allocated_bytes = used.allocated_bytes.saturating_add(made.bytes.load(Relaxed));
            used.bytes.record(made.largest.load(Relaxed));
        }
    }

    fn add_page(&mut self, books: &Books<'_>, page: &Page) {
        // First, since a page is complete only once it has a sheet.
        let mut sheets = books.list(&page.sheets, |sheet: &Sheet| &sheet.next).peekable();
        sheets.peek();
        let [start, purpose, home, block] =
            [&page.address, &page.purpose, &page.home, &page.block].map(|it| it.load(Relaxed));
        let owners = books.slice::<AtomicU64>(&page.owners, GRANULES as u64).unwrap_or_default();
        let owner_of = |&(address, _): &Cell| {
            let own =
                owners.get((address % PAGE_BYTES / GRANULE_BYTES) as usize).map_or(0, |it| it.load(Relaxed));
            Owner(own).or(Owner(block)).or(Owner(home))
        };
        let is_page = start.is_multiple_of(PAGE_BYTES) && start < 1 << ADDRESS_BITS;
        if !books.check(is_page && (1..=FOR_REGION | FOR_OBJECT).contains(&purpose)) {
            return;
        }
        for sheet in sheets {
            for (link, tally) in sheet.planes.iter().zip((0..).map(Tally)) {
                self.cells.clear();
                books.cells(link, tally, |offset, count| self.cells.push((start + offset, count)));
                if tally.is_unseen() && !self.cells.is_empty() && self.sites.knows(Owner(home)) {
                    // Their reads are unknown anyway, and every format of `printf` would get a row.
                    self.cells.retain(|&(address, _)| !self.sites.is_constant(Owner(home), address));
                }
                self.has_any |= !self.cells.is_empty() && !tally.is_unseen();
                if purpose & FOR_REGION != 0
                    && !self.cells.is_empty()
                    && books.check(self.sites.knows(Owner(home)))
                {
                    self.sites.add_to_region(Owner(home), tally, &self.cells);
                }
                let mut rest = if purpose & FOR_OBJECT != 0 { &self.cells[..] } else { &[] };
                while let Some(owner) = rest.first().map(owner_of) {
                    let other =
                        (!owners.is_empty()).then(|| rest.iter().position(|cell| owner_of(cell) != owner));
                    let own;
                    (own, rest) = rest.split_at(other.flatten().unwrap_or(rest.len()));
                    if books.check(self.sites.knows(owner)) {
                        self.sites.add_to_object(owner, tally, own);
                    }
                }
            }
        }
    }
}
