//! Accesses to memory, ready to be read.

use super::whole::Figures;
use crate::memory::{ContendedLine, Contention, Object, Region, RegionHeat};

impl Figures {
    /// The number of runs that counted accesses to memory.
    pub fn memory_runs(&self) -> u64 {
        self.profile.object_spreads.runs.0
    }

    /// The accesses by address, as totals over all runs.
    pub fn regions(&self) -> impl Iterator<Item = (&Region, &RegionHeat)> {
        self.profile.memory.regions.iter()
    }

    /// The objects that were allocated or touched, and those whose reads cannot be seen.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        let spreads = &self.profile.object_spreads;
        self.profile.memory.objects.iter().map(|(name, used)| spreads.object(name, used))
    }

    /// The contended cache lines, with totals over all runs.
    pub fn contended_lines(&self) -> impl Iterator<Item = (&ContendedLine, &Contention)> {
        self.profile.memory.lines.iter()
    }
}
