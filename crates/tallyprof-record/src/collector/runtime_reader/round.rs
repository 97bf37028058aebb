//! One round: takes the messages that have been posted, and notices what has ended.

use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

use rustc_hash::FxHashSet;
use tallyprof_launch::clock_ns;

use super::{LiveProcess, RuntimeReader, is_gone};
use crate::event::{Event, Timed};
use crate::ids::ProcessNumber;
use crate::layout::{self, Message};
use crate::modules::files::ModuleFiles;
use crate::modules::loaded;
use crate::runtime::message::Received;
use crate::samples::timer;
use crate::sys::shared;
use crate::{mark_layout, queries};

impl RuntimeReader {
    pub fn round(&mut self, files: &mut ModuleFiles, events: &mut Vec<Timed>) {
        self.is_damaged |= !self.header.holds_for(self.memory.header());
        self.rounds = self.rounds.wrapping_add(1);
        self.memory.header().rounds_begun.store(self.rounds, SeqCst);
        self.memory.header().unread_threads.store(0, Relaxed);
        // Deaths are noted first, so that everything the dead had posted is read in this round.
        let (ended, gone) = (self.ended_threads(), self.gone_processes());
        let noted_ns = clock_ns();
        for message in self.take_messages() {
            self.latest_ns = message.time_ns.min(clock_ns()).max(self.latest_ns);
            self.is_damaged |= self.read(message, files, events).is_none();
        }
        self.logs.read(&self.memory);
        self.tracer.iter().for_each(|tracer| tracer.take_samples(events));
        self.note_losses(events);
        self.latest_ns = self.latest_ns.max(noted_ns);
        for (process, record) in ended {
            self.end_thread(process, record, events);
        }
        for process in gone {
            if let Some(&LiveProcess { pid, .. }) =
                self.processes.get(&process).filter(|it| it.threads.is_empty())
            {
                self.offer_access_tables(process, true, events);
                events.push((self.latest_ns, Event::ProcessGone { process, pid }));
                self.processes.remove(&process);
            }
        }
        self.memory.header().rounds_done.store(self.rounds, Release);
        shared::wake_all(&self.memory.header().rounds_done);
    }

    /// A process without known threads may still have others, that have not called a hook yet.
    fn gone_processes(&self) -> Vec<ProcessNumber> {
        let is_over = |process: &LiveProcess| {
            process.threads.is_empty() && (process.is_replaced || is_gone(process.pid))
        };
        self.processes.iter().filter(|(_, process)| is_over(process)).map(|(&number, _)| number).collect()
    }

    /// Oldest first.
    fn take_messages(&mut self) -> Vec<Received> {
        let mut offset = self.memory.header().messages.swap(layout::NO_MESSAGE, SeqCst);
        self.memory.follow_growth();
        let (mut messages, mut seen) = (Vec::new(), FxHashSet::default());
        while offset != layout::NO_MESSAGE {
            let Some(message) = Received::open(&self.memory, offset).filter(|_| seen.insert(offset)) else {
                self.is_damaged = true;
                break;
            };
            offset = message.next;
            messages.push(message);
        }
        messages.reverse();
        messages
    }

    /// `None` if the message makes no sense.
    fn read(&mut self, message: Received, files: &mut ModuleFiles, events: &mut Vec<Timed>) -> Option<()> {
        let Received { offset, process, task, block_bytes, .. } = message;
        let used = size_of::<Message>() as u64 + message.body_bytes;
        self.was_used = true;
        self.memory.header().unread_bytes.fetch_sub(block_bytes, Relaxed);
        let event = match message.kind {
            layout::MESSAGE_THREAD => {
                self.thread_blocks.note(offset, block_bytes, used);
                return self.begin_thread(message, events);
            }
            layout::MESSAGE_MODULES => {
                let code = loaded::read_list(&self.memory, &message, files)?;
                self.note_code(&message, code.iter().any(|loaded| loaded.is_unloaded), events);
                Event::Modules { process, pid: task.pid, code }
            }
            layout::MESSAGE_ACCESS_TABLE => {
                self.process(process, task.pid).access_tables.push(offset);
                return Some(());
            }
            layout::MESSAGE_QUERY => {
                return self.queries.send(queries::read(&self.memory, &message, files)?).ok();
            }
            layout::MESSAGE_SAMPLE => {
                let traced = self.tracer.as_ref().zip(self.records.get(&task.tid));
                let is_traced = traced.is_some_and(|(tracer, &(record, _))| tracer.note_tick(record));
                let [top, _] = self.stack_of(task.tid).unwrap_or_default();
                Event::Sample(Box::new(timer::read_sample(&self.memory, &message, is_traced, top)?))
            }
            layout::MESSAGE_PAUSE => Event::Paused { pid: task.pid, paused: true },
            layout::MESSAGE_RESUME => Event::Paused { pid: task.pid, paused: false },
            mark_layout::MESSAGE_MARKS => {
                self.logs.begin(&self.memory, message);
                self.message_blocks.note(offset, block_bytes, used);
                return Some(());
            }
            mark_layout::MESSAGE_CONTROL => self.control(&message, events)?,
            _ => return None,
        };
        events.push((self.latest_ns, event));
        self.message_blocks.note(offset, block_bytes, used);
        self.memory.free(offset, block_bytes);
        Some(())
    }

    /// If code was unloaded, reads the calls so far, while its addresses still have their meaning.
    fn note_code(&mut self, message: &Received, lost_code: bool, events: &mut Vec<Timed>) {
        let process = self.process(message.process, message.task.pid);
        if lost_code {
            let mut threads = std::mem::take(&mut process.threads);
            threads.values_mut().for_each(|thread| drop(self.read_calls(thread, events)));
            self.process(message.process, message.task.pid).threads = threads;
        }
    }
}
