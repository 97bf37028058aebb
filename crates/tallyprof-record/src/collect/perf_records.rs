//! Reads the records in a perf ring, as `perf_event_open(2)` lays them out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::{Buf, TryGetError};
use perf_event_open_sys::bindings::{self as perf};
use tallyprof_symbols::Registers;

use super::files::{FileIdentity, ModuleFiles};
use crate::event::{Event, Mapping, Sample, Source, SpaceId, Task, Timed, until_nul};
use crate::layout::REGISTERS;

pub const SAMPLE_FIELDS: u64 = (perf::PERF_SAMPLE_TID
    | perf::PERF_SAMPLE_TIME
    | perf::PERF_SAMPLE_ID
    | perf::PERF_SAMPLE_REGS_USER
    | perf::PERF_SAMPLE_STACK_USER) as u64;

/// ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15.
pub const REGISTER_MASK: u64 = 0x00ff_01ff;
/// For each register in DWARF's order, its place among those.
const DWARF_ORDER: [usize; REGISTERS] = [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8];

pub enum Record {
    Event(Timed),
    /// With the ID of the event that took it, or from which that was inherited.
    Sample {
        time: u64,
        source: u64,
        sample: Box<Sample>,
    },
    Lost(u64),
    Throttled,
    Other,
}

type Parsed<T> = Result<T, TryGetError>;

pub fn parse(mut record: &[u8], period_ns: u64, files: &mut ModuleFiles) -> Parsed<Record> {
    let (kind, misc, _size) =
        (record.try_get_u32_ne()?, u32::from(record.try_get_u16_ne()?), record.try_get_u16_ne()?);
    if kind == perf::PERF_RECORD_SAMPLE {
        let in_kernel = misc & perf::PERF_RECORD_MISC_CPUMODE_MASK != perf::PERF_RECORD_MISC_USER;
        return sample(record, period_ns, in_kernel);
    }
    // Every other record ends with the time and the event's ID.
    let [time, _] = words(&mut &record[record.len().saturating_sub(16)..])?;
    let event = match kind {
        perf::PERF_RECORD_MMAP2 => mapped(record, files)?,
        perf::PERF_RECORD_COMM => Event::Named {
            task: task(&mut record)?,
            name: String::from_utf8_lossy(until_nul(record)).into_owned(),
            by_exec: misc & perf::PERF_RECORD_MISC_COMM_EXEC != 0,
        },
        perf::PERF_RECORD_FORK => {
            family(record).map(|(child, parent)| Event::Forked { child, parent, time_ns: time })?
        }
        perf::PERF_RECORD_EXIT => Event::Exited(family(record)?.0),
        perf::PERF_RECORD_LOST => return words(&mut record).map(|[_id, count]| Record::Lost(count)),
        perf::PERF_RECORD_THROTTLE => return Ok(Record::Throttled),
        _ => return Ok(Record::Other),
    };
    Ok(Record::Event((time, event)))
}

fn task(record: &mut &[u8]) -> Parsed<Task> {
    Ok(Task { pid: record.try_get_u32_ne()?, tid: record.try_get_u32_ne()? })
}

fn words<const N: usize>(record: &mut &[u8]) -> Parsed<[u64; N]> {
    let mut words = [0; N];
    for word in &mut words {
        *word = record.try_get_u64_ne()?;
    }
    Ok(words)
}

fn family(mut record: &[u8]) -> Parsed<(Task, Task)> {
    let (pid, parent_pid) = (record.try_get_u32_ne()?, record.try_get_u32_ne()?);
    let (tid, parent_tid) = (record.try_get_u32_ne()?, record.try_get_u32_ne()?);
    Ok((Task { pid, tid }, Task { pid: parent_pid, tid: parent_tid }))
}

fn mapped(mut record: &[u8], files: &mut ModuleFiles) -> Parsed<Event> {
    let pid = task(&mut record)?.pid;
    let [start, bytes, file_offset, _device, inode, _generation, _protection] = words(&mut record)?;
    let path = Path::new(OsStr::from_bytes(until_nul(record)));
    let file = files.open(pid, path, FileIdentity { inode, modified_ns: None });
    Ok(Event::Mapped { pid, mapping: Mapping { start, end: start.saturating_add(bytes), file_offset, file } })
}

fn sample(mut record: &[u8], weight_ns: u64, in_kernel: bool) -> Parsed<Record> {
    let task = task(&mut record)?;
    let [time, source, abi] = words(&mut record)?;
    let registers: Option<[u64; REGISTERS]> = (abi != 0).then(|| words(&mut record)).transpose()?;
    let [reserved] = words(&mut record)?;
    let (stack, mut rest) = record.split_at((reserved as usize).min(record.len()));
    let copied = if reserved == 0 { 0 } else { rest.try_get_u64_ne()? as usize };
    let sample = Sample {
        space: SpaceId::Perf(task.pid),
        task,
        source: Source::Perf,
        time_ns: time,
        weight_ns,
        in_kernel,
        registers: registers.map(|registers| Registers::x86_64(DWARF_ORDER.map(|place| registers[place]))),
        stack: stack[..copied.min(stack.len())].to_vec(),
        thread_name: None,
        outer_stack: None,
        phases: Vec::new(),
    };
    Ok(Record::Sample { time, source, sample: Box::new(sample) })
}
