//! A process's heap, as the runtime accounts for it in shared memory. Both sides compile this file.
//!
//! Each thread has a [`HeapShard`]: a tree of the stacks at which it allocated, and a [`Record`] for each stack and
//! class of sizes. Only that thread writes there, and the lists only grow.

use core::sync::atomic::AtomicU64;

use crate::layout::BlockList;

/// The body of `MESSAGE_HEAP`. It stays in use until the process has ended.
#[repr(C)]
pub struct Heap {
    /// The epoch, which grows by [`EPOCH_STEP`] at each new peak, with [`SETTLING`] and [`RESTART`].
    pub state: AtomicU64,
    pub peak_bytes: AtomicU64,
    /// The recorder puts a shard here once it has read what the ended thread left in it.
    pub free_shards: BlockList,
}

/// A thread is finding out whether the heap is at a new peak.
pub const SETTLING: u64 = 1;
/// The recorder asks that the peak start anew from what is live.
pub const RESTART: u64 = 2;
pub const EPOCH_STEP: u64 = 4;

#[repr(C)]
pub struct HeapShard {
    pub next_free: AtomicU64,
    /// What its threads allocated, less what they freed. It wraps.
    pub live_bytes: AtomicU64,
    pub nodes: List,
    pub records: List,
    /// The address of what only the runtime needs.
    pub private: AtomicU64,
}

/// Items in blocks, each twice as large as the one before.
#[repr(C)]
pub struct List {
    pub count: AtomicU64,
    pub blocks: [AtomicU64; 16],
}

impl List {
    pub const fn items_in(block: usize) -> u64 {
        64 << block
    }

    /// The block that holds an item, and its position there.
    pub const fn position(index: u64) -> (usize, u64) {
        let block = (index / List::items_in(0) + 1).ilog2() as usize;
        (block, index + List::items_in(0) - List::items_in(block))
    }
}

/// A call on a stack. The first in a shard's list has the number [`FIRST_NODE`].
#[repr(C)]
pub struct Node {
    /// A lower number.
    pub caller: AtomicU64,
    pub place: AtomicU64,
}

/// The roots: of whole stacks, of those whose outer calls cannot be found, and of those for which there was no room.
pub const WHOLE: u32 = 1;
pub const TRUNCATED: u32 = 2;
pub const PRUNED: u32 = 3;
pub const FIRST_NODE: u32 = 4;

/// A place is one more than the recorder's number for a file, and below that an address in it. 0 is in no file.
pub const FILE_SHIFT: u32 = 40;

/// All but `key` are sums, and may wrap below 0.
#[repr(C, align(64))]
pub struct Record {
    /// See [`RecordKey`].
    pub key: AtomicU64,
    pub allocations: AtomicU64,
    pub allocated_bytes: AtomicU64,
    pub temporary: AtomicU64,
    pub live_blocks: AtomicU64,
    pub live_bytes: AtomicU64,
    /// What was live at the peak that began `epoch`. If there has been one since, that is `live_bytes`.
    pub peak_bytes: AtomicU64,
    pub epoch: AtomicU64,
}

/// A record is known by its offset, in units of its size.
pub const RECORD_BYTES: u64 = size_of::<Record>() as u64;

#[derive(Clone, Copy)]
pub enum RecordKey {
    /// `shard` is an offset.
    Own { shard: u64, node: u32, size_class: u8 },
    /// It takes what this shard's threads free of another shard's record.
    Foreign(u32),
}

impl RecordKey {
    const SHARD_UNIT: u64 = crate::layout::SMALLEST_BLOCK;

    pub const fn pack(self) -> u64 {
        match self {
            RecordKey::Own { shard, node, size_class } => {
                (shard / Self::SHARD_UNIT) << 32 | (node as u64) << 8 | size_class as u64
            }
            RecordKey::Foreign(record) => record as u64,
        }
    }

    pub const fn unpack(word: u64) -> RecordKey {
        match (word >> 32) * Self::SHARD_UNIT {
            0 => RecordKey::Foreign(word as u32),
            shard => RecordKey::Own { shard, node: word as u32 >> 8, size_class: word as u8 },
        }
    }
}

/// The least `n` for which `bytes` is at most 2 to the `n`.
pub const fn size_class(bytes: u64) -> u8 {
    (u64::BITS - bytes.saturating_sub(1).leading_zeros()) as u8
}

/// The body of `MESSAGE_MAPPING`: some pages are no longer what they were, and others are new. Either may be none.
#[repr(C)]
pub struct MappingChange {
    /// A start and an end each.
    pub old: [AtomicU64; 2],
    pub new: [AtomicU64; 2],
    /// The [`RecordKey`] of the stack that made the new ones. If there are old ones, they are those moved.
    pub maker: AtomicU64,
}
