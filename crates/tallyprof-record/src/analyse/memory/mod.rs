//! Adds up the accesses of each process that has ended.

mod books;
mod contention;
mod sites;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_profile::{Fact, RunBuilder, Statistic};

use self::books::Books;
use self::contention::{Lines, Rival};
use self::sites::{Cell, Sites};
use crate::collect::DAMAGED;
use crate::ledger::{
    self, Allocations, CHUNK_BYTES, FOR_OBJECT, FOR_REGION, GRANULE_BYTES, GRANULES, Kind, Owner, PAGE_BYTES,
    Page, Party, Sheet, Site, Tally, Watch,
};
use crate::places::Places;
use crate::sys::shared::SharedMemory;

const NO_ACCESS: &str = "the program was linked by `tallyprof instrument`, but no access to memory was seen; \
                         compile its sources that way too, after removing the old object files";

pub struct Memory {
    shared: SharedMemory,
    places: Places,
    counts: Counts,
    was_counted: bool,
}

struct Counts {
    sites: Sites,
    lines: Lines,
    has_any: bool,
    /// Reused for every plane.
    cells: Vec<Cell>,
}

impl Memory {
    pub fn new(shared: SharedMemory, places: Places) -> Memory {
        let counts = Counts {
            sites: Sites::new(places.clone()),
            lines: Lines::default(),
            has_any: false,
            cells: Vec::new(),
        };
        Memory { shared, places, counts, was_counted: false }
    }

    /// Reads the ledger in the message at this offset, and frees its counts if its process has ended.
    pub fn add(&mut self, message: u64, has_ended: bool, run: &mut RunBuilder) {
        self.was_counted = true;
        self.shared.follow_growth();
        let Some(books) = Books::open(&self.shared, message) else { return run.fact(Fact::Warning, DAMAGED) };
        if books.ledger.is_void.load(Relaxed) == 0 {
            self.counts.add(&books, run);
        }
        run.account(Statistic::AccessTableBytes, books.chunks().len() as u64 * CHUNK_BYTES);
        // A running process may have linked to a chunk that was not yet listed.
        match (books.is_damaged(), has_ended) {
            (true, true) => run.fact(Fact::Warning, DAMAGED),
            (false, true) => books.chunks().for_each(|chunk| self.shared.free(chunk, CHUNK_BYTES)),
            (_, false) => {}
        }
    }

    pub fn reset(&mut self) {
        self.counts.sites = Sites::new(self.places.clone());
        self.counts.lines = Lines::default();
    }

    pub fn finish(self, run: &mut RunBuilder) {
        if self.was_counted {
            run.memory_counted();
            run.account(Statistic::AccessesLost, self.shared.header().accesses_lost.load(Relaxed));
            let modules = self.places.in_instrumented_modules().into_iter();
            self.counts.sites.finish(modules.map(|place| Site::new(place, Kind::Module)).collect(), run);
            self.counts.lines.finish(run);
            if let Some(allocator) = self.places.allocator_with_own_new() {
                let text = format!(
                    "{allocator} has its own operator new, whose blocks are not seen, so accesses to them may go to \
                     the wrong object; use the C library's allocator while counting accesses"
                );
                run.fact(Fact::Warning, &text);
            }
            if !self.counts.has_any {
                run.fact(Fact::Warning, NO_ACCESS);
            }
        }
    }
}

impl Counts {
    fn add(&mut self, books: &Books<'_>, run: &mut RunBuilder) {
        books.list(&books.ledger.pages, |page: &Page| &page.next).for_each(|page| self.add_page(books, page));
        for made in books.list(&books.ledger.allocations, |made: &Allocations| &made.next) {
            let used = self.sites.object(Site(made.site.load(Relaxed) as u32));
            used.allocations = used.allocations.saturating_add(made.count.load(Relaxed));
            used.allocated_bytes = used.allocated_bytes.saturating_add(made.bytes.load(Relaxed));
            used.bytes.record(made.largest.load(Relaxed));
        }
        let mut watches = 0;
        for watch in books.list(&books.ledger.watches, |watch: &Watch| &watch.next) {
            let rivals = books.list(&watch.parties, |party: &Party| &party.next).map(Rival::of);
            self.lines.add(watch, rivals.collect(), &mut self.sites);
            watches += 1;
        }
        run.account(Statistic::WatchedLines, watches);
        run.account(Statistic::WatchThreshold, ledger::watch_threshold(watches));
    }

    fn add_page(&mut self, books: &Books<'_>, page: &Page) {
        let [start, purpose, home, block] =
            [&page.address, &page.purpose, &page.home, &page.block].map(|it| it.load(Relaxed));
        let owners = books.slice::<AtomicU64>(&page.owners, GRANULES as u64).unwrap_or_default();
        let owner_of = |&(address, _): &Cell| {
            let own =
                owners.get((address % PAGE_BYTES / GRANULE_BYTES) as usize).map_or(0, |it| it.load(Relaxed));
            Owner(own).or(Owner(block)).or(Owner(home))
        };
        for sheet in books.list(&page.sheets, |sheet: &Sheet| &sheet.next) {
            for (link, tally) in sheet.planes.iter().zip((0..).map(Tally)) {
                self.cells.clear();
                books.cells(link, tally, |offset, count| {
                    self.cells.push((start / PAGE_BYTES * PAGE_BYTES + offset, count))
                });
                self.has_any |= !self.cells.is_empty();
                if purpose & FOR_REGION != 0 {
                    self.sites.add_to_region(Owner(home), tally, &self.cells);
                }
                let mut rest = if purpose & FOR_OBJECT != 0 { &self.cells[..] } else { &[] };
                while let Some(owner) = rest.first().map(owner_of) {
                    let other =
                        (!owners.is_empty()).then(|| rest.iter().position(|cell| owner_of(cell) != owner));
                    let own;
                    (own, rest) = rest.split_at(other.flatten().unwrap_or(rest.len()));
                    self.sites.add_to_object(owner, tally, own);
                }
            }
        }
    }
}
