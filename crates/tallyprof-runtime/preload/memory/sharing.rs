//! Follows cache lines from thread to thread.
//!
//! A page that one thread has to itself costs nothing here. In the others each line has a holder, and a thread's records
//! lead to its tiles only for what it may do without taking the line. A line that has changed hands a few times is
//! watched: from then on, each access to it is noted with its bytes.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::access::{Access, BOTH, Directions};
use super::pages::{self, NOBODY, SEVERAL, UNTOUCHED};
use super::shards::Shard;
use super::{owners, stack_frames};
use crate::access_layout::{
    AccessClass, GRANULE_BYTES, GRANULES, LINE_BYTES, LINES, PAGE_BYTES, ShadowSet, TrackedPage,
};
use crate::sharing_layout::{self, CacheLines, LineUser, Watch};
use crate::tables;

/// A holder is a shard's number, [`UNTOUCHED`] or one of these. Any thread may read a line of the first without taking it.
const READERS: u32 = u32::MAX - 1;
const WATCHED: u32 = u32::MAX;

/// The page's lines, unless it is this shard's alone.
#[inline]
pub fn lines(shard: &'static Shard, page: &'static TrackedPage) -> Option<&'static CacheLines> {
    loop {
        let used_by = page.used_by.load(Acquire);
        let next = match used_by {
            SEVERAL => return page.lines.get(),
            NOBODY => shard.number(),
            _ if used_by == shard.number() => return None,
            _ => page.lines.get_or_init(tables::allocate).map(|_| SEVERAL)?,
        };
        if page.used_by.compare_exchange(used_by, next, SeqCst, Relaxed).is_ok() && next == SEVERAL {
            page.outdate();
            page.cut_off(0..GRANULES, BOTH);
        }
    }
}

impl ShadowSet {
    /// The same for its page. It must be up to date.
    #[inline]
    pub fn shared_lines(&self, shard: &'static Shard) -> Option<(&'static TrackedPage, &'static CacheLines)> {
        let page = (self.is_private.load(Relaxed) == 0).then(|| self.page.get())??;
        let lines = lines(shard, page);
        self.is_private.store(lines.is_none().into(), Relaxed);
        Some((page, lines?))
    }
}

/// An access to some bytes of one line.
#[derive(Clone, Copy)]
struct LineAccess {
    shard: &'static Shard,
    page: &'static TrackedPage,
    /// The address of the line.
    start: u64,
    line: usize,
    bytes: u64,
    is_write: bool,
    code: u64,
}

impl CacheLines {
    #[inline]
    pub fn rights(&self, shard: &Shard, line: usize) -> Directions {
        let holder = self.holders[line % LINES].load(Relaxed);
        let is_mine = u64::from(holder) == shard.number();
        [is_mine || holder == READERS, is_mine]
    }

    /// `addresses` are those of the access in this page.
    pub fn touch(
        &self,
        shard: &'static Shard,
        page: &'static TrackedPage,
        access: Access,
        addresses: Range<u64>,
    ) {
        for number in addresses.start / LINE_BYTES..addresses.end.div_ceil(LINE_BYTES) {
            let (start, line, Access { is_write, code, .. }) =
                (number * LINE_BYTES, number as usize % LINES, access);
            let below = |address: u64| !u64::MAX.unbounded_shl(address.saturating_sub(start) as u32);
            let bytes = below(addresses.end) & !below(addresses.start);
            self.touch_line(LineAccess { shard, page, start, line, bytes, is_write, code });
        }
    }

    fn touch_line(&self, touch: LineAccess) -> Option<()> {
        let (me, holder, history) =
            (touch.shard.number() as u32, &self.holders[touch.line], &self.histories[touch.line]);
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
            let watches = touch.shard.counts().table().watch_count.load(Relaxed);
            if is_transfer && transfers + 1 >= sharing_layout::watch_threshold(watches) {
                self.begin_watch(touch, transfers)?;
                continue;
            }
            let next = if touch.is_write || held == UNTOUCHED { me } else { READERS };
            if holder.compare_exchange(held, next, SeqCst, Relaxed).is_ok() {
                if held != UNTOUCHED {
                    touch
                        .page
                        .cut_off(pages::granules_of(touch.line..touch.line + 1), [next != READERS, true]);
                }
                history.store(
                    if is_transfer { me << 16 | (transfers as u32 + 1) } else { past & 0xffff },
                    Relaxed,
                );
                return Some(());
            }
        }
    }

    #[cold]
    fn begin_watch(
        &self,
        LineAccess { shard, page, start, line, .. }: LineAccess,
        transfers: u64,
    ) -> Option<()> {
        let (counts, link) = (shard.counts(), &self.watches[line]);
        let before = link.address();
        if self.holders[line].load(SeqCst) == WATCHED {
            return Some(());
        }
        let watch = counts.allocate::<Watch>()?;
        let set = shard.set(start / PAGE_BYTES)?;
        watch.address.store(start, Relaxed);
        for (owner, address) in watch.owners.iter().zip((start..).step_by(GRANULE_BYTES as usize)) {
            owner.store(set.locate(shard, address).owner.0, Relaxed);
        }
        watch.earlier_transfers.store(transfers, Relaxed);
        watch.version.store(1, Relaxed);
        watch.is_first.store((before == 0 && page.reused.load(Relaxed) >> line & 1 == 0).into(), Relaxed);
        // Of two threads that get here at once, one wins. The loser's first access is then noted there.
        if link.set_if_at(before, watch) {
            counts.table().watches.push(watch);
            counts.table().watch_count.fetch_add(1, Relaxed);
        }
        self.holders[line].store(WATCHED, SeqCst);
        page.cut_off(pages::granules_of(line..line + 1), BOTH);
        Some(())
    }

    /// Each write by a new holder makes a version. A thread that reads one it has not seen, or writes
    /// while another holds the line, has taken it.
    fn watched(&self, touch: LineAccess) -> Option<()> {
        let (watch, me) = (self.watches[touch.line].get()?, touch.shard.number());
        let user =
            watch.users.iter().find(|user| user.shard.load(Relaxed) == me).or_else(|| join(watch, touch))?;
        if watch.holder.load(Relaxed) != me {
            let is_current = user.version_seen.load(Relaxed) == watch.version.load(Relaxed);
            if !is_current || (touch.is_write && user.took_to_read.load(Relaxed) == 0) {
                increase(&user.transfers, 1);
                if user.transfers.load(Relaxed).is_power_of_two() && watch.frame[0].load(Relaxed) == 0 {
                    stack_frames::find(
                        touch.shard.counts(),
                        touch.start + u64::from(touch.bytes.trailing_zeros()),
                        watch,
                    );
                }
                user.used_since_transfer.iter().for_each(|bytes| bytes.store(0, Relaxed));
            }
            if touch.is_write || !is_current {
                user.version_seen.store(
                    watch.version.fetch_add(touch.is_write.into(), Relaxed) + u64::from(touch.is_write),
                    Relaxed,
                );
                user.took_to_read.store((!touch.is_write).into(), Relaxed);
                watch.holder.store(if touch.is_write { me } else { READERS.into() }, Relaxed);
            }
        }
        let direction = usize::from(touch.is_write);
        increase(&user.accesses[direction], 1);
        if touch.is_write {
            note_writer(user, touch);
        }
        let used = user.used_since_transfer[direction].load(Relaxed);
        user.used_since_transfer[direction].store(used | touch.bytes, Relaxed);
        let mut new = touch.bytes & !used;
        while let Some(uses) = user.uses[direction].get(new.trailing_zeros() as usize) {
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

fn note_writer(user: &LineUser, touch: LineAccess) {
    let code = owners::code_at(touch.code).0;
    let found = user
        .writers
        .iter()
        .find(|[known, _, writes]| known.load(Relaxed) == code || writes.load(Relaxed) == 0);
    if let Some([known, bytes, writes]) = found {
        known.store(code, Relaxed);
        bytes.store(bytes.load(Relaxed) | touch.bytes, Relaxed);
        increase(writes, 1);
    }
}

#[cold]
fn join(watch: &Watch, LineAccess { shard, start, line, .. }: LineAccess) -> Option<&'static LineUser> {
    let user = shard.counts().allocate::<LineUser>()?;
    user.shard.store(shard.number(), Relaxed);
    // What the thread did before is in its records, but so may be what it did to earlier data, or in an earlier watch.
    if let Some(set) = shard.sets.get(start / PAGE_BYTES).filter(|_| watch.is_first.load(Relaxed) != 0) {
        for class in (0..AccessClass::COUNTED).map(AccessClass) {
            let count = pages::granules_of(line..line + 1).map(|granule| set.count(granule, class)).sum();
            increase(&user.accesses[usize::from(class.is_write())], count);
        }
    }
    watch.users.push(user);
    Some(user)
}
