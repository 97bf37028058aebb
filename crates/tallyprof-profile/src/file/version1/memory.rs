//! Accesses to memory.

use tallyprof_stats::Summary;

use super::message::{Message, by_tags};
use crate::file::check::{self, Checked, one_of, within};
use crate::memory::{
    Accesses, ContendedLine, Contention, Heat, Memory, ObjectKind, ObjectName, ObjectSpreads, ObjectUse,
    Part, PartUse, Region, RunObjects, Sharing,
};

/// Each bucket has its distance from the one before, and a bit for each of its counts that is stored.
fn heat<const MOST: usize>(message: &Message<'_>) -> Checked<Heat<MOST>> {
    let (bits, distances, present) = (message.get(1)?, message.numbers(2)?, message.numbers(3)?);
    let (mut counts, unseen) = (message.numbers(4)?.into_iter(), message.numbers(5)?);
    let (mut unseen, mut start, mut buckets) = (unseen.as_chunks().0.iter().copied(), 0_u64, Vec::new());
    for (distance, present) in distances.into_iter().zip(present) {
        let next = distance.checked_mul(1_u64.unbounded_shl(bits)).and_then(|it| start.checked_add(it));
        start = next.ok_or("a bucket lies past the last address")?;
        let mut accesses = Accesses { unseen: unseen.next().unwrap_or_default(), ..Accesses::default() };
        for (count, _) in accesses.counts_mut().zip(0..).filter(|(_, bit)| present >> bit & 1 != 0) {
            *count = counts.next().ok_or("a bucket lacks a count")?;
        }
        buckets.push((start, accesses));
    }
    counts.next().map_or_else(|| check::heat(bits, buckets), |_| Err("a count has no bucket".to_owned()))
}

/// The rest refers to objects by their position here.
pub(super) struct ObjectNames(Vec<ObjectName>);

impl ObjectNames {
    pub fn read(message: &Message<'_>) -> Checked<(ObjectNames, Memory, ObjectSpreads)> {
        let names = ObjectNames(message.rows(1, |it| {
            let kind = one_of(it.get(1)?, ObjectKind::ALL)?;
            Ok(by_tags!(it => ObjectName { name: 2, module: 3, file: 4, line: 5 }, kind))
        })?);
        let regions = message.rows(2, |it| {
            let region = by_tags!(it => Region { name: 1, has_all_reads: 2, has_fetches: 3, has_widths: 4 });
            Ok((region, heat(&it.get(5)?)?))
        })?;
        let objects = message.rows(3, |it| {
            let (heat, (accessors, waste)) = (heat(&it.get(7)?)?, Default::default());
            let used = by_tags!(it => ObjectUse {
                bytes: 2, allocations: 3, allocated_bytes: 4, lacks_reads: 5, lacks_widths: 6, fields: 8,
                lacks_writes: 9
            }, heat, accessors, waste);
            Ok((names.at(it.get(1)?)?, used))
        })?;
        let memory = Memory { regions, objects, lines: message.rows(4, |it| names.line(it))? };
        let objects = message.rows(6, |it| {
            let figures = it.get::<Vec<Summary>>(2)?.try_into().or(Err("an object lacks figures"))?;
            Ok((names.at(it.get(1)?)?, figures))
        })?;
        Ok((names, memory, ObjectSpreads { runs: message.get(5)?, objects }))
    }

    fn at(&self, position: u64) -> Checked<ObjectName> {
        Ok(self.0[within(position, self.0.len(), "object")? as usize].clone())
    }

    pub fn one_run(&self, message: &Message<'_>) -> Checked<RunObjects> {
        let (names, figures) = (message.numbers(1)?, message.numbers(2)?);
        match figures.as_chunks() {
            (figures, []) if figures.len() == names.len() => {
                let rows = names.into_iter().zip(figures).map(|(name, &it)| Ok((self.at(name)?, it)));
                rows.collect::<Checked<_>>().map(RunObjects)
            }
            _ => Err("a run's objects do not fit their figures".to_owned()),
        }
    }

    fn line(&self, line: &Message<'_>) -> Checked<(ContendedLine, Contention)> {
        let parts = line.rows(8, |it| {
            let object = self.at(it.get(3)?)?;
            let part = by_tags!(it => Part { line_offset: 1, bytes: 2, offset: 4, field: 5 }, object);
            let written_by = Default::default();
            Ok((part, by_tags!(it => PartUse { threads: 6, writers: 7 }, written_by)))
        })?;
        let (object, sharing) = (self.at(line.get(1)?)?, one_of(line.get(3)?, Sharing::ALL)?);
        let used = by_tags!(line => Contention { threads: 4, transfers: 5, reads: 6, writes: 7 }, parts);
        Ok((ContendedLine { object, offset: line.get(2)?, sharing }, used))
    }
}
