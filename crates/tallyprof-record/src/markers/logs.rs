//! Copies marks out of the threads' logs, while they are being written.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;

use super::{Sequencer, ThreadKey};
use crate::mark_layout::{HAS_DEFERRED, WARNING_MARK_INTERRUPTED};
use crate::runtime::message::Received;
use crate::sys::shared::SharedMemory;

struct Log {
    message: Received,
    words_read: usize,
}

impl Log {
    /// `None` if it makes no sense.
    fn read(&mut self, memory: &SharedMemory, sequencer: &mut Sequencer) -> Option<()> {
        let (filled, words) =
            memory.slice::<AtomicU64>(self.message.body, self.message.body_bytes / 8)?.split_first()?;
        let new = words.get(self.words_read..(filled.load(Acquire) & !HAS_DEFERRED) as usize)?;
        self.words_read += new.len();
        if !new.is_empty() {
            sequencer.add(key(&self.message), new.iter().map(|word| word.load(Relaxed)));
        }
        Some(())
    }

    /// For a log that gets no more marks.
    fn note_deferred(&self, memory: &SharedMemory) {
        if memory.get::<AtomicU64>(self.message.body).is_some_and(|it| it.load(Acquire) & HAS_DEFERRED != 0) {
            memory.header().warnings.fetch_or(WARNING_MARK_INTERRUPTED, Relaxed);
        }
    }

    fn close(mut self, memory: &SharedMemory, sequencer: &mut Sequencer) -> Option<()> {
        let outcome = self.read(memory, sequencer);
        let Received { offset, block_bytes, .. } = self.message;
        outcome.map(|()| memory.free(offset, block_bytes))
    }
}

fn key(message: &Received) -> ThreadKey {
    (message.process, message.task.tid)
}

#[derive(Default)]
pub struct Logs {
    present: FxHashMap<ThreadKey, Log>,
    pub sequencer: Sequencer,
    pub is_damaged: bool,
}

impl Logs {
    pub fn since(start_ns: u64) -> Logs {
        Logs { sequencer: Sequencer::since(start_ns), ..Logs::default() }
    }

    /// Takes a thread's new log. Its last one is full.
    pub fn begin(&mut self, memory: &SharedMemory, message: Received) {
        if let Some(full) = self.present.insert(key(&message), Log { message, words_read: 0 }) {
            self.is_damaged |= full.close(memory, &mut self.sequencer).is_none();
        }
    }

    pub fn end_thread(&mut self, memory: &SharedMemory, thread: &Received, known_ns: u64) {
        if let Some(last) = self.present.remove(&key(thread)) {
            last.note_deferred(memory);
            self.is_damaged |= last.close(memory, &mut self.sequencer).is_none();
            self.sequencer.end_thread(key(thread), known_ns);
        }
    }

    /// The recording is over.
    pub fn end(&self, memory: &SharedMemory) {
        self.present.values().for_each(|log| log.note_deferred(memory));
    }

    pub fn read(&mut self, memory: &SharedMemory) {
        for log in self.present.values_mut() {
            self.is_damaged |= log.read(memory, &mut self.sequencer).is_none();
        }
    }
}
