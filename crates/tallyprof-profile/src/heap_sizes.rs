//! The size of the heap over time.

use tallyprof_stats::Merge;

/// The recorder looks less often than this.
const LEAST_BITS: u32 = 25;
pub(crate) const MOST_STEPS: usize = 256;

/// The most that any one process held in each step of time since its run began. Steps get longer as needed.
#[derive(Clone, Debug, Default)]
pub struct HeapSizes {
    /// How often a step was doubled.
    pub(crate) doublings: u32,
    pub(crate) bytes: Vec<u64>,
}

impl HeapSizes {
    pub(crate) const MOST_DOUBLINGS: u32 = u64::BITS - LEAST_BITS - MOST_STEPS.ilog2();

    /// The length of a step.
    pub fn step_ns(&self) -> u64 {
        1 << (LEAST_BITS + self.doublings)
    }

    /// For each step. Empty if the heap was not followed.
    pub fn bytes(&self) -> &[u64] {
        &self.bytes
    }

    /// The same in at most so many steps, or in one.
    #[must_use]
    pub fn in_at_most(&self, steps: usize) -> HeapSizes {
        let mut coarse = self.clone();
        while coarse.bytes.len() > steps.max(1) && coarse.doublings < Self::MOST_DOUBLINGS {
            coarse.double();
        }
        coarse
    }

    fn double(&mut self) {
        self.bytes = self.bytes.chunks(2).map(|pair| pair[0].max(pair[pair.len() - 1])).collect();
        self.doublings += 1;
    }

    /// Steps in which nobody looked get the last size that was seen.
    pub(crate) fn note(&mut self, time_ns: u64, bytes: u64) {
        while time_ns / self.step_ns() >= MOST_STEPS as u64 {
            self.double();
        }
        let step = (time_ns / self.step_ns()) as usize;
        if step >= self.bytes.len() {
            self.bytes.resize(step, self.bytes.last().map_or(0, |&last| last.min(bytes)));
            self.bytes.push(0);
        }
        self.bytes[step] = self.bytes[step].max(bytes);
    }
}

impl Merge for HeapSizes {
    fn merge(&mut self, other: &Self) {
        let mut other = other.clone();
        while self.doublings != other.doublings {
            if self.doublings < other.doublings { self.double() } else { other.double() }
        }
        self.bytes.resize(self.bytes.len().max(other.bytes.len()), 0);
        self.bytes.iter_mut().zip(other.bytes).for_each(|(ours, theirs)| *ours = theirs.max(*ours));
    }
}
