//! Accesses over all runs.

use std::collections::BTreeMap;

use tallyprof_stats::Merge;

use super::heat::RegionHeat;
use super::names::{ObjectName, Region};
use super::objects::ObjectUse;
use super::sharing::{ContendedLine, Contention};

/// The totals over all runs. What each run did to an object is in its `Totals`.
#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct Memory {
    pub regions: BTreeMap<Region, RegionHeat>,
    pub objects: BTreeMap<ObjectName, ObjectUse>,
    pub lines: BTreeMap<ContendedLine, Contention>,
}
