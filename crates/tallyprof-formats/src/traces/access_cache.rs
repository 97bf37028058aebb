//! Adds up repeated accesses in two small caches, so that few reach the slower tables behind.

use tallyprof_profile::Direction;

const SLOTS: usize = 1 << 14;

/// What one instruction did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Executions {
    pub fetches: u64,
    /// Reads, then writes.
    pub data: [u64; 2],
}

impl Executions {
    pub fn add(&mut self, other: Executions) {
        self.fetches += other.fetches;
        self.data = [self.data[0] + other.data[0], self.data[1] + other.data[1]];
    }
}

/// Takes counts in any order, and the same address any number of times.
pub(crate) trait AccessSink {
    fn instruction(&mut self, address: u64, executions: Executions);
    fn data(&mut self, address: u64, direction: Direction, width: u32, count: u64);
}

#[derive(Clone, Copy, Default)]
struct CodeSlot {
    address: u64,
    executions: Executions,
}

#[derive(Clone, Copy, Default)]
struct DataSlot {
    address: u64,
    /// The width, then one bit for the direction.
    kind: u64,
    count: u64,
}

impl CodeSlot {
    #[inline(never)]
    fn evict(&mut self, next: u64, sink: &mut impl AccessSink) {
        if self.executions.fetches > 0 {
            sink.instruction(self.address, self.executions);
        }
        *self = CodeSlot { address: next, executions: Executions::default() };
    }
}

impl DataSlot {
    #[inline(never)]
    fn evict(&mut self, next: u64, kind: u64, sink: &mut impl AccessSink) {
        if self.count > 0 {
            let direction = if self.kind & 1 == 0 { Direction::Read } else { Direction::Write };
            sink.data(self.address, direction, (self.kind >> 1) as u32, self.count);
        }
        *self = DataSlot { address: next, kind, count: 0 };
    }
}

/// Neighbouring words get neighbouring slots, and so do neighbouring bytes at the same place in a word.
#[inline]
fn slot_of(address: u64, salt: u64) -> usize {
    ((address >> 2) ^ (address << 12 & 0x3000) ^ ((address >> 16) ^ salt).wrapping_mul(0x9e5)) as usize
        % SLOTS
}

pub(crate) struct AccessCache<S> {
    /// The last slot is for data accesses before the first fetch.
    code: Box<[CodeSlot; SLOTS + 1]>,
    data: Box<[DataSlot; SLOTS]>,
    last_fetched: usize,
    sink: S,
}

fn empty_slots<T: Copy + Default, const N: usize>() -> Box<[T; N]> {
    vec![T::default(); N].try_into().unwrap_or_else(|_| unreachable!("it has that length"))
}

impl<S: AccessSink> AccessCache<S> {
    pub fn new(sink: S) -> Self {
        AccessCache { code: empty_slots(), data: empty_slots(), last_fetched: SLOTS, sink }
    }

    #[inline(always)]
    pub fn fetch(&mut self, address: u64) {
        self.last_fetched = slot_of(address, 0);
        let slot = &mut self.code[self.last_fetched];
        if slot.address != address {
            slot.evict(address, &mut self.sink);
        }
        slot.executions.fetches += 1;
    }

    /// An access that the last instruction fetched has made.
    #[inline(always)]
    pub fn access(&mut self, address: u64, direction: Direction, width: u32) {
        self.code[self.last_fetched].executions.data[direction as usize] += 1;
        let kind = u64::from(width) << 1 | direction as u64;
        let slot = &mut self.data[slot_of(address, kind << 4)];
        if slot.address != address || slot.kind != kind {
            slot.evict(address, kind, &mut self.sink);
        }
        slot.count += 1;
    }

    /// The sink, and the accesses that came before any fetch.
    pub fn finish(mut self) -> (S, Executions) {
        self.code[..SLOTS].iter_mut().for_each(|slot| slot.evict(0, &mut self.sink));
        self.data.iter_mut().for_each(|slot| slot.evict(0, 0, &mut self.sink));
        (self.sink, self.code[SLOTS].executions)
    }
}
