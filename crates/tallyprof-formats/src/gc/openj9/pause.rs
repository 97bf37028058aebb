//! The pauses and compactions that both generations of the log describe.

use super::tags::Tag;
use crate::error::Fault;
use crate::gc::log_stats::{LogFlaw, LogStats};
use crate::gc::whole_number;

const MOST_COLLECTIONS_NAMED: usize = 4;
pub const MOVED: [(&str, &str); 2] = [("movecount", "moved_objects"), ("movebytes", "moved_bytes")];

/// What a pause has held so far.
#[derive(Default)]
pub struct Pause {
    pub collections: Vec<String>,
    pub trigger: Option<String>,
}

impl Pause {
    pub fn add_collection(&mut self, kind: Option<String>) {
        let has_room = self.collections.len() < MOST_COLLECTIONS_NAMED;
        self.collections.extend(kind.filter(|kind| has_room && !self.collections.contains(kind)));
    }

    /// `ns` is `None` after a clock error.
    pub fn end(self, ns: Option<u64>, log: &mut LogStats) {
        let Some(ns) = ns else { return log.flaw(LogFlaw::ClockErrorInPause) };
        let kind =
            if self.collections.is_empty() { "no collection".to_owned() } else { self.collections.join("+") };
        log.pause(&kind, self.trigger.as_deref().map(|text| ("trigger", text)), ns);
    }
}

#[derive(Default)]
pub struct Compaction {
    pub moved: [Option<u64>; 2],
    pub reason: Option<String>,
}

impl Compaction {
    pub fn read(tag: &Tag<'_>) -> Result<Compaction, Fault> {
        let [objects, bytes] = MOVED.map(|(attribute, _)| tag.number(attribute, whole_number));
        Ok(Compaction { moved: [objects?, bytes?], reason: tag.text("reason") })
    }

    pub fn add_to(self, log: &mut LogStats, ns: Option<u64>) {
        MOVED.iter().zip(self.moved).for_each(|((_, counter), amount)| log.count(counter, amount));
        self.reason.into_iter().for_each(|reason| log.tag(&format!("compact/reason={reason}"), ns));
    }
}
