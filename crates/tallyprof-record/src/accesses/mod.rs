//! Adds up the accesses of each process, when it has ended and at the end of each period.
//!
//! A period's are found only after adding up: they are all so far, less what earlier periods were given.

mod accessors;
mod contention;
mod counts;
mod finish;
mod keys;
pub mod locations;
mod names;
mod read_bytes;
mod reader;
mod sites;
mod unprobed;
mod wide_vectors;
mod zones;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tallyprof_profile::{EarlierAccesses, Fact, RunBuilder, Statistic};

use self::contention::{ContendedLines, EarlierWatches};
use self::counts::TableCounts;
use self::finish::Counters;
use self::locations::Locations;
use self::reader::AccessReader;
use self::sites::Sites;
use self::unprobed::BlockRuns;
use crate::access_layout::{CHUNK_BYTES, PLANE_BLOCK_BYTES};
use crate::runtime::warnings::DAMAGED;
use crate::sharing_layout;
use crate::sys::shared::SharedMemory;

const NO_ACCESS: &str = "the program was linked by `tallyprof instrument`, but no access to memory was seen; \
                         unless it was idle, compile its sources that way too, after removing the old object files";

pub struct AccessCounts {
    shared: SharedMemory,
    locations: Locations,
    /// Of the processes that have ended, since the recording began.
    ended: Sites,
    /// `None` unless rewritten code counts accesses.
    blocks: Option<BlockRuns>,
    /// The messages that hold the tables of running processes, to be read as this period ends.
    running: Vec<u64>,
    earlier: Option<EarlierAccesses>,
    /// By message.
    earlier_watches: FxHashMap<u64, EarlierWatches>,
    lines: ContendedLines,
    was_counted: bool,
    had_any: bool,
}

impl AccessCounts {
    pub fn new(shared: SharedMemory, locations: Locations) -> AccessCounts {
        let (running, earlier, earlier_watches, lines, was_counted, had_any) = Default::default();
        let (ended, blocks) = (
            Sites::new(locations.clone()),
            (shared.header().has_probes.load(Relaxed) != 0).then(BlockRuns::default),
        );
        AccessCounts {
            shared,
            locations,
            ended,
            blocks,
            running,
            earlier,
            earlier_watches,
            lines,
            was_counted,
            had_any,
        }
    }

    pub fn add_block(&mut self, file: usize, block: &Range<u64>, runs: u64) {
        self.blocks.iter_mut().for_each(|blocks| blocks.add(file, block, runs));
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
        if reader.is_damaged() {
            return run.fact(Fact::Warning, DAMAGED);
        }
        reader.plane_blocks.iter().for_each(|&block| {
            self.shared.free_sparse(&self.shared.header().free_planes, block, PLANE_BLOCK_BYTES)
        });
        reader.chunks().into_iter().for_each(|chunk| self.shared.free(chunk, CHUNK_BYTES));
    }

    /// What is not reached now waits for a later period.
    fn add_running(&mut self, message: u64, sites: &mut Sites, run: &mut RunBuilder) {
        self.shared.follow_growth();
        if let Some(reader) = AccessReader::open(&self.shared, message) {
            read(&reader, sites, &mut self.lines, self.earlier_watches.entry(message).or_default(), run);
        }
    }

    pub fn reset(&mut self) {
        self.had_any |= self.ended.has_any;
        self.ended = Sites::new(self.locations.clone());
        self.blocks.iter_mut().for_each(|blocks| *blocks = BlockRuns::default());
        (self.earlier, self.earlier_watches, self.lines) = Default::default();
    }

    /// `gap` names some code that ran without probes.
    pub fn end_period(&mut self, is_last: bool, gap: Option<String>, run: &mut RunBuilder) {
        if !self.was_counted {
            return;
        }
        let mut sites = if is_last { std::mem::take(&mut self.ended) } else { self.ended.clone() };
        std::mem::take(&mut self.running).into_iter().for_each(|it| self.add_running(it, &mut sites, run));
        self.had_any |= sites.has_any || self.blocks.is_some();
        run.memory_counted();
        let lost = self.shared.header().accesses_lost.swap(0, Relaxed);
        run.account(Statistic::AccessesLost, lost);
        if let Some(gap) = &gap {
            let text = format!(
                "{gap} without counting its accesses, and may have touched any data, so the figures of objects are lower bounds"
            );
            run.fact(Fact::Warning, &format!("{text}; --emulate counts all code"));
        }
        sites.finish(
            self.blocks.as_ref().map_or(Counters::Hooks, |blocks| Counters::Probes {
                blocks,
                has_gaps: gap.is_some() || lost > 0,
            }),
            run,
        );
        if !is_last || self.earlier.is_some() {
            run.keep_new_accesses(self.earlier.get_or_insert_default());
        }
        std::mem::take(&mut self.lines).finish(run);
        if let Some(allocator) = self.locations.allocator_with_own_new().filter(|_| self.blocks.is_none()) {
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
    sites: &mut Sites,
    lines: &mut ContendedLines,
    earlier: &mut EarlierWatches,
    run: &mut RunBuilder,
) {
    TableCounts::add(reader, sites);
    let watches = lines.add(reader, earlier, sites);
    run.account(Statistic::AccessTableBytes, reader.bytes());
    run.account(Statistic::WatchedLines, watches);
    run.account(Statistic::WatchThreshold, sharing_layout::watch_threshold(watches));
}
