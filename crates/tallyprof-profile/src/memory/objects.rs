//! Data objects: their use over all runs, in one run, and as summaries over runs.

use std::collections::BTreeMap;

use tallyprof_stats::{Counter, Merge, Peak, Summary};

use super::accesses::Direction;
use super::heat::{ObjectHeat, bucket_start};
use super::names::{Accessor, ObjectName};
use crate::ids::Count;

/// What was done with an object.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ObjectUse {
    /// The size of a global, of the largest block or mapping, or of the part of a stack that was touched.
    pub bytes: Peak,
    /// How many blocks or mappings were made.
    pub allocations: u64,
    /// Their sizes, added up.
    pub allocated_bytes: u64,
    /// Whether there may have been reads that could not be seen, beyond those that `heat` tells of.
    pub lacks_reads: bool,
    /// The same for writes.
    pub lacks_writes: bool,
    /// Whether the widths of some accesses are not known.
    pub lacks_widths: bool,
    /// Its accesses, by offset from its start.
    pub heat: ObjectHeat,
    /// By offset, the name of the field there. A merge keeps the first in each bucket.
    pub fields: BTreeMap<u64, String>,
    /// The code that touched it most in each run, with estimates of its reads and writes.
    pub accessors: BTreeMap<Accessor, [Counter; 2]>,
    /// What of it was of no use.
    pub waste: Waste,
}

/// Totals over the runs that could tell.
#[derive(Clone, Copy, Debug, Default, Merge)]
#[non_exhaustive]
pub struct Waste {
    /// The sizes of the object.
    pub bytes: Counter,
    /// The offsets among those that were read, in any block.
    pub bytes_read: Counter,
    /// The blocks that were made.
    pub blocks: Counter,
    /// Those that were read or written.
    pub blocks_used: Counter,
}

impl ObjectUse {
    /// Whether all its reads were seen, and whether all its writes were.
    pub fn was_seen(&self) -> [bool; 2] {
        let all = self.heat.total();
        [!self.lacks_reads && !all.lacks(Direction::Read), !self.lacks_writes && !all.lacks(Direction::Write)]
    }
}

impl Object<'_> {
    /// The share of its bytes that were never read.
    pub fn never_read(&self) -> Option<f64> {
        let [bytes, read] = [self.used.waste.bytes, self.used.waste.bytes_read].map(|it| it.get());
        (bytes > 0 && self.reads.is_some()).then(|| bytes.saturating_sub(read) as f64 / bytes as f64)
    }

    /// The blocks of all runs that were neither read nor written.
    pub fn unused_blocks(&self) -> Option<u128> {
        let [blocks, used] = [self.used.waste.blocks, self.used.waste.blocks_used].map(|it| it.get());
        // A block that code without hooks was given counts as used, but that code may find others on its own.
        let is_sure = used >= blocks || self.reads.and(self.writes).is_some();
        (blocks > 0 && is_sure).then(|| blocks.saturating_sub(used))
    }
}

impl Merge for ObjectUse {
    fn merge(&mut self, other: &Self) {
        self.bytes.merge(&other.bytes);
        self.allocations = self.allocations.saturating_add(other.allocations);
        self.allocated_bytes = self.allocated_bytes.saturating_add(other.allocated_bytes);
        self.lacks_reads |= other.lacks_reads;
        self.lacks_writes |= other.lacks_writes;
        self.lacks_widths |= other.lacks_widths;
        self.heat.merge(&other.heat);
        Merge::merge(&mut self.accessors, &other.accessors);
        self.waste.merge(&other.waste);
        let mut fields: Vec<_> =
            std::mem::take(&mut self.fields).into_iter().chain(other.fields.clone()).collect();
        fields.sort_unstable();
        fields.dedup_by_key(|(offset, _)| bucket_start(*offset, self.heat.bits));
        self.fields = fields.into_iter().collect();
    }
}

/// The figures that have a spread: reads, writes, bytes read, bytes written and allocations.
pub(crate) const FIGURES: usize = 5;

/// The figures of each object in one run or rank.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunObjects(pub BTreeMap<ObjectName, [u64; FIGURES]>);

impl RunObjects {
    pub fn add(&mut self, name: &ObjectName, used: &ObjectUse) {
        let (all, directions) = (used.heat.total(), [Direction::Read, Direction::Write]);
        let ([reads, writes], [read, written]) =
            (directions.map(|it| all.count(it)), directions.map(|it| all.bytes(it)));
        self.add_figures(name, [reads, writes, read, written, used.allocations]);
    }

    fn add_figures(&mut self, name: &ObjectName, figures: [u64; FIGURES]) {
        if figures != [0; FIGURES] {
            let totals = self.0.entry(name.clone()).or_default();
            totals.iter_mut().zip(figures).for_each(|(total, more)| *total = total.saturating_add(more));
        }
    }

    /// The objects of a job's ranks, if all of them counted accesses.
    pub fn of_ranks(some: Option<RunObjects>, others: Option<&RunObjects>) -> Option<RunObjects> {
        let mut all = some?;
        others?.0.iter().for_each(|(name, &figures)| all.add_figures(name, figures));
        Some(all)
    }
}

/// Each object over the runs that touched it. The other runs' zeros are added when showing.
#[derive(Clone, Debug, Default, Merge)]
pub(crate) struct ObjectSpreads {
    pub runs: Count,
    pub objects: BTreeMap<ObjectName, [Summary; FIGURES]>,
}

/// An object, ready to be read. A figure that no run measured is `None`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Object<'a> {
    /// What it is.
    pub name: &'a ObjectName,
    /// Its use in all runs together.
    pub used: &'a ObjectUse,
    /// Over runs, as are the figures below.
    pub reads: Option<Summary>,
    /// Writes.
    pub writes: Option<Summary>,
    /// The widths of the reads, added up.
    pub bytes_read: Option<Summary>,
    /// The widths of the writes, added up.
    pub bytes_written: Option<Summary>,
    /// Blocks or mappings made.
    pub allocations: Option<Summary>,
}

impl ObjectSpreads {
    pub fn add_run(&mut self, run: &RunObjects) {
        self.runs.merge(&Count(1));
        for (name, &figures) in &run.0 {
            self.objects.entry(name.clone()).or_default().merge(&figures.map(Summary::of));
        }
    }

    pub fn object<'a>(&self, name: &'a ObjectName, used: &'a ObjectUse) -> Object<'a> {
        let summaries = self.objects.get(name).copied().unwrap_or_default();
        let [reads, writes, bytes_read, bytes_written, allocations] =
            summaries.map(|summary| (self.runs.0 > 0).then(|| summary.padded_to(self.runs.0)));
        let [all_reads, all_writes] = used.was_seen();
        Object {
            name,
            used,
            reads: reads.filter(|_| all_reads),
            writes: writes.filter(|_| all_writes),
            bytes_read: bytes_read.filter(|_| all_reads && !used.lacks_widths),
            bytes_written: bytes_written.filter(|_| all_writes && !used.lacks_widths),
            allocations: allocations.filter(|_| used.allocations > 0),
        }
    }
}
