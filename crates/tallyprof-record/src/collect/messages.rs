//! Copies the runtime's messages out of shared memory. `None` means that one is damaged.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_launch::files::FileIdentity;
use tallyprof_symbols::Registers;

use super::files::{ModuleFile, ModuleFiles};
use super::outer_stack::OuterStack;
use crate::event::{Loaded, Mapping, ProcessNumber, Sample, Source, SpaceId, Task, until_nul};
use crate::layout::{self, Message, Query, Segment, ThreadName};
use crate::mark_layout::LARGEST_LOG_BYTES;
use crate::namespaces::Caller;
use crate::patch::planner::{Request, Subject};
use crate::sys::shared::SharedMemory;

const LONGEST_PATH: u64 = 16 << 10;
/// Room for some 100,000 modules. No other message is larger than a log of marks.
const LARGEST_LIST_BYTES: u64 = 16 << 20;

/// A message's header, checked to be as it was posted, and to lie with its body inside one block.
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
    /// Breaks the seal, so that no link can lead to the message again.
    pub fn open(memory: &SharedMemory, offset: u64) -> Option<Envelope> {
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
        let largest = if envelope.kind == layout::MESSAGE_MODULES {
            LARGEST_LIST_BYTES
        } else {
            LARGEST_LOG_BYTES as u64
        };
        let fits = envelope.block_bytes <= largest
            && envelope.body_bytes <= envelope.block_bytes - size_of::<Message>() as u64
            && memory.is_block(offset, envelope.block_bytes);
        let sealed: &[AtomicU64] =
            fits.then(|| memory.slice(envelope.body, message.sealed_words().min(envelope.body_bytes / 8)))??;
        let seal = message.digest(offset, sealed).wrapping_add(envelope.next);
        message.seal.compare_exchange(seal, !seal, Relaxed, Relaxed).is_ok().then_some(envelope)
    }
}

pub fn name(name: &ThreadName) -> String {
    let bytes = name.each_ref().map(|word| word.load(Relaxed).to_ne_bytes());
    String::from_utf8_lossy(until_nul(bytes.as_flattened())).into_owned()
}

/// Reads a segment and its path, and moves `offset` past them.
fn segment<'a>(
    memory: &'a SharedMemory,
    envelope: &Envelope,
    offset: &mut u64,
    files: &mut ModuleFiles,
) -> Option<(&'a Segment, PathBuf, Option<Arc<ModuleFile>>)> {
    let segment = memory.get::<Segment>(*offset)?;
    *offset += size_of::<Segment>() as u64;
    let room = (envelope.body + envelope.body_bytes).checked_sub(*offset)?;
    let path_bytes = Some(segment.path_bytes.load(Relaxed))
        .filter(|bytes| (1..=room.min(LONGEST_PATH)).contains(bytes))?;
    let path = PathBuf::from(OsString::from_vec(memory.copy(*offset, path_bytes)?));
    *offset += path_bytes.next_multiple_of(8);
    let (inode, modified_ns) = (segment.inode.load(Relaxed), Some(segment.modified_ns.load(Relaxed)));
    let file = files.open(envelope.task.pid, &path, FileIdentity { inode, modified_ns });
    Some((segment, path, file))
}

pub fn code(memory: &SharedMemory, envelope: &Envelope, files: &mut ModuleFiles) -> Option<Vec<Loaded>> {
    let (mut offset, mut code) = (envelope.body, Vec::new());
    while offset < envelope.body + envelope.body_bytes {
        let (segment, _, file) = segment(memory, envelope, &mut offset, files)?;
        let Segment { start, end, file_offset, bias, trampolines, .. } = segment;
        let [start, end, file_offset, bias, trampolines] =
            [start, end, file_offset, bias, trampolines].map(|field| field.load(Relaxed));
        let trampolines = (trampolines != 0).then_some(trampolines);
        let stage = segment.stage.load(Relaxed);
        code.push(Loaded {
            mapping: Mapping { start, end, file_offset, file },
            bias,
            trampolines,
            is_unfinished: stage == layout::JUST_MAPPED,
            is_unloaded: stage == layout::UNLOADED,
        });
    }
    Some(code)
}

pub fn plan_request(memory: &SharedMemory, envelope: &Envelope, files: &mut ModuleFiles) -> Option<Request> {
    let mut offset = envelope.body + size_of::<Query>() as u64;
    let Query { question, argument, .. } = memory.get(envelope.body)?;
    let [question, argument] = [question, argument].map(|word| word.load(Relaxed));
    let subject = if matches!(question, layout::QUESTION_TASK | layout::QUESTION_FILES) {
        let [own_tid, process_word] = memory.slice::<AtomicU64>(offset, 2)? else { return None };
        let [own_tid, process_word] = [own_tid, process_word].map(|word| word.load(Relaxed));
        Subject::Thread(Caller { own_tid, process: envelope.process, process_word })
    } else {
        let (segment, loaded_as, file) = segment(memory, envelope, &mut offset, files)?;
        let is_program = segment.is_program.load(Relaxed) != 0;
        file.map_or(Subject::Nothing, |file| Subject::Module { file, loaded_as, is_program })
    };
    Some(Request { offset: envelope.body, question, argument, subject })
}

pub fn sample(memory: &SharedMemory, envelope: &Envelope, is_traced: bool, stack_top: u64) -> Option<Sample> {
    let sample = memory.get::<layout::Sample>(envelope.body)?;
    let fixed_bytes = size_of::<layout::Sample>() as u64;
    let stack_bytes =
        envelope.body_bytes.checked_sub(fixed_bytes).filter(|&it| it <= layout::STACK_COPY_BYTES)?;
    let top_bytes = sample.top_bytes.load(Relaxed);
    let (stack_bytes, stack) = (stack_bytes.checked_sub(top_bytes)?, envelope.body + fixed_bytes);
    let top = OuterStack {
        start: stack_top.wrapping_sub(top_bytes),
        bytes: memory.copy(stack + stack_bytes, top_bytes)?,
    };
    Some(Sample {
        space: SpaceId::Runtime(envelope.process),
        task: envelope.task,
        source: Source::Timer { age_ns: sample.age_ns.load(Relaxed), is_traced },
        time_ns: envelope.time_ns,
        weight_ns: sample.weight_ns.load(Relaxed),
        in_kernel: sample.in_kernel.load(Relaxed) != 0,
        registers: Some(Registers::x86_64(
            sample.registers.each_ref().map(|register| register.load(Relaxed)),
        )),
        stack: memory.copy(stack, stack_bytes)?,
        thread_name: Some(name(&sample.name)),
        outer_stack: (top_bytes > 0).then(|| Arc::new(top)),
        phases: Vec::new(),
    })
}
