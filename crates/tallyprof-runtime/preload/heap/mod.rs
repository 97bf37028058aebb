//! Accounts for the heap by stack, for `--heap`: what was allocated, what was live at the peak, and what is live now.

mod blocks;
mod index;
mod peak;
mod shard;
mod stacks;
mod threads;
mod tree;

use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

pub use self::blocks::Block;
use self::shard::{Accounts, IS_WANTED, with_accounts};
use self::tree::record_at;
use crate::access_layout::PAGE_BYTES;
use crate::frames::EntryStack;
use crate::gate::{self, Mode};
use crate::heap_layout::{MappingChange, RecordKey, size_class};
use crate::layout::{MESSAGE_MAPPING, WARNING_HEAP_LOST};
use crate::session::Session;
use crate::{interposed, process};

/// A program that maps and unmaps in a tight loop waits for the recorder past this backlog.
const BACKLOG_BYTES: u64 = 4 << 20;

/// At the start of a program, once its modules are known.
pub fn start(session: Session) {
    if session.header.tracks_heap.load(Relaxed) != 0 {
        shard::of_process(session).is_none().then(|| session.warn(WARNING_HEAP_LOST));
        threads::prepare();
        IS_WANTED.store(true, Relaxed);
        // SAFETY: this is the only thread.
        unsafe { interposed::start_tracking() };
    }
}

pub fn is_wanted() -> bool {
    IS_WANTED.load(Relaxed)
}

/// Only the owner writes it.
#[inline]
fn increase(sum: &AtomicU64, amount: u64) {
    sum.store(sum.load(Relaxed).wrapping_add(amount), Relaxed);
}

/// What is allocated during a pause is never known.
#[inline]
fn is_paused(session: Session) -> bool {
    session.header.accesses_paused.load(Relaxed) != 0 || gate::is_in(Mode::Paused)
}

#[inline]
pub fn add(caller: &EntryStack, address: u64, bytes: u64) {
    with_accounts(|session, accounts| {
        if is_paused(session) {
            return Some(());
        }
        let number = accounts.key(caller, bytes).and_then(|key| accounts.tree.record(key))?;
        let (blocks, record) = (&accounts.of_process.blocks, record_at(session, number)?);
        blocks.insert(address, Block { record: number, bytes }, |old| _ = accounts.free(session, 0, old))?;
        increase(&record.allocations, 1);
        increase(&record.allocated_bytes, bytes);
        increase(&record.live_blocks, 1);
        increase(&accounts.shard.live_bytes, bytes);
        accounts.latest = address;
        accounts.peak.allocate(accounts.credit, record, bytes)
    });
}

#[inline]
pub fn free(address: u64) {
    if address != 0 {
        with_accounts(|session, accounts| {
            accounts
                .of_process
                .blocks
                .remove(address)?
                .map_or(Some(()), |it| accounts.free(session, address, it))
        });
    }
}

/// The first half of [`free`]. [`count_free`] or [`restore`] must follow.
#[inline]
pub fn remove(address: u64) -> Option<Block> {
    (address != 0).then(|| with_accounts(|_, accounts| accounts.of_process.blocks.remove(address)))??
}

#[inline]
pub fn count_free(address: u64, block: Block) {
    with_accounts(|session, accounts| accounts.free(session, address, block));
}

#[cold]
pub fn restore(address: u64, block: Block) {
    with_accounts(|_, accounts| accounts.of_process.blocks.insert(address, block, drop));
}

/// Anonymous pages are new, or those of `old` have moved.
pub fn map(caller: &EntryStack, old: Range<u64>, new: Range<u64>) {
    let maker = |session, accounts: &mut Accounts| match is_paused(session) {
        true => Some(0),
        false => accounts.key(caller, 0).map(RecordKey::pack),
    };
    with_accounts(maker).into_iter().for_each(|maker| post_change(&old, &new, maker));
}

pub fn unmap(start: u64, bytes: u64) {
    if is_wanted() && start.is_multiple_of(PAGE_BYTES) {
        post_change(&(start..start.saturating_add(bytes)), &(0..0), 0);
    }
}

/// The recorder keeps the ranges.
fn post_change(old: &Range<u64>, new: &Range<u64>, maker: u64) {
    process::with_session(|session, _| {
        let Some((draft, change)) = session.draft_zeroed::<MappingChange>(MESSAGE_MAPPING) else { return };
        let words = change.old.iter().chain(&change.new).chain([&change.maker]);
        words
            .zip([old.start, old.end, new.start, new.end, maker])
            .for_each(|(word, it)| word.store(it, Relaxed));
        if session.post(draft) > BACKLOG_BYTES && !session.await_recorder() {
            session.give_up_if_abandoned();
        }
    });
}

crate::tables::zeroed!(MappingChange);

impl Accounts {
    #[inline]
    fn key(&mut self, caller: &EntryStack, bytes: u64) -> Option<RecordKey> {
        let node = self.stacks.node(caller, &mut self.tree)?;
        Some(RecordKey::Own { shard: self.tree.offset, node, size_class: size_class(bytes) })
    }

    #[inline]
    fn free(&mut self, session: Session, address: u64, block: Block) -> Option<()> {
        let mut record = record_at(session, block.record)?;
        match RecordKey::unpack(record.key.load(Relaxed)) {
            RecordKey::Own { shard, .. } if shard == self.tree.offset => {
                increase(&record.temporary, (address == self.latest && address != 0).into());
            }
            _ => record = record_at(session, self.tree.record(RecordKey::Foreign(block.record))?)?,
        }
        increase(&record.live_blocks, u64::MAX);
        increase(&self.shard.live_bytes, block.bytes.wrapping_neg());
        self.peak.free(self.credit, record, block.bytes)
    }
}
