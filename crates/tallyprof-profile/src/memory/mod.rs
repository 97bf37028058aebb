//! Which data was touched: by address, by object, and by several threads at once.

mod accesses;
mod earlier;
mod heat;
mod names;
mod objects;
mod sharing;

use std::collections::BTreeMap;

use tallyprof_stats::Merge;

pub use self::accesses::{Accesses, Direction, WIDTHS};
pub use self::earlier::EarlierAccesses;
pub use self::heat::{Heat, ObjectHeat, RegionHeat};
pub use self::names::{ObjectKind, ObjectName, Region};
pub use self::objects::{Object, ObjectUse};
pub(crate) use self::objects::{ObjectSpreads, RunObjects};
pub use self::sharing::{ContendedLine, Contention, Part, PartUse, Sharing};
use crate::{Figures, RunBuilder};

/// The totals over all runs. What each run did to an object is in its `Totals`.
#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct Memory {
    pub regions: BTreeMap<Region, RegionHeat>,
    pub objects: BTreeMap<ObjectName, ObjectUse>,
    pub lines: BTreeMap<ContendedLine, Contention>,
}

impl RunBuilder {
    /// Says that accesses were counted, so that an object without any had none.
    pub fn memory_counted(&mut self) {
        self.totals.objects.get_or_insert_default();
    }

    /// Adds accesses to a region.
    pub fn region(&mut self, region: Region, heat: &RegionHeat) {
        self.memory_counted();
        self.profile.memory.regions.entry(region).or_default().merge(heat);
    }

    /// Adds the use of an object.
    pub fn object(&mut self, name: ObjectName, used: &ObjectUse) {
        self.totals.objects.get_or_insert_default().add(&name, used);
        self.profile.memory.objects.entry(name).or_default().merge(used);
    }

    /// Adds a cache line that threads took from each other.
    pub fn contention(&mut self, line: ContendedLine, contention: &Contention) {
        self.memory_counted();
        self.profile.memory.lines.entry(line).or_default().merge(contention);
    }
}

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
