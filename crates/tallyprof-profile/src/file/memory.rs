//! Between accesses to memory and their messages.

use std::collections::BTreeSet;

use prost::Message;
use tallyprof_stats::{Peak, Summary};

use super::numbers::{Checked, all, counter, encode, encode_summary, summary};
use super::wire::memory::{Heat, Line, Memory, Name, Object, Part, Region, Run, Spread};
use crate::ids::Count;
use crate::memory::{self as model, Accesses, ObjectKind, ObjectName, ObjectSpreads, RunObjects, Sharing};
use crate::profile::Profile;

fn encode_heat<const MOST: usize>(heat: &model::Heat<MOST>) -> Heat {
    let (mut message, mut previous) = (Heat { bits: heat.bits, ..Heat::default() }, 0);
    for (start, mut accesses) in heat.grouped(0) {
        message.distances.push((start - std::mem::replace(&mut previous, start)) >> heat.bits);
        message.unseen.extend(accesses.unseen);
        let present = accesses.counts_mut().zip(0..).filter(|(count, _)| **count > 0);
        message.present.push(present.fold(0, |bits, (count, bit)| {
            message.counts.push(*count);
            bits | 1 << bit
        }));
    }
    if heat.total().unseen == [0; 2] {
        message.unseen.clear();
    }
    message
}

fn decode_heat<const MOST: usize>(message: Heat) -> Checked<model::Heat<MOST>> {
    let Heat { bits, distances, present, counts, unseen } = message;
    let stated: usize = present.iter().map(|bits| bits.count_ones() as usize).sum();
    if bits >= u64::BITS
        || distances.len() > MOST
        || (distances.len(), stated) != (present.len(), counts.len())
        || ![0, 2 * distances.len()].contains(&unseen.len())
    {
        return Err("its buckets do not fit their counts".to_owned());
    }
    let (mut heat, mut counts, mut start) =
        (model::Heat { bits, ..Default::default() }, counts.into_iter(), 0u64);
    let mut unseen = unseen.as_chunks().0.iter().copied();
    for (distance, present) in distances.into_iter().zip(present) {
        let next = distance.checked_mul(1 << bits).and_then(|bytes| start.checked_add(bytes));
        start = next.ok_or("a bucket lies past the last address")?;
        let mut accesses = Accesses { unseen: unseen.next().unwrap_or_default(), ..Accesses::default() };
        let wanted = accesses.counts_mut().zip(0..).filter(|(_, bit)| present >> bit & 1 != 0);
        let filled = wanted.zip(&mut counts).map(|((count, _), value)| *count = value).count();
        if filled != present.count_ones() as usize || heat.buckets.insert(start, accesses).is_some() {
            return Err("a bucket repeats, or has a count of no known kind".to_owned());
        }
    }
    Ok(heat)
}

fn peak(value: Option<u64>) -> Peak {
    value.map(Peak::new).unwrap_or_default()
}

/// The names of all objects, sorted.
#[derive(Default)]
pub(super) struct ObjectNames(Vec<ObjectName>);

impl ObjectNames {
    pub fn of(profile: &Profile) -> ObjectNames {
        let memory = &profile.memory;
        let parts = memory.lines.values().flat_map(|contention| contention.parts.keys());
        let in_lines = memory.lines.keys().map(|line| &line.object).chain(parts.map(|part| &part.object));
        let totals = profile.kept_runs.iter().chain(profile.open_jobs.values().map(|job| &job.totals));
        let in_runs = totals.flat_map(|totals| &totals.objects).flat_map(|run| run.0.keys());
        let all =
            memory.objects.keys().chain(profile.object_spreads.objects.keys()).chain(in_lines).chain(in_runs);
        ObjectNames(all.collect::<BTreeSet<_>>().into_iter().cloned().collect())
    }

    fn index(&self, name: &ObjectName) -> u32 {
        self.0.partition_point(|earlier| earlier < name) as u32
    }

    fn name(&self, index: u32) -> Checked<ObjectName> {
        self.0.get(index as usize).cloned().ok_or_else(|| format!("there is no object {index}"))
    }

    pub fn encode_run(&self, run: &RunObjects) -> Run {
        let names = run.0.keys().map(|name| self.index(name)).collect();
        Run { names, figures: run.0.values().flatten().copied().collect() }
    }

    pub fn decode_run(&self, run: Run) -> Checked<RunObjects> {
        match run.figures.as_chunks() {
            (figures, []) if figures.len() == run.names.len() => {
                all(run.names.iter().zip(figures), |(&name, &it)| Ok((self.name(name)?, it))).map(RunObjects)
            }
            _ => Err("a run's objects do not fit their figures".to_owned()),
        }
    }

    /// `None` if no run counted accesses.
    pub fn encode(&self, profile: &Profile) -> Option<Memory> {
        let Profile { memory, object_spreads, .. } = profile;
        let names = self.0.iter().cloned();
        let regions = memory.regions.iter().map(|(region, heat)| {
            let model::Region { name, has_all_reads, has_fetches, has_widths } = region.clone();
            Region { name, has_all_reads, has_fetches, has_widths, heat: encode_heat(heat) }
        });
        let spreads = object_spreads.objects.iter().map(|(name, figures)| Spread {
            name: self.index(name),
            figures: figures.iter().map(encode_summary).collect(),
        });
        let message = Memory {
            names: names
                .map(|ObjectName { kind, name, module, file, line }| Name {
                    kind: kind as u32,
                    name,
                    module,
                    file,
                    line,
                })
                .collect(),
            regions: regions.collect(),
            objects: memory.objects.iter().map(|(name, used)| self.encode_object(name, used)).collect(),
            lines: memory.lines.iter().map(|(line, contention)| self.encode_line(line, contention)).collect(),
            runs: object_spreads.runs.0,
            spreads: spreads.collect(),
        };
        (message.encoded_len() > 0).then_some(message)
    }

    pub fn decode(message: Memory) -> Checked<(ObjectNames, model::Memory, ObjectSpreads)> {
        let names = ObjectNames(all(message.names, |Name { kind, name, module, file, line }| {
            let kind = *ObjectKind::ALL.get(kind as usize).ok_or("an object's kind is unknown")?;
            Ok(ObjectName { kind, name, module, file, line })
        })?);
        let memory = model::Memory {
            regions: all(
                message.regions,
                |Region { name, has_all_reads, has_fetches, has_widths, heat }| {
                    Ok((model::Region { name, has_all_reads, has_fetches, has_widths }, decode_heat(heat)?))
                },
            )?,
            objects: all(message.objects, |object| names.decode_object(object))?,
            lines: all(message.lines, |line| names.decode_line(line))?,
        };
        let objects = all(message.spreads, |spread| {
            let figures: Vec<Summary> = all(&spread.figures, summary)?;
            if figures.iter().any(|summary| summary.count() > message.runs) {
                return Err(format!("object {} was seen more often than it was measured", spread.name));
            }
            Ok((names.name(spread.name)?, figures.try_into().or(Err("an object lacks figures"))?))
        })?;
        Ok((names, memory, ObjectSpreads { runs: Count(message.runs), objects }))
    }

    fn encode_object(&self, name: &ObjectName, used: &model::ObjectUse) -> Object {
        Object {
            name: self.index(name),
            bytes: used.bytes.get(),
            allocations: used.allocations,
            allocated_bytes: used.allocated_bytes,
            lacks_reads: used.lacks_reads,
            lacks_writes: used.lacks_writes,
            lacks_widths: used.lacks_widths,
            heat: encode_heat(&used.heat),
            fields: used.fields.clone(),
        }
    }

    fn decode_object(&self, object: Object) -> Checked<(ObjectName, model::ObjectUse)> {
        let Object {
            name,
            bytes,
            allocations,
            allocated_bytes,
            lacks_reads,
            lacks_writes,
            lacks_widths,
            heat,
            fields,
        } = object;
        let (bytes, heat) = (peak(bytes), decode_heat(heat)?);
        let used = model::ObjectUse {
            bytes,
            allocations,
            allocated_bytes,
            lacks_reads,
            lacks_writes,
            lacks_widths,
            heat,
            fields,
        };
        Ok((self.name(name)?, used))
    }

    fn encode_line(&self, line: &model::ContendedLine, contention: &model::Contention) -> Line {
        let parts = contention.parts.iter().map(|(part, used)| Part {
            line_offset: part.line_offset.into(),
            bytes: part.bytes.into(),
            name: self.index(&part.object),
            offset: part.offset,
            field: part.field.clone(),
            threads: used.threads.get(),
            writers: used.writers.get(),
        });
        Line {
            name: self.index(&line.object),
            offset: line.offset,
            is_true_sharing: line.sharing == Sharing::True,
            threads: contention.threads.get(),
            transfers: encode(contention.transfers.get()),
            reads: encode(contention.reads.get()),
            writes: encode(contention.writes.get()),
            parts: parts.collect(),
        }
    }

    fn decode_line(&self, line: Line) -> Checked<(model::ContendedLine, model::Contention)> {
        let small = |value: u32| u8::try_from(value).or(Err("a part is larger than a cache line"));
        let parts = all(line.parts, |Part { line_offset, bytes, name, offset, field, threads, writers }| {
            let (line_offset, bytes, object) = (small(line_offset)?, small(bytes)?, self.name(name)?);
            let used = model::PartUse { threads: peak(threads), writers: peak(writers) };
            Ok((model::Part { line_offset, bytes, object, offset, field }, used))
        })?;
        let sharing = if line.is_true_sharing { Sharing::True } else { Sharing::False };
        let contention = model::Contention {
            threads: peak(line.threads),
            transfers: counter(&line.transfers)?,
            reads: counter(&line.reads)?,
            writes: counter(&line.writes)?,
            parts,
        };
        Ok((model::ContendedLine { object: self.name(line.name)?, offset: line.offset, sharing }, contention))
    }
}
