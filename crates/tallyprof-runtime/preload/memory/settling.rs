//! Moves counts from addresses to offsets in the owner that is losing those addresses.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, Release};

use super::books::{self, Lane};
use super::cells::Cells;
use super::{arena, note_mishap, pages};
use crate::layout::MISHAP_NO_MEMORY;
use crate::ledger::{ADDRESS_BITS, FOR_OBJECT, FOR_REGION, Owner, PAGE_BYTES, Page, Sheet};

/// `offsets` are whole granules of `page` that belonged to `block`, or to nobody.
pub fn settle(lane: &'static Lane, page: &Page, block: Owner, offsets: Range<u64>) {
    let (start, home) = (page.address.load(Relaxed), Owner(page.home.load(Relaxed)));
    let targets = match block {
        Owner::NOBODY => &[Target { owner: home, purpose: FOR_REGION | FOR_OBJECT }][..],
        _ => &[Target { owner: home, purpose: FOR_REGION }, Target { owner: block, purpose: FOR_OBJECT }],
    };
    let mut addresses = start + offsets.start..start + offsets.end;
    while !addresses.is_empty() {
        let room =
            targets.iter().map(|target| PAGE_BYTES - target.owner.offset(addresses.start) % PAGE_BYTES);
        let bytes = room.fold(addresses.end - addresses.start, u64::min);
        if books::sheets(page)
            .try_for_each(|sheet| move_counts(lane, sheet, addresses.start, bytes, targets))
            .is_none()
        {
            note_mishap(MISHAP_NO_MEMORY);
        }
        addresses.start += bytes;
    }
}

/// The bytes lie in one page of each target.
#[inline]
fn move_counts(
    lane: &'static Lane,
    from: &'static Sheet,
    address: u64,
    bytes: u64,
    targets: &[Target],
) -> Option<()> {
    let (books, mut sheets) = (lane.books(), [None; 2]);
    // Each plane is on a page of its own. Waiting for them one by one would take most of the time.
    for (sheet, target) in sheets.iter_mut().zip(targets) {
        *sheet = target.known_sheet(lane, address);
    }
    for cells in Cells::all(from) {
        cells.prefetch(address);
        let settled = sheets[0].and_then(|sheet| Cells::present(sheet, cells.tally)).zip(targets.first());
        settled.inspect(|(settled, target)| settled.prefetch(target.owner.offset(address)));
    }
    for lowest in Cells::all(from) {
        let digits =
            core::iter::successors(Some(lowest), |cells| cells.higher()).map(|it| it.words(address, bytes));
        for (words, level) in digits.zip(0..) {
            if words.iter().fold(0, |bits, word| bits | word.load(Relaxed)) == 0 {
                continue;
            }
            for (sheet, target) in sheets.iter_mut().zip(targets) {
                *sheet = sheet.or_else(|| target.sheet(lane, address));
                let settled = Cells::of(books, (*sheet)?, lowest.tally)?;
                let settled = (0..level).try_fold(settled, |cells, _| cells.make_higher(books))?;
                settled.add_words(books, target.owner.offset(address), words)?;
            }
            words.iter().for_each(|word| word.store(0, Relaxed));
        }
    }
    Some(())
}

/// Where counts are settled.
struct Target {
    owner: Owner,
    purpose: u64,
}

impl Target {
    fn key(&self, number: u64) -> u64 {
        (u64::from(self.owner.site().0) << 2 | self.purpose) << (ADDRESS_BITS - PAGE_BYTES.ilog2()) | number
    }

    /// Looking through the whole index would take longer than all the rest.
    fn recent(&self, lane: &'static Lane, number: u64) -> &'static [AtomicU64; 2] {
        let key = self.key(number);
        &lane.recently_settled[(key ^ key >> 28) as usize % lane.recently_settled.len()]
    }

    #[inline]
    fn known_sheet(&self, lane: &'static Lane, address: u64) -> Option<&'static Sheet> {
        let number = self.owner.offset(address) / PAGE_BYTES;
        let [key, sheet] = self.recent(lane, number);
        arena::follow(sheet).filter(|_| key.load(Relaxed) == self.key(number))
    }

    #[inline(never)]
    fn sheet(&self, lane: &'static Lane, address: u64) -> Option<&'static Sheet> {
        self.known_sheet(lane, address).or_else(|| {
            let (books, number) = (lane.books(), self.owner.offset(address) / PAGE_BYTES);
            let new = || {
                pages::new_page(books, number * PAGE_BYTES, self.purpose, Owner::new(self.owner.site(), 0))
            };
            let found = lane.sheet_in(arena::follow_or(books.settled.slot(self.key(number))?, new)?)?;
            let [key, sheet] = self.recent(lane, number);
            key.store(0, Release);
            sheet.store(arena::address_of(found), Release);
            key.store(self.key(number), Release);
            Some(found)
        })
    }
}
