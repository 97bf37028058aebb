//! Counts of accesses, by direction and width.

use tallyprof_stats::Merge;

/// What a data access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// A load.
    Read,
    /// A store.
    Write,
}

/// The widths in bytes that have a count of their own. All others share one more.
pub const WIDTHS: [u64; 5] = [1, 2, 4, 8, 16];
const OTHER: usize = WIDTHS.len();

/// The accesses to some stretch of memory. Each counts once, at its first byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accesses {
    /// By direction, then by width.
    pub(crate) data: [[u64; OTHER + 1]; 2],
    /// By direction, what the accesses of other widths moved.
    pub(crate) other_bytes: [u64; 2],
    pub(crate) fetches: u64,
    /// By direction, how often it was handed to code whose accesses are not seen.
    pub(crate) unseen: [u64; 2],
}

fn add(total: &mut u64, amount: u64) {
    *total = total.saturating_add(amount);
}

impl Accesses {
    /// Adds `count` accesses of `width` bytes each.
    #[inline]
    pub fn add(&mut self, direction: Direction, width: u64, count: u64) {
        match width {
            1 | 2 | 4 | 8 | 16 => add(&mut self.data[direction as usize][width.ilog2() as usize], count),
            _ => self.add_other(direction, count, width.saturating_mul(count)),
        }
    }

    /// Adds `count` accesses of widths that are not in [`WIDTHS`], and that moved `bytes` in all.
    #[inline]
    pub fn add_other(&mut self, direction: Direction, count: u64, bytes: u64) {
        add(&mut self.data[direction as usize][OTHER], count);
        add(&mut self.other_bytes[direction as usize], bytes);
    }

    /// Says that so many times, code whose accesses are not seen was given this memory to read, or to write.
    pub fn add_unseen(&mut self, direction: Direction, times: u64) {
        add(&mut self.unseen[direction as usize], times);
    }

    /// Whether there were more reads, or writes, than those counted.
    pub fn lacks(&self, direction: Direction) -> bool {
        self.unseen[direction as usize] > 0
    }

    /// Adds fetches of instructions.
    #[inline]
    pub fn add_fetches(&mut self, count: u64) {
        add(&mut self.fetches, count);
    }

    /// The reads, or the writes.
    pub fn count(&self, direction: Direction) -> u64 {
        self.data[direction as usize].into_iter().fold(0, u64::saturating_add)
    }

    /// The bytes read, or written.
    pub fn bytes(&self, direction: Direction) -> u64 {
        let by_width = WIDTHS.into_iter().zip(self.data[direction as usize]);
        let bytes = by_width.map(|(width, count)| count.saturating_mul(width));
        bytes.fold(self.other_bytes[direction as usize], u64::saturating_add)
    }

    /// The fetches of instructions.
    pub fn fetches(&self) -> u64 {
        self.fetches
    }

    /// Reads, writes and fetches.
    pub fn total(&self) -> u64 {
        self.count(Direction::Read).saturating_add(self.count(Direction::Write)).saturating_add(self.fetches)
    }

    /// The reads and writes of each of [`WIDTHS`], and then those of any other width.
    pub fn widths(&self) -> [u64; OTHER + 1] {
        std::array::from_fn(|width| self.data[0][width].saturating_add(self.data[1][width]))
    }

    /// Every count of accesses, in the order of the file.
    pub(crate) fn counts_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        self.data.as_flattened_mut().iter_mut().chain(&mut self.other_bytes).chain([&mut self.fetches])
    }
}

impl Merge for Accesses {
    #[inline]
    fn merge(&mut self, other: &Self) {
        let add_all = |ours: &mut [u64], theirs: &[u64]| {
            ours.iter_mut().zip(theirs).for_each(|(it, more)| add(it, *more))
        };
        add_all(self.data.as_flattened_mut(), other.data.as_flattened());
        add_all(&mut self.other_bytes, &other.other_bytes);
        add_all(&mut self.unseen, &other.unseen);
        self.add_fetches(other.fetches);
    }
}
