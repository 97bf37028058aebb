//! What the runtime has to say of itself at the end of a run.

use std::sync::atomic::Ordering::Relaxed;

use tallyprof_profile::Statistic;

use super::RuntimeReader;
use crate::event::{Event, Timed};
use crate::layout;
use crate::markers::MarkerResults;
use crate::period::Notes;
use crate::runtime::block_usage::MemoryUse;
use crate::runtime::header;
use crate::runtime::warnings::{DAMAGED, LASTING, NOT_TRACED, OF_MARKERS, PROGRAM_MISSED, STILL_RUNNING};

const LOSE_CALLS: u64 =
    layout::WARNING_BARE_THREAD | layout::WARNING_NO_MEMORY | layout::WARNING_PATCHES_UNDONE;

impl RuntimeReader {
    /// Tells processes that outlive the recording to stop, and not to wait for us.
    pub fn close(&mut self) {
        self.stop_tracing();
        self.is_damaged |= !self.header.holds_for(self.memory.header());
        self.header.expect_recorder_gone();
        self.alive_flag.clear();
    }

    /// Tells the analyser which counts it cannot trust.
    pub(super) fn note_losses(&self, events: &mut Vec<Timed>) {
        let header = self.memory.header();
        let has_lost_calls =
            header.overflows.load(Relaxed) != 0 || header.warnings.load(Relaxed) & LOSE_CALLS != 0;
        events.extend(has_lost_calls.then_some((self.latest_ns, Event::CallsLost)));
        events.extend(
            (header.programs_missed.load(Relaxed) != 0).then_some((self.latest_ns, Event::ProgramMissed)),
        );
    }

    pub fn note_survivors(&self, notes: &mut Notes) {
        if self.threads().any(|thread| !self.has_ended(thread) && !super::is_gone(thread.message.task.pid)) {
            notes.warnings.push(STILL_RUNNING);
        }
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
        notes.warnings.extend(self.tracer.as_ref().is_some_and(|it| it.was_denied()).then_some(NOT_TRACED));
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
            let threads = self.thread_blocks.usage();
            notes
                .account
                .extend(threads.as_account(Statistic::ThreadTableBytes, Statistic::ThreadTableUnusedBytes));
        }
        self.message_blocks.usage()
    }
}
