//! Empties perf's rings and the runtime's inbox, and passes their events on in order.

pub mod files;
mod inbox;
mod logs;
mod messages;
mod mishaps;
pub mod perf;
mod perf_records;
mod pool;
mod tables;

use std::os::fd::BorrowedFd;
use std::sync::mpsc;
use std::time::Duration;

use nix::time::ClockId;
use tallyprof_profile::{Fact, RunBuilder, Statistic};

use self::files::ModuleFiles;
use self::inbox::Inbox;
pub use self::mishaps::DAMAGED;
use self::perf::PerfSource;
use crate::event::{Event, Timed};
use crate::marks::Findings;
use crate::patch::planner::Request;
use crate::queue::Sender;
use crate::sys::shared::SharedMemory;

pub struct Collector<'a> {
    inbox: Inbox,
    perf: Option<PerfSource>,
    files: &'a mut ModuleFiles,
    /// Events too recent to be sure that nothing earlier is still to come.
    held: Vec<Timed>,
    sender: Sender,
}

/// What the collector has to say of a run.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    account: Vec<(Statistic, u64)>,
    warnings: Vec<&'static str>,
    /// `None` if the runtime never started, so that no marker could be seen.
    marks: Option<Findings>,
}

impl Notes {
    pub fn add_to(self, run: &mut RunBuilder) {
        self.marks.iter().for_each(|marks| marks.add_to(run));
        self.account.into_iter().for_each(|(statistic, value)| run.account(statistic, value));
        self.warnings.into_iter().for_each(|text| run.fact(Fact::Warning, text));
    }
}

fn now_ns() -> u64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(u64::MAX, |now| Duration::from(now).as_nanos() as u64)
}

impl<'a> Collector<'a> {
    pub fn new(
        memory: SharedMemory,
        perf: Option<PerfSource>,
        files: &'a mut ModuleFiles,
        sender: Sender,
        planner: mpsc::Sender<Request>,
    ) -> Self {
        Collector { inbox: Inbox::new(memory, planner), perf, files, held: Vec::new(), sender }
    }

    pub fn rings(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.perf.iter().flat_map(PerfSource::descriptors)
    }

    pub fn round(&mut self) {
        // Whatever led to an event before this moment is in some buffer by now.
        let settled = now_ns();
        self.read_buffers();
        self.release(settled);
    }

    fn read_buffers(&mut self) {
        self.inbox.round(self.files, &mut self.held);
        if let Some(perf) = &mut self.perf {
            perf.drain(self.files, &mut self.held);
        }
    }

    fn release(&mut self, until_ns: u64) {
        self.held.sort_by_key(|&(time, _)| time);
        let ready = self.held.partition_point(|&(time, _)| time <= until_ns);
        self.follow_marks(ready, until_ns);
        self.sender.send(self.held.drain(..ready).map(|(_, event)| event).collect());
    }

    /// Here and not in the analyser, which may stall: the program would have to wait for it.
    fn follow_marks(&mut self, ready: usize, until_ns: u64) {
        let (timeline, now_ns) = (&mut self.inbox.logs.timeline, now_ns());
        for (time_ns, event) in &mut self.held[..ready] {
            timeline.advance(*time_ns, now_ns);
            match event {
                Event::Sample(sample) => sample.phases = timeline.phases_of(sample.task.tid),
                Event::Control(control) => timeline.control(*control, *time_ns),
                _ => {}
            }
        }
        timeline.advance(until_ns, now_ns);
    }

    /// Takes all that is left, and ends the stream of events.
    pub fn finish(mut self) -> Notes {
        self.inbox.close();
        self.read_buffers();
        let mut notes = Notes::default();
        let mut buffers = self.inbox.finish(&mut self.held, &mut notes);
        self.release(u64::MAX);
        notes.marks = notes.marks.map(|_| self.inbox.logs.timeline.finish());
        notes.account.push((Statistic::SamplesLost, self.sender.samples_dropped));
        // The analyser can finish while the rings are unmapped.
        drop(self.sender);
        if let Some(perf) = &self.perf {
            notes.account.push((Statistic::SamplesLost, perf.lost));
            buffers += perf.usage();
        }
        notes
            .account
            .extend(buffers.as_account(Statistic::SampleBufferBytes, Statistic::SampleBufferUnusedBytes));
        notes
    }
}
