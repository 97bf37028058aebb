//! The program's pause, resume and reset, as far as they concern the counts in its tables.
//!
//! Counts carry no time. So the thread that calls waits while every table is read, and what the tables
//! gain during a pause is read too, and thrown away.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{Envelope, Inbox, TableReader};
use crate::event::{Event, Timed};
use crate::mark_layout;
use crate::marks::Control;

impl Inbox {
    /// `None` if the message makes no sense.
    pub(super) fn control(&mut self, envelope: &Envelope, events: &mut Vec<Timed>) -> Option<Event> {
        let control = match u32::try_from(self.memory.get::<AtomicU64>(envelope.body)?.load(Relaxed)).ok()? {
            mark_layout::PAUSE => Control::Pause,
            mark_layout::RESUME => Control::Resume,
            mark_layout::RESET => Control::Reset,
            _ => return None,
        };
        let mut processes = std::mem::take(&mut self.processes);
        for thread in processes.values_mut().flat_map(|process| process.threads.values_mut()) {
            self.read_calls(thread, events);
        }
        self.processes = processes;
        match control {
            Control::Pause => self.is_paused = true,
            Control::Resume => self.is_paused = false,
            Control::Reset => self.tables = TableReader::default(),
        }
        Some(Event::Control(control))
    }
}
