//! Copies the runtime's messages out of shared memory. `None` means that one is damaged.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_symbols::Registers;

use super::files::{FileIdentity, ModuleFiles};
use crate::event::{Mapping, ProcessNumber, Sample, SpaceId, Task, until_nul};
use crate::layout::{self, Message, Segment, ThreadName};
use crate::sys::shared::SharedMemory;

/// A message's header, checked to lie with its body inside one block.
#[derive(Clone, Copy)]
pub struct Envelope {
    pub offset: u64,
    pub block_bytes: u64,
    pub body: u64,
    pub body_bytes: u64,
    pub next: u64,
    pub kind: u64,
    pub process: ProcessNumber,
    pub task: Task,
    pub time_ns: u64,
}

impl Envelope {
    pub fn at(memory: &SharedMemory, offset: u64) -> Option<Envelope> {
        let message = memory.get::<Message>(offset)?;
        let size_class =
            Some(message.size_class.load(Relaxed) as usize).filter(|&it| it < layout::SIZE_CLASSES)?;
        let envelope = Envelope {
            offset,
            block_bytes: layout::block_bytes(size_class),
            body: offset + size_of::<Message>() as u64,
            body_bytes: message.body_bytes.load(Relaxed),
            next: message.next.load(Relaxed),
            kind: message.kind.load(Relaxed),
            process: message.process.load(Relaxed),
            task: Task { pid: message.pid.load(Relaxed) as u32, tid: message.tid.load(Relaxed) as u32 },
            time_ns: message.time_ns.load(Relaxed),
        };
        let is_block = offset >= layout::HEADER_BYTES && offset.is_multiple_of(layout::SMALLEST_BLOCK);
        let fits = envelope.body_bytes <= envelope.block_bytes - size_of::<Message>() as u64;
        (is_block && fits).then_some(envelope)
    }
}

pub fn name(name: &ThreadName) -> String {
    let bytes = name.each_ref().map(|word| word.load(Relaxed).to_ne_bytes());
    String::from_utf8_lossy(until_nul(bytes.as_flattened())).into_owned()
}

pub fn mappings(memory: &SharedMemory, envelope: &Envelope, files: &mut ModuleFiles) -> Option<Vec<Mapping>> {
    let (mut offset, end) = (envelope.body, envelope.body + envelope.body_bytes);
    let mut mappings = Vec::new();
    while offset < end {
        let segment = memory.get::<Segment>(offset)?;
        offset += size_of::<Segment>() as u64;
        let path_bytes = segment.path_bytes.load(Relaxed);
        let path = memory
            .copy(offset, (1..=end.checked_sub(offset)?).contains(&path_bytes).then_some(path_bytes)?)?;
        offset += path_bytes.next_multiple_of(8);
        let (inode, modified_ns) = (segment.inode.load(Relaxed), Some(segment.modified_ns.load(Relaxed)));
        mappings.push(Mapping {
            start: segment.start.load(Relaxed),
            end: segment.end.load(Relaxed),
            file_offset: segment.file_offset.load(Relaxed),
            file: files.open(
                envelope.task.pid,
                Path::new(OsStr::from_bytes(&path)),
                FileIdentity { inode, modified_ns },
            ),
        });
    }
    Some(mappings)
}

pub fn sample(memory: &SharedMemory, envelope: &Envelope) -> Option<Sample> {
    let sample = memory.get::<layout::Sample>(envelope.body)?;
    let fixed_bytes = size_of::<layout::Sample>() as u64;
    let stack_bytes =
        envelope.body_bytes.checked_sub(fixed_bytes).filter(|&it| it <= layout::STACK_COPY_BYTES)?;
    Some(Sample {
        space: SpaceId::Runtime(envelope.process),
        task: envelope.task,
        weight_ns: sample.weight_ns.load(Relaxed),
        in_kernel: sample.in_kernel.load(Relaxed) != 0,
        registers: Some(Registers::x86_64(
            sample.registers.each_ref().map(|register| register.load(Relaxed)),
        )),
        stack: memory.copy(envelope.body + fixed_bytes, stack_bytes)?,
        thread_name: Some(name(&sample.name)),
    })
}
