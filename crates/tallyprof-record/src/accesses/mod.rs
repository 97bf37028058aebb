//! Adds up the accesses of each process, when it has ended and at the end of each period.
//!
//! Counts move about in an access table as memory changes its owner, so a period's are found only after
//! adding up: they are all so far, less what earlier periods were given.

mod contention;
mod counts;
pub mod locations;
mod reader;
mod sites;
mod wide_vectors;

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::{EarlierAccesses, Fact, RunBuilder, Statistic};

use self::contention::{ContendedLines, EarlierWatches};
use self::counts::AccessTotals;
use self::locations::Locations;
use self::reader::{AccessReader, hold, release, table_in};
use crate::access_layout::{self, CHUNK_BYTES, Site, SiteKind};
use crate::runtime::warnings::DAMAGED;
use crate::sys::shared::SharedMemory;

const NO_ACCESS: &str = "the program was linked by `tallyprof instrument`, but no access to memory was seen; \
                         unless it was idle, compile its sources that way too, after removing the old object files";
const NOT_HELD: &str = "a process or the recorder was stopped while accesses were read, so some may be counted \
                        twice; record again, or look for a stray pointer in the program";

pub struct AccessCounts {
    shared: SharedMemory,
    locations: Locations,
    /// Of the processes that have ended, since the recording began.
    ended: AccessTotals,
    /// The messages that hold the tables of running processes, to be read as this period ends.
    running: Vec<u64>,
    /// Those that could not be held, and are not waited for as long again.
    unheld: FxHashSet<u64>,
    earlier: Option<EarlierAccesses>,
    /// By message.
    earlier_watches: FxHashMap<u64, EarlierWatches>,
    lines: ContendedLines,
    was_counted: bool,
    had_any: bool,
}

impl AccessCounts {
    pub fn new(shared: SharedMemory, locations: Locations) -> AccessCounts {
        let (running, unheld, earlier, earlier_watches, lines) = Default::default();
        let ended = AccessTotals::new(&locations);
        AccessCounts {
            shared,
            locations,
            ended,
            running,
            unheld,
            earlier,
            earlier_watches,
            lines,
            was_counted: false,
            had_any: false,
        }
    }

    /// Takes the table in the message at this offset, and frees its counts if its process has ended.
    pub fn add(&mut self, message: u64, has_ended: bool, is_discarded: bool, run: &mut RunBuilder) {
        self.was_counted = true;
        self.running.retain(|&other| other != message);
        if !has_ended {
            return self.running.extend((!is_discarded).then_some(message));
        }
        let mut earlier = self.earlier_watches.remove(&message).unwrap_or_default();
        self.shared.follow_growth();
        let Some(reader) = AccessReader::open(&self.shared, message) else {
            return run.fact(Fact::Warning, DAMAGED);
        };
        if !is_discarded {
            read(&reader, &mut self.ended, &mut self.lines, &mut earlier, run);
        }
        match reader.is_damaged() {
            true => run.fact(Fact::Warning, DAMAGED),
            false => reader.chunks().for_each(|chunk| self.shared.free(chunk, CHUNK_BYTES)),
        }
    }

    fn add_running(&mut self, message: u64, counts: &mut AccessTotals, run: &mut RunBuilder) {
        let can_hold = self.shared.header().reads_live_accesses.load(Relaxed) != 0;
        self.shared.follow_growth();
        let failed_last_time = self.unheld.remove(&message);
        let is_still =
            can_hold && table_in(&self.shared, message).is_some_and(|it| hold(it, failed_last_time));
        self.unheld.extend((!is_still).then_some(message));
        self.shared.follow_growth();
        let is_sound = AccessReader::open(&self.shared, message).is_some_and(|reader| {
            read(&reader, counts, &mut self.lines, self.earlier_watches.entry(message).or_default(), run);
            !reader.is_damaged()
        });
        // Unless it is held, a process may link to a chunk that was not yet listed.
        match (can_hold, table_in(&self.shared, message).is_some_and(release) && is_still) {
            (true, true) if !is_sound => run.fact(Fact::Warning, DAMAGED),
            (true, false) => run.fact(Fact::Warning, NOT_HELD),
            _ => {}
        }
    }

    pub fn reset(&mut self) {
        self.had_any |= self.ended.has_any;
        self.ended = AccessTotals::new(&self.locations);
        (self.earlier, self.earlier_watches, self.lines) = Default::default();
    }

    pub fn end_period(&mut self, is_last: bool, run: &mut RunBuilder) {
        if !self.was_counted {
            return;
        }
        let mut counts = match is_last {
            true => std::mem::replace(&mut self.ended, AccessTotals::new(&self.locations)),
            false => self.ended.clone(),
        };
        std::mem::take(&mut self.running).into_iter().for_each(|it| self.add_running(it, &mut counts, run));
        self.had_any |= counts.has_any;
        run.memory_counted();
        run.account(Statistic::AccessesLost, self.shared.header().accesses_lost.swap(0, Relaxed));
        let modules = self.locations.in_instrumented_modules().into_iter();
        counts.sites.finish(modules.map(|it| Site::new(it, SiteKind::Module)).collect(), run);
        if !is_last || self.earlier.is_some() {
            run.keep_new_accesses(self.earlier.get_or_insert_default());
        }
        std::mem::take(&mut self.lines).finish(run);
        if let Some(allocator) = self.locations.allocator_with_own_new() {
            let text = format!(
                "{allocator} has its own operator new, whose blocks are not seen, so accesses to them may go to \
                 the wrong object; use the C library's allocator while counting accesses"
            );
            run.fact(Fact::Warning, &text);
        }
        if is_last && !self.had_any {
            run.fact(Fact::Warning, NO_ACCESS);
        }
    }
}

fn read(
    reader: &AccessReader<'_>,
    counts: &mut AccessTotals,
    lines: &mut ContendedLines,
    earlier: &mut EarlierWatches,
    run: &mut RunBuilder,
) {
    counts.add(reader);
    let watches = lines.add(reader, earlier, &mut counts.sites);
    run.account(Statistic::AccessTableBytes, reader.chunks().len() as u64 * CHUNK_BYTES);
    run.account(Statistic::WatchedLines, watches);
    run.account(Statistic::WatchThreshold, access_layout::watch_threshold(watches));
}
