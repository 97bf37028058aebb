//! The program's pause, resume and reset, as far as they concern the counts in its tables.
//!
//! Counts carry no time. So the thread that calls waits while every table is read, and what the tables
//! gain during a pause is read too, and thrown away.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::{RuntimeReader, is_gone};
use crate::counts::tables::TableReader;
use crate::event::{Event, Timed};
use crate::ids::ProcessNumber;
use crate::markers::Control;
use crate::runtime::message::Received;
use crate::{layout, mark_layout};

impl RuntimeReader {
    /// The runtime sees to the caller's own accesses, and to those of processes that start later.
    fn control_accesses(&mut self, control: Control, caller: ProcessNumber) {
        let others = self
            .processes
            .iter_mut()
            .filter(|(number, it)| **number != caller && !it.access_tables.is_empty());
        for (_, process) in others {
            match (control, process.is_replaced || is_gone(process.pid)) {
                (Control::Reset, true) => process.access_tables.clear(),
                (Control::Resume, _) | (Control::Pause, true) => {}
                (_, false) => {
                    self.memory.header().warnings.fetch_or(layout::WARNING_OTHERS_NOT_PAUSED, Relaxed);
                }
            }
        }
    }

    /// `None` if the message makes no sense.
    pub(super) fn control(&mut self, message: &Received, events: &mut Vec<Timed>) -> Option<Event> {
        let control = match u32::try_from(self.memory.get::<AtomicU64>(message.body)?.load(Relaxed)).ok()? {
            mark_layout::PAUSE => Control::Pause,
            mark_layout::RESUME => Control::Resume,
            mark_layout::RESET => Control::Reset,
            _ => return None,
        };
        self.control_accesses(control, message.process);
        self.read_all_calls(events);
        match control {
            Control::Pause => self.is_paused = true,
            Control::Resume => self.is_paused = false,
            Control::Reset => self.tables = TableReader::default(),
        }
        Some(Event::Control(control))
    }
}
