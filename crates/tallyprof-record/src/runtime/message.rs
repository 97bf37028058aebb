//! Checks the runtime's messages in shared memory.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::ids::{ProcessNumber, TaskId};
use crate::layout::{self, Message, ThreadName};
use crate::mark_layout::LARGEST_LOG_BYTES;
use crate::sys::shared::SharedMemory;

/// Room for some 100,000 modules. No other message is larger than a log of marks.
const LARGEST_LIST_BYTES: u64 = 16 << 20;

/// A message's header, checked to be as it was posted, and to lie with its body inside one block.
#[derive(Clone, Copy)]
pub struct Received {
    pub offset: u64,
    pub block_bytes: u64,
    pub body: u64,
    pub body_bytes: u64,
    pub next: u64,
    pub kind: u64,
    pub process: ProcessNumber,
    pub task: TaskId,
    pub time_ns: u64,
}

impl Received {
    /// Breaks the seal, so that no link can lead to the message again.
    pub fn open(memory: &SharedMemory, offset: u64) -> Option<Received> {
        let posted = memory.get::<Message>(offset)?;
        let size_class =
            Some(posted.size_class.load(Relaxed) as usize).filter(|&it| it < layout::SIZE_CLASSES)?;
        let message = Received {
            offset,
            block_bytes: layout::block_bytes(size_class),
            body: offset + size_of::<Message>() as u64,
            body_bytes: posted.body_bytes.load(Relaxed),
            next: posted.next.load(Relaxed),
            kind: posted.kind.load(Relaxed),
            process: posted.process.load(Relaxed),
            task: TaskId { pid: posted.pid.load(Relaxed) as u32, tid: posted.tid.load(Relaxed) as u32 },
            time_ns: posted.time_ns.load(Relaxed),
        };
        let is_list = message.kind == layout::MESSAGE_MODULES;
        let largest = if is_list { LARGEST_LIST_BYTES } else { LARGEST_LOG_BYTES as u64 };
        let fits = message.block_bytes <= largest
            && message.body_bytes <= message.block_bytes - size_of::<Message>() as u64
            && memory.is_block(offset, message.block_bytes);
        let sealed: &[AtomicU64] =
            fits.then(|| memory.slice(message.body, posted.sealed_words().min(message.body_bytes / 8)))??;
        let seal = posted.digest(offset, sealed).wrapping_add(message.next);
        posted.seal.compare_exchange(seal, !seal, Relaxed, Relaxed).is_ok().then_some(message)
    }
}

pub fn thread_name(name: &ThreadName) -> String {
    let bytes = name.each_ref().map(|word| word.load(Relaxed).to_ne_bytes());
    String::from_utf8_lossy(until_nul(bytes.as_flattened())).into_owned()
}

/// The part of a fixed-size field before its first NUL.
pub fn until_nul(field: &[u8]) -> &[u8] {
    field.split(|&byte| byte == 0).next().unwrap_or_default()
}
