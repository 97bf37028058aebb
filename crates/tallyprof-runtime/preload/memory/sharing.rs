//! Follows cache lines from thread to thread.
//!
//! A page that one thread has to itself costs nothing here. In the others each line has a holder, which
//! the hooks check. A line that has changed hands a few times is watched: from then on, each access
//! to it is noted with its bytes.

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use super::pages::{self, NOBODY, SEVERAL, UNTOUCHED};
use super::shadow::Shadow;
use super::shards::Shard;
use crate::access_layout::{
    self, CacheLines, GRANULE_BYTES, LINE_BYTES, LINES, LineUser, Owner, ShadowSet, TrackedPage, Watch,
};
use crate::hook_interface::READERS;
use crate::tables;

/// A holder is a shard's number, [`READERS`], [`UNTOUCHED`] or this.
const WATCHED: u32 = u32::MAX;

/// The page's lines, unless it is this shard's alone.
#[inline]
pub fn lines(shard: &'static Shard, page: &'static TrackedPage) -> Option<&'static CacheLines> {
    loop {
        let used_by = pages::used_by(shard, page);
        let next = match used_by {
            SEVERAL => return page.lines.get(),
            NOBODY => shard.number(),
            _ if used_by == shard.number() => return None,
            _ => page.lines.get_or_init(tables::allocate).map(|_| SEVERAL)?,
        };
        if page.used_by.compare_exchange(used_by, next, SeqCst, Relaxed).is_ok() && next == SEVERAL {
            pages::uncache(page);
        }
    }
}

/// An access to some bytes of one line.
#[derive(Clone, Copy)]
struct LineAccess {
    shard: &'static Shard,
    page: &'static TrackedPage,
    set: &'static ShadowSet,
    line: usize,
    bytes: u64,
    is_write: bool,
}

impl CacheLines {
    pub fn touch(
        &self,
        shard: &'static Shard,
        page: &'static TrackedPage,
        set: &'static ShadowSet,
        offsets: Range<u64>,
        is_write: bool,
    ) {
        for line in offsets.start / LINE_BYTES..offsets.end.div_ceil(LINE_BYTES) {
            let below =
                |offset: u64| !u64::MAX.unbounded_shl(offset.saturating_sub(line * LINE_BYTES) as u32);
            let bytes = below(offsets.end) & !below(offsets.start);
            self.touch_line(LineAccess { shard, page, set, line: line as usize % LINES, bytes, is_write });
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
            if is_transfer && transfers + 1 >= access_layout::watch_threshold(watches) {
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
    fn begin_watch(&self, LineAccess { shard, page, line, .. }: LineAccess, transfers: u64) -> Option<()> {
        let (counts, link) = (shard.counts(), &self.watches[line]);
        let before = link.address();
        if self.holders[line].load(SeqCst) == WATCHED {
            return Some(());
        }
        let watch = counts.allocate::<Watch>()?;
        watch.address.store(page.address.load(Relaxed) + line as u64 * LINE_BYTES, Relaxed);
        for (owner, granule) in watch.owners.iter().zip(line * (LINE_BYTES / GRANULE_BYTES) as usize..) {
            owner.store(pages::block_at(page, granule).or(Owner(page.region.load(Relaxed))).0, Relaxed);
        }
        watch.earlier_transfers.store(transfers, Relaxed);
        watch.version.store(1, Relaxed);
        watch.is_first.store((before == 0).into(), Relaxed);
        // Of two threads that get here at once, one wins. The loser's first access is then noted there.
        if link.set_if_at(before, watch) {
            counts.table().watches.push(watch);
            counts.table().watch_count.fetch_add(1, Relaxed);
        }
        self.holders[line].store(WATCHED, SeqCst);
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

#[cold]
fn join(watch: &Watch, LineAccess { shard, set, line, .. }: LineAccess) -> Option<&'static LineUser> {
    let user = shard.counts().allocate::<LineUser>()?;
    user.shard.store(shard.number(), Relaxed);
    // What the thread did before is in its shadow set, but an earlier watch may have counted that too.
    for shadow in
        Shadow::all(set).filter(|shadow| shadow.class.counts_accesses() && watch.is_first.load(Relaxed) != 0)
    {
        let (start, accesses) =
            (line as u64 * LINE_BYTES, &user.accesses[usize::from(shadow.class.is_write())]);
        increase(accesses, shadow.total(start..start + LINE_BYTES));
    }
    watch.users.push(user);
    Some(user)
}
