//! Follows cache lines from thread to thread.
//!
//! A page that one thread has to itself costs nothing here. In the others each line has a holder, which
//! the hooks check. A line that has changed hands a few times is watched: from then on, each access
//! to it is noted with its bytes.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64};

use super::arena::{self, zeroed};
use super::books::Lane;
use super::cells::Cells;
use super::pages::{self, NOBODY, SEVERAL};
use crate::interface::READERS;
use crate::ledger::{self, GRANULE_BYTES, LINE_BYTES, Owner, PAGE_BYTES, Page, Party, Sheet, Watch};

const LINES: usize = (PAGE_BYTES / LINE_BYTES) as usize;
/// A holder is a lane's number, [`READERS`], or one of these.
const UNTOUCHED: u32 = 0;
const WATCHED: u32 = u32::MAX;

#[repr(C)]
pub struct Lines {
    /// First, for the hooks.
    holders: [AtomicU32; LINES],
    /// The number of transfers, and above those 16 bits the lane that made the last.
    histories: [AtomicU32; LINES],
    /// The latest, which may have ended.
    watches: [AtomicU64; LINES],
}

zeroed!(Lines);

/// The page's lines, unless it is this lane's alone.
#[inline]
pub fn lines(lane: &'static Lane, page: &'static Page) -> Option<&'static Lines> {
    loop {
        let keeper = pages::keeper(lane, page);
        let next = match keeper {
            SEVERAL => return arena::follow(&page.lines),
            NOBODY => lane.number(),
            _ if keeper == lane.number() => return None,
            _ => arena::follow_or::<Lines>(&page.lines, arena::private).map(|_| SEVERAL)?,
        };
        if page.keeper.compare_exchange(keeper, next, SeqCst, Relaxed).is_ok() && next == SEVERAL {
            pages::recall(page);
        }
    }
}

/// These bytes are new data, so what happened to their lines before is no part of its history.
#[inline]
pub fn forget(page: &Page, offsets: Range<u64>) {
    let Some(lines) = arena::follow::<Lines>(&page.lines) else { return };
    for line in (offsets.start / LINE_BYTES..offsets.end.div_ceil(LINE_BYTES)).map(|it| it as usize % LINES) {
        lines.histories[line].store(0, Relaxed);
        lines.holders[line].store(UNTOUCHED, Relaxed);
    }
}

/// An access to some bytes of one line.
#[derive(Clone, Copy)]
struct Touch {
    lane: &'static Lane,
    page: &'static Page,
    sheet: &'static Sheet,
    line: usize,
    bytes: u64,
    is_write: bool,
}

impl Lines {
    pub fn touch(
        &self,
        lane: &'static Lane,
        page: &'static Page,
        sheet: &'static Sheet,
        offsets: Range<u64>,
        is_write: bool,
    ) {
        for line in offsets.start / LINE_BYTES..offsets.end.div_ceil(LINE_BYTES) {
            let below =
                |offset: u64| !u64::MAX.unbounded_shl(offset.saturating_sub(line * LINE_BYTES) as u32);
            let bytes = below(offsets.end) & !below(offsets.start);
            self.touch_line(Touch { lane, page, sheet, line: line as usize % LINES, bytes, is_write });
        }
    }

    fn touch_line(&self, touch: Touch) -> Option<()> {
        let (me, holder, history) =
            (touch.lane.number() as u32, &self.holders[touch.line], &self.histories[touch.line]);
        loop {
            let (held, past) = (holder.load(Acquire), history.load(Relaxed));
            let is_transfer = match held {
                WATCHED => return self.watched(touch),
                READERS if !touch.is_write => return Some(()),
                _ if held == me => return Some(()),
                // A read and then a write are one visit.
                READERS => past >> 16 != me,
                _ => held != UNTOUCHED,
            };
            let transfers = u64::from(past & 0xffff);
            let watches = touch.lane.books().ledger().watch_count.load(Relaxed);
            if is_transfer && transfers + 1 >= ledger::watch_threshold(watches) {
                self.begin_watch(touch, transfers)?;
                continue;
            }
            let next = if touch.is_write || held == UNTOUCHED { me } else { READERS };
            if holder.compare_exchange(held, next, SeqCst, Relaxed).is_ok() {
                history.store(
                    if is_transfer { me << 16 | (transfers as u32 + 1) } else { past & 0xffff },
                    Relaxed,
                );
                return Some(());
            }
        }
    }

    #[cold]
    fn begin_watch(&self, Touch { lane, page, line, .. }: Touch, transfers: u64) -> Option<()> {
        let (books, link) = (lane.books(), &self.watches[line]);
        let before = link.load(SeqCst);
        if self.holders[line].load(SeqCst) == WATCHED {
            return Some(());
        }
        let watch = books.piece::<Watch>()?;
        watch.address.store(page.address.load(Relaxed) + line as u64 * LINE_BYTES, Relaxed);
        for (owner, granule) in watch.owners.iter().zip(line * (LINE_BYTES / GRANULE_BYTES) as usize..) {
            owner.store(pages::block_at(page, granule).or(Owner(page.home.load(Relaxed))).0, Relaxed);
        }
        watch.earlier_transfers.store(transfers, Relaxed);
        watch.version.store(1, Relaxed);
        watch.is_first.store((before == 0).into(), Relaxed);
        // Of two threads that get here at once, one wins. The loser's first access is then noted there.
        if link.compare_exchange(before, arena::address_of(watch), SeqCst, Relaxed).is_ok() {
            arena::push(&books.ledger().watches, watch, &watch.next);
            books.ledger().watch_count.fetch_add(1, Relaxed);
        }
        self.holders[line].store(WATCHED, SeqCst);
        Some(())
    }

    /// Each write by a new holder makes a version. A thread that reads one it has not seen, or writes
    /// while another holds the line, has taken it.
    fn watched(&self, touch: Touch) -> Option<()> {
        let (watch, me) = (arena::follow::<Watch>(&self.watches[touch.line])?, touch.lane.number());
        let mut parties = arena::list(&watch.parties, |party: &Party| &party.next);
        let party = parties.find(|party| party.lane.load(Relaxed) == me).or_else(|| join(watch, touch))?;
        if watch.holder.load(Relaxed) != me {
            let is_current = party.version_seen.load(Relaxed) == watch.version.load(Relaxed);
            if !is_current || (touch.is_write && party.took_to_read.load(Relaxed) == 0) {
                increase(&party.transfers, 1);
                party.used_since_transfer.iter().for_each(|bytes| bytes.store(0, Relaxed));
            }
            if touch.is_write || !is_current {
                party.version_seen.store(
                    watch.version.fetch_add(touch.is_write.into(), Relaxed) + u64::from(touch.is_write),
                    Relaxed,
                );
                party.took_to_read.store((!touch.is_write).into(), Relaxed);
                watch.holder.store(if touch.is_write { me } else { READERS.into() }, Relaxed);
            }
        }
        let direction = usize::from(touch.is_write);
        increase(&party.accesses[direction], 1);
        let used = party.used_since_transfer[direction].load(Relaxed);
        party.used_since_transfer[direction].store(used | touch.bytes, Relaxed);
        let mut new = touch.bytes & !used;
        while let Some(uses) = party.uses[direction].get(new.trailing_zeros() as usize) {
            increase(uses, 1);
            new &= new - 1;
        }
        Some(())
    }
}

/// For a word that only one thread writes.
fn increase(word: &AtomicU64, amount: u64) {
    word.store(word.load(Relaxed) + amount, Relaxed);
}

#[cold]
fn join(watch: &Watch, Touch { lane, sheet, line, .. }: Touch) -> Option<&'static Party> {
    let party = lane.books().piece::<Party>()?;
    party.lane.store(lane.number(), Relaxed);
    // What the thread did before is in its sheet, but an earlier watch may have counted that too.
    for cells in
        Cells::all(sheet).filter(|cells| cells.tally.counts_accesses() && watch.is_first.load(Relaxed) != 0)
    {
        let (start, accesses) =
            (line as u64 * LINE_BYTES, &party.accesses[usize::from(cells.tally.is_write())]);
        increase(accesses, cells.total(start..start + LINE_BYTES));
    }
    arena::push(&watch.parties, party, &party.next);
    Some(party)
}
