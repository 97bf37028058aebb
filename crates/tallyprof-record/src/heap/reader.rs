//! Reads one process's heap from shared memory. `None` stands for damage there.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use tallyprof_runtime::heap_layout::{
    EPOCH_STEP, FILE_SHIFT, Heap, HeapShard, List, MappingChange, Node, RECORD_BYTES, RESTART, Record,
    RecordKey,
};
use tallyprof_symbolize::{AddressSpace, Mapping};

use crate::event::heap::{Allocated, HeapStack, Held};
use crate::modules::space::ModuleAddress;
use crate::sys::perf::page_bytes;
use crate::sys::shared::{Atomics, SharedMemory};

/// The offset of a shard, and a node in it.
type StackKey = (u64, u32);

#[derive(Default)]
pub struct HeapReader {
    /// The offset of the [`Heap`]. 0 until the process has told of it.
    pub offset: u64,
    shards: BTreeMap<u64, ShardRead>,
    mappings: AddressSpace<StackKey>,
    /// In this period.
    mapped_bytes: BTreeMap<StackKey, u64>,
    /// When the size was last asked for.
    seen_peak_bytes: u64,
}

struct ShardRead {
    /// By the numbers of the nodes, from 1.
    stacks: Vec<Arc<HeapStack>>,
    /// The allocations, bytes and temporary ones that each record has been given out for.
    taken: Vec<[u64; 3]>,
}

impl Default for ShardRead {
    fn default() -> ShardRead {
        let stacks = [HeapStack::Whole, HeapStack::Truncated, HeapStack::Pruned].map(Arc::new).into();
        ShardRead { stacks, taken: Vec::new() }
    }
}

/// The offset and the size of each block of a list, and the items that are in use there.
fn blocks<'a, T: Atomics>(
    memory: &'a SharedMemory,
    list: &List,
    count: u64,
) -> Option<Vec<(u64, u64, &'a [T])>> {
    let (mut blocks, mut left) = (Vec::new(), count);
    while left > 0 {
        let (offset, room) = (list.blocks.get(blocks.len())?.load(Relaxed), List::items_in(blocks.len()));
        let bytes = Some(room * size_of::<T>() as u64).filter(|&bytes| memory.is_block(offset, bytes))?;
        blocks.push((offset, bytes, memory.slice(offset, room.min(left))?));
        left -= room.min(left);
    }
    Some(blocks)
}

impl ShardRead {
    /// Catches up with the shard's nodes, and returns its records.
    fn records<'a>(
        &mut self,
        memory: &'a mut SharedMemory,
        offset: u64,
    ) -> Option<impl Iterator<Item = &'a Record> + use<'a>> {
        memory.follow_growth();
        // In this order, no record has a node that is not yet counted.
        let [records, nodes] = memory
            .get::<HeapShard>(offset)
            .map(|it| [&it.records, &it.nodes])?
            .map(|it| it.count.load(Acquire));
        memory.follow_growth();
        let shard = memory.get::<HeapShard>(offset)?;
        let all = blocks::<Node>(memory, &shard.nodes, nodes)?.into_iter().flat_map(|block| block.2);
        for node in all.skip(self.stacks.len() - ShardRead::default().stacks.len()) {
            let (caller, place) = (self.stack(node.caller.load(Relaxed) as u32)?, node.place.load(Relaxed));
            let at = ((place >> FILE_SHIFT) as usize).checked_sub(1);
            let at = at.map(|file| ModuleAddress { file, address: place % (1 << FILE_SHIFT) });
            self.stacks.push(Arc::new(HeapStack::Call { at, caller }));
        }
        Some(blocks(memory, &shard.records, records)?.into_iter().flat_map(|block| block.2))
    }

    fn stack(&self, node: u32) -> Option<Arc<HeapStack>> {
        self.stacks.get((node as usize).checked_sub(1)?).cloned()
    }
}

/// A chain of thousands would be dropped by as many nested calls.
impl Drop for ShardRead {
    fn drop(&mut self) {
        while self.stacks.pop().is_some() {}
    }
}

fn stack_key(key: u64) -> Option<StackKey> {
    let RecordKey::Own { shard, node, .. } = RecordKey::unpack(key) else { return None };
    Some((shard, node))
}

impl HeapReader {
    fn heap<'a>(&self, memory: &'a SharedMemory) -> Option<&'a Heap> {
        memory.get(self.offset).filter(|_| self.offset != 0)
    }

    /// What a shard's thread has allocated since the last time.
    pub fn allocated(&mut self, memory: &mut SharedMemory, shard: u64) -> Option<Vec<Allocated>> {
        let (read, most) = (self.shards.entry(shard).or_default(), memory.most_by_one_thread());
        let mut by_node = BTreeMap::<u32, Allocated>::new();
        for (index, record) in read.records(memory, shard)?.enumerate() {
            read.taken.resize(read.taken.len().max(index + 1), [0; 3]);
            let now =
                [&record.allocations, &record.allocated_bytes, &record.temporary].map(|it| it.load(Relaxed));
            let before = std::mem::replace(&mut read.taken[index], now);
            let RecordKey::Own { node, size_class, .. } = RecordKey::unpack(record.key.load(Relaxed)) else {
                continue;
            };
            if now != before {
                let (stack, count) =
                    (read.stack(node)?, now[0].checked_sub(before[0]).filter(|&it| it <= most)?);
                let sum = by_node.entry(node).or_insert(Allocated {
                    stack,
                    by_size: Vec::new(),
                    bytes: 0,
                    temporary: 0,
                });
                sum.by_size.push((size_class, count));
                sum.bytes = sum.bytes.saturating_add(now[1].wrapping_sub(before[1]));
                sum.temporary += now[2].checked_sub(before[2]).filter(|&it| it <= most)?;
            }
        }
        Some(by_node.into_values().collect())
    }

    /// Its thread has ended, and it has been read.
    pub fn offer_again(&self, memory: &SharedMemory, shard: u64) {
        if let Some((heap, head)) = self.heap(memory).zip(memory.get::<HeapShard>(shard)) {
            heap.free_shards.push(shard, &head.next_free);
        }
    }

    pub fn change_mappings(&mut self, change: &MappingChange) -> Option<()> {
        let pages = |[start, end]: &[AtomicU64; 2]| {
            Some(start.load(Relaxed)..end.load(Relaxed).checked_next_multiple_of(page_bytes() as u64)?)
        };
        let (old, new) = (pages(&change.old)?, pages(&change.new)?);
        let is_anonymous = old.start == 0 || self.mappings.find(old.start).is_some();
        let maker = stack_key(change.maker.load(Relaxed)).filter(|_| is_anonymous);
        self.mappings.unmap(old);
        self.mappings.unmap(new.clone());
        if let Some(maker) = maker {
            let sum = self.mapped_bytes.entry(maker).or_default();
            *sum = sum.saturating_add(new.end.checked_sub(new.start)?);
            self.mappings.map(Mapping { start: new.start, end: new.end, file_offset: 0, file: Some(maker) });
        }
        Some(())
    }

    /// The most that it is known to have held since the last time.
    pub fn size(&mut self, memory: &SharedMemory, new_shards: impl Iterator<Item = u64>) -> Option<u64> {
        new_shards.for_each(|shard| _ = self.shards.entry(shard).or_default());
        let live = self
            .shards
            .keys()
            .filter_map(|&shard| Some(memory.get::<HeapShard>(shard)?.live_bytes.load(Relaxed)));
        let (live, peak) = (live.fold(0, u64::wrapping_add), self.heap(memory)?.peak_bytes.load(Relaxed));
        // Threads go on while they are read, one after another.
        let live = u64::try_from(live.cast_signed()).unwrap_or(0).min(peak);
        Some(if peak > std::mem::replace(&mut self.seen_peak_bytes, peak) { peak } else { live })
    }

    /// Then the peak starts anew.
    pub fn held(&mut self, memory: &mut SharedMemory) -> Option<Vec<(Arc<HeapStack>, Held)>> {
        let state = self.heap(memory)?.state.load(SeqCst);
        let mut sums = BTreeMap::<StackKey, Held>::new();
        let mut foreign = BTreeMap::<u32, Held>::new();
        let add = |sum: &mut Held, more: Held| {
            sum.peak_bytes = sum.peak_bytes.wrapping_add(more.peak_bytes);
            sum.live_bytes = sum.live_bytes.wrapping_add(more.live_bytes);
            sum.live_blocks = sum.live_blocks.wrapping_add(more.live_blocks);
        };
        self.mapped_bytes.keys().for_each(|&(shard, _)| _ = self.shards.entry(shard).or_default());
        for (&shard, read) in &mut self.shards {
            for record in read.records(memory, shard)? {
                let [live_bytes, live_blocks] =
                    [&record.live_bytes, &record.live_blocks].map(|it| it.load(Acquire));
                let has_changed =
                    state & RESTART == 0 && record.epoch.load(Acquire) >= state - state % EPOCH_STEP;
                let peak_bytes = if has_changed { record.peak_bytes.load(Relaxed) } else { live_bytes };
                let sum = match RecordKey::unpack(record.key.load(Relaxed)) {
                    RecordKey::Own { node, .. } => sums.entry((shard, node)).or_default(),
                    RecordKey::Foreign(owner) => foreign.entry(owner).or_default(),
                };
                add(sum, Held { peak_bytes, live_bytes, live_blocks, ..Held::default() });
            }
        }
        self.restart(memory);
        for (owner, freed) in foreign {
            let owner = stack_key(memory.get::<Record>(u64::from(owner) * RECORD_BYTES)?.key.load(Relaxed))?;
            // A running process may have made that record after its shard was read.
            sums.entry(owner).and_modify(|sum| add(sum, freed));
        }
        for sum in
            sums.values_mut().flat_map(|it| [&mut it.peak_bytes, &mut it.live_bytes, &mut it.live_blocks])
        {
            *sum = u64::try_from(sum.cast_signed()).unwrap_or(0);
        }
        std::mem::take(&mut self.mapped_bytes)
            .into_iter()
            .for_each(|(key, bytes)| sums.entry(key).or_default().mapped_bytes = bytes);
        for mapping in self.mappings.all() {
            sums.entry(mapping.file?).or_default().still_mapped_bytes += mapping.end - mapping.start;
        }
        let held = sums
            .into_iter()
            .filter(|(_, it)| it.peak_bytes | it.live_blocks | it.mapped_bytes | it.still_mapped_bytes != 0);
        held.map(|((shard, node), sum)| Some((self.shards.get(&shard)?.stack(node)?, sum))).collect()
    }

    fn restart(&self, memory: &SharedMemory) {
        self.heap(memory).map(|heap| heap.state.fetch_or(RESTART, SeqCst));
    }

    pub fn reset(&mut self, memory: &SharedMemory) {
        self.restart(memory);
        self.mapped_bytes.clear();
    }

    /// The process has ended.
    pub fn free(self, memory: &SharedMemory) -> Option<()> {
        for &offset in self.shards.keys() {
            let HeapShard { nodes, records, .. } = memory.get(offset)?;
            let nodes = blocks::<Node>(memory, nodes, nodes.count.load(Relaxed))?;
            let records = blocks::<Record>(memory, records, records.count.load(Relaxed))?;
            let all = nodes.iter().map(|it| (it.0, it.1)).chain(records.iter().map(|it| (it.0, it.1)));
            all.chain([(offset, size_of::<HeapShard>() as u64)])
                .for_each(|(block, bytes)| memory.free(block, bytes));
        }
        Some(())
    }
}
