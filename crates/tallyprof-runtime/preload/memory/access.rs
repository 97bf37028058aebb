//! Counts the accesses that a hook cannot, and fills the thread's cache so that it can next time.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::compiler_fence;

use super::books::Lane;
use super::cells::Cells;
use super::unseen::imports;
use super::{allocation, arena, is_counting, note_loss, pages, sharing};
use crate::interface::{CARRY, COPY, FILL, READ, START, WRITE};
use crate::ledger::{ADDRESS_BITS, PAGE_BYTES, Page, Sheet, Tally};
use crate::thread;

/// gcc reports the copy of an aggregate, and then, if that is larger than this, may call `memcpy` for it.
const ALWAYS_INLINE_BYTES: u64 = 32;
/// That call comes within so many bytes of code.
const NEARBY_BYTES: u64 = 128;

/// See [`crate::interface::Count`].
#[unsafe(export_name = "tallyprof_count_access")]
pub extern "C" fn count(address: u64, bytes: u64, request: u32, returns_to: u64, source: u64) {
    let is_write = request & WRITE != 0;
    if request == START {
        return imports::redirect_pending(allocation::is_past_us(address));
    }
    if request & CARRY != 0 {
        carry(address, Tally::of(is_write, address, bytes));
        return;
    }
    if !is_counting() || bytes == 0 {
        return;
    }
    let latest_range = &thread::current().memory.latest_range;
    match request {
        READ | WRITE => {
            if is_write && bytes > ALWAYS_INLINE_BYTES {
                latest_range.set([address, bytes, returns_to]);
            }
            add(address, bytes, is_write);
        }
        COPY | FILL => {
            let [written, size, from] = latest_range.take();
            if [written, size] == [address, bytes] && returns_to.wrapping_sub(from) < NEARBY_BYTES {
                return;
            }
            if request == COPY {
                add(source, bytes, false);
            }
            add(address, bytes, true);
        }
        _ => {}
    }
}

fn add(address: u64, bytes: u64, is_write: bool) {
    // The program is about to fault there, and must be the one to do so.
    let is_possible = address.checked_add(bytes).is_some_and(|end| end < 1 << (ADDRESS_BITS - 1));
    if is_possible && Lane::current().and_then(|lane| add_in(lane, address, bytes, is_write)).is_none() {
        note_loss(1);
    }
}

/// Code without hooks is about to use the data at `address`, which may be any number.
pub fn note_unseen(address: u64, is_write: bool) {
    let note = |lane: &'static Lane| {
        let (page, sheet) = sheet(lane, address / PAGE_BYTES)?;
        // Brings its owners up to date.
        pages::keeper(lane, page);
        Cells::of(lane.books(), sheet, Tally::unseen(is_write))?.add(lane.books(), address % PAGE_BYTES, 1)
    };
    let is_possible = (PAGE_BYTES..1 << (ADDRESS_BITS - 1)).contains(&address);
    if is_possible && Lane::current().and_then(note).is_none() {
        note_loss(1);
    }
}

#[inline]
fn sheet(lane: &'static Lane, number: u64) -> Option<(&'static Page, &'static Sheet)> {
    let known = arena::at::<Sheet>(lane.sheets.get(number));
    let new = || arena::follow_or(lane.sheets.slot(number)?, || lane.sheet_in(pages::get(lane, number)?));
    let sheet = known.or_else(new)?;
    Some((arena::follow(&sheet.page)?, sheet))
}

#[inline]
fn add_in(lane: &'static Lane, address: u64, bytes: u64, is_write: bool) -> Option<()> {
    let (number, offset, books) = (address / PAGE_BYTES, address % PAGE_BYTES, lane.books());
    let (page, first_sheet) = sheet(lane, number)?;
    let lines = sharing::lines(lane, page);
    if let Some(lines) = lines {
        lines.touch(lane, page, first_sheet, offset..(offset + bytes).min(PAGE_BYTES), is_write);
    }
    let cells = Cells::of(books, first_sheet, Tally::of(is_write, address, bytes))?;
    cells.add(books, offset, 1)?;
    if cells.tally.width() == 0 {
        Cells::of(books, first_sheet, cells.tally.bytes())?.add(books, offset, bytes)?;
    } else if lines.is_none() || !cells.tally.is_between_cells() {
        remember(lane, page, cells, lines.map_or(0, arena::address_of));
    }
    touch_further_pages(lane, number + 1, address + bytes, is_write);
    Some(())
}

/// An access counts at its first byte, but takes every line that it covers.
#[inline]
fn touch_further_pages(lane: &'static Lane, first: u64, end: u64, is_write: bool) -> Option<()> {
    /// Nobody fights over all of a copy this large, and a wild size must not take the machine's memory.
    const MOST_PAGES: usize = 256;
    (first..end.div_ceil(PAGE_BYTES)).take(MOST_PAGES).try_for_each(|number| {
        let (page, sheet) = sheet(lane, number)?;
        if let Some(lines) = sharing::lines(lane, page) {
            lines.touch(lane, page, sheet, 0..(end - number * PAGE_BYTES).min(PAGE_BYTES), is_write);
        }
        Some(())
    })
}

fn remember(lane: &'static Lane, page: &Page, cells: Cells, holders: u64) {
    let (is_filling, address) = (&thread::current().memory.is_filling_cache, page.address.load(Relaxed));
    if lane.cache().holds(cells.tally, address, holders) || is_filling.replace(true) {
        return;
    }
    compiler_fence(SeqCst);
    lane.cache().enter(cells.tally, address, cells.address(), holders);
    // Whoever changed any of this meanwhile may have looked at the cache too early.
    let keeper = if holders == 0 { lane.number() } else { pages::SEVERAL };
    if page.keeper.load(SeqCst) != keeper || !is_counting() || !lane.is_current() {
        lane.cache().remove(address);
    }
    compiler_fence(SeqCst);
    is_filling.set(false);
}

fn carry(address: u64, tally: Tally) {
    let carry = |lane: &'static Lane| {
        // Without a sheet, the cell is from before a reset.
        let Some(sheet) = arena::at::<Sheet>(lane.sheets.get(address / PAGE_BYTES)) else { return Some(()) };
        Cells::of(lane.books(), sheet, tally)?.carry(lane.books(), address % PAGE_BYTES)
    };
    if Lane::current().and_then(carry).is_none() {
        note_loss(1);
    }
}
