//! Turns the records in a perf ring into events.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use linux_perf_event_reader::constants::{PERF_CONTEXT_MAX, PERF_RECORD_MISC_MMAP_BUILD_ID};
use linux_perf_event_reader::{
    BranchSampleFormat, CpuMode, Endianness, EventRecord, Mmap2FileId, Mmap2Record, RawEventRecord,
    ReadFormat, RecordIdParseInfo, RecordParseInfo, RecordType, SampleFormat, SampleRecord,
};
use tallyprof_launch::files::FileIdentity;
use tallyprof_symbols::{Cpu, Registers};

use crate::event::{Event, Sample, Source, SpaceId, Timed};
use crate::ids::TaskId;
use crate::modules::files::ModuleFiles;
use crate::modules::loaded::Mapping;

pub const SAMPLE_FIELDS: SampleFormat = SampleFormat::TID
    .union(SampleFormat::TIME)
    .union(SampleFormat::ID)
    .union(SampleFormat::CALLCHAIN)
    .union(SampleFormat::REGS_USER)
    .union(SampleFormat::STACK_USER);

pub const REGISTER_MASK: u64 = Cpu::NATIVE.perf_mask();

/// A sample starts with the task, the time and the event's ID, a word each. Every other record ends with them.
const PARSE_INFO: RecordParseInfo = RecordParseInfo {
    endian: Endianness::NATIVE,
    sample_format: SAMPLE_FIELDS,
    branch_sample_format: BranchSampleFormat::empty(),
    read_format: ReadFormat::empty(),
    sample_regs_user: REGISTER_MASK,
    user_regs_count: REGISTER_MASK.count_ones() as u8,
    sample_regs_intr: 0,
    intr_regs_count: 0,
    common_data_offset_from_end: Some(24),
    nonsample_record_time_offset_from_end: Some(16),
    sample_record_time_offset_from_start: Some(8),
    id_parse_info: RecordIdParseInfo {
        nonsample_record_id_offset_from_end: Some(8),
        sample_record_id_offset_from_start: Some(16),
    },
};

pub enum PerfRecord {
    Event(Timed),
    /// With the ID of the event that took it, or from which that was inherited.
    Sample(u64, Box<Sample>),
    Lost(u64),
    Throttled,
    Other,
}

/// `None` if the record is damaged.
pub fn parse(record: &[u8], period_ns: u64, files: &mut ModuleFiles) -> Option<PerfRecord> {
    let (&[a, b, c, d, low, high, _, _], body) = record.split_first_chunk()?;
    let (kind, mut misc) = (RecordType(u32::from_ne_bytes([a, b, c, d])), u16::from_ne_bytes([low, high]));
    // We ask for inodes, whatever this says, and the parser panics at one that it takes for a build ID.
    if kind == RecordType::MMAP2 {
        misc &= !PERF_RECORD_MISC_MMAP_BUILD_ID;
    }
    let raw = RawEventRecord::new(kind, misc, body.into(), PARSE_INFO);
    let time = raw.timestamp()?;
    let event = match raw.parse().ok()? {
        EventRecord::Sample(it) => {
            return Some(PerfRecord::Sample(it.id?, Box::new(sample(&it, period_ns)?)));
        }
        EventRecord::Mmap2(it) => mapped(&it, files)?,
        EventRecord::Comm(it) => Event::Named {
            task: task(it.pid, it.tid),
            name: String::from_utf8_lossy(&it.name.as_slice()).into_owned(),
            by_exec: it.is_execve,
        },
        EventRecord::Fork(it) => {
            Event::Forked { child: task(it.pid, it.tid), parent: task(it.ppid, it.ptid), time_ns: time }
        }
        EventRecord::Exit(it) => Event::Exited(task(it.pid, it.tid)),
        EventRecord::Lost(it) => return Some(PerfRecord::Lost(it.count)),
        EventRecord::Throttle(_) => return Some(PerfRecord::Throttled),
        _ => return Some(PerfRecord::Other),
    };
    Some(PerfRecord::Event((time, event)))
}

fn task(pid: i32, tid: i32) -> TaskId {
    TaskId { pid: pid.cast_unsigned(), tid: tid.cast_unsigned() }
}

fn mapped(record: &Mmap2Record<'_>, files: &mut ModuleFiles) -> Option<Event> {
    let Mmap2FileId::InodeAndVersion(id) = &record.file_id else { return None };
    let (pid, path) = (record.pid.cast_unsigned(), record.path.as_slice());
    let identity = FileIdentity { inode: id.inode, modified_ns: None };
    let file = files.open(pid, Path::new(OsStr::from_bytes(&path)), identity);
    let (start, end) = (record.address, record.address.saturating_add(record.length));
    Some(Event::Mapped { pid, mapping: Mapping { start, end, file_offset: record.page_offset, file } })
}

fn sample(record: &SampleRecord<'_>, weight_ns: u64) -> Option<Sample> {
    let (task, (reserved, copied)) = (task(record.pid?, record.tid?), record.user_stack?);
    let chain =
        record.callchain.iter().flat_map(|chain| (0..chain.len()).filter_map(|index| chain.get(index)));
    // A return address is past its call.
    let calls = chain
        .filter(|&address| address < PERF_CONTEXT_MAX)
        .enumerate()
        .map(|(depth, it)| it.wrapping_sub((depth > 0).into()));
    Some(Sample {
        kernel_stack: calls.collect(),
        space: SpaceId::Perf(task.pid),
        task,
        source: Source::Perf,
        time_ns: record.timestamp?,
        weight_ns,
        in_kernel: record.cpu_mode != CpuMode::User,
        registers: record
            .user_regs
            .as_ref()
            .and_then(|it| Registers::from_perf(Cpu::NATIVE, |number| it.get(number))),
        stack: reserved.as_slice()[..reserved.len().min(copied as usize)].to_vec(),
        thread_name: None,
        outer_stack: None,
        phases: Vec::new(),
    })
}
