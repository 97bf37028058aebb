//! What the runtime could not count, and what it warns of.

use std::sync::atomic::Ordering::Relaxed;

use tallyprof_profile::Statistic;

use super::RuntimeReader;
use crate::event::{Event, Timed};
use crate::layout;
use crate::markers::MarkerResults;
use crate::period::Notes;
use crate::runtime::block_usage::MemoryUse;
use crate::runtime::header;
use crate::runtime::warnings::{DAMAGED, LASTING, OF_MARKERS, PROGRAM_MISSED};

const LOSE_BLOCKS: u64 = layout::WARNING_BARE_THREAD
    | layout::WARNING_NO_MEMORY
    | layout::WARNING_PATCHES_UNDONE
    | layout::WARNING_GS_TAKEN_WITHIN;
const LOSE_CALLS: u64 = LOSE_BLOCKS | layout::WARNING_FS_TAKEN;
const LOSE_HEAP: u64 = layout::WARNING_HEAP_LOST
    | layout::WARNING_NO_MEMORY
    | layout::WARNING_BARE_THREAD
    | layout::WARNING_FS_TAKEN;

impl RuntimeReader {
    /// Tells the analyser which counts it cannot trust.
    pub(super) fn note_losses(&self, events: &mut Vec<Timed>) {
        let header = self.memory.header();
        let has_lost_calls =
            header.overflows.load(Relaxed) != 0 || header.warnings.load(Relaxed) & LOSE_CALLS != 0;
        events.extend(has_lost_calls.then_some((self.latest_ns, Event::CallsLost)));
        let has_lost_blocks = header.warnings.load(Relaxed) & LOSE_BLOCKS != 0;
        events.extend(has_lost_blocks.then_some((self.latest_ns, Event::BlocksLost)));
        let has_lost_heap = header.warnings.load(Relaxed) & LOSE_HEAP != 0;
        events.extend(has_lost_heap.then_some((self.latest_ns, Event::HeapLost)));
        let has_missed = header.programs_missed.load(Relaxed) != 0;
        events.extend(has_missed.then_some((self.latest_ns, Event::ProgramMissed)));
    }

    /// Adds all since the last time. Returns the memory that messages took.
    pub fn take_notes(&mut self, marks: MarkerResults, notes: &mut Notes) -> MemoryUse {
        let header = self.memory.header();
        // Those of markers pass. The others spoil all that follows too.
        let passing = OF_MARKERS.iter().fold(0, |bits, (bit, _)| bits | bit);
        let bits = header.warnings.fetch_and(!passing, Relaxed);
        let happened = LASTING.iter().chain(OF_MARKERS).filter(|(bit, _)| bits & bit != 0);
        notes.warnings.extend(happened.map(|&(_, text)| text));
        notes.warnings.extend((header.programs_missed.load(Relaxed) != 0).then_some(PROGRAM_MISSED));
        notes.warnings.extend(self.tracer.as_ref().and_then(|it| it.warning()));
        let losses = [
            (Statistic::ProgramsMissed, &header.programs_missed),
            (Statistic::Reentries, &header.reentries),
            (Statistic::Overflows, &header.overflows),
            (Statistic::SamplesLost, &header.samples_lost),
        ]
        .map(|(statistic, count)| (statistic, count.swap(0, Relaxed)));
        self.is_damaged |= self.logs.is_damaged
            || header::has_stray_writes(&self.memory)
            || losses.iter().any(|&(_, count)| count > self.memory.most_by_all_threads());
        notes.warnings.extend(self.is_damaged.then_some(DAMAGED));
        if self.was_used {
            notes.marks = Some(marks);
            notes.account.push((Statistic::RuntimeVersion, layout::VERSION));
            notes.account.extend(losses);
            notes.account.extend(std::mem::take(&mut self.tables).as_account());
            let (all, unused) = (Statistic::ThreadTableBytes, Statistic::ThreadTableUnusedBytes);
            notes.account.extend(self.thread_blocks.usage().as_account(all, unused));
        }
        self.message_blocks.usage()
    }
}
