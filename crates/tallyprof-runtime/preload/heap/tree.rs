//! Finds and adds the nodes and records of one shard.

use core::sync::atomic::Ordering::{Relaxed, Release};

use super::index::Index;
use crate::heap_layout::{FIRST_NODE, HeapShard, List, Node, RECORD_BYTES, Record, RecordKey};
use crate::session::Session;

/// Unlike any place.
const RECORD_WORD: u64 = 1 << 63;

/// Valid as zeros, and usable once it has a shard.
pub struct Tree {
    pub shard: Option<&'static HeapShard>,
    pub offset: u64,
    index: Index,
}

/// The record with this number.
#[inline]
pub fn record_at(session: Session, number: u32) -> Option<&'static Record> {
    // SAFETY: it is aligned and in a view, which is never unmapped, and it holds only atomics.
    Some(unsafe { &*session.reach(u64::from(number) * RECORD_BYTES, RECORD_BYTES)?.cast() })
}

/// Adds an item, which is all zeros when `fill` gets it. Returns its position and its offset.
fn push<T>(list: &List, fill: impl FnOnce(&T)) -> Option<(u64, u64)> {
    let (session, count, bytes) = (Session::current()?, list.count.load(Relaxed), size_of::<T>() as u64);
    let (block, position) = List::position(count % (1 << 32));
    let start = list.blocks.get(block)?;
    if position == 0 {
        start.store(session.allocate_zeroed(List::items_in(block) * bytes)?.offset, Relaxed);
    }
    let offset = start.load(Relaxed).wrapping_add(position * bytes);
    let item = Some(session.reach(offset, bytes)?.cast::<T>()).filter(|it| it.is_aligned())?;
    // SAFETY: it is aligned and in a view, and both kinds of item hold only atomics.
    fill(unsafe { &*item });
    list.count.store(count + 1, Release);
    Some((count, offset))
}

impl Tree {
    pub fn nodes(&self) -> u64 {
        self.shard.map_or(0, |shard| shard.nodes.count.load(Relaxed))
    }

    #[inline]
    pub fn callee(&mut self, caller: u32, place: u64) -> Option<u32> {
        self.index.get(caller, place)
    }

    #[cold]
    pub fn add_callee(&mut self, caller: u32, place: u64) -> Option<u32> {
        let (position, _) = push(&self.shard?.nodes, |node: &Node| {
            node.caller.store(caller.into(), Relaxed);
            node.place.store(place, Relaxed);
        })?;
        self.index.insert(caller, place, FIRST_NODE + position as u32)
    }

    /// Its number.
    #[inline]
    pub fn record(&mut self, key: RecordKey) -> Option<u32> {
        self.index.get(0, key.pack() | RECORD_WORD).or_else(|| self.add_record(key.pack()))
    }

    #[cold]
    fn add_record(&mut self, key: u64) -> Option<u32> {
        let (_, offset) = push(&self.shard?.records, |record: &Record| record.key.store(key, Relaxed))?;
        self.index.insert(0, key | RECORD_WORD, (offset / RECORD_BYTES).try_into().ok()?)
    }
}
