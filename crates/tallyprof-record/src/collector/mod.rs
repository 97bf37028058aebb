//! Empties perf's rings and the runtime's messages, and passes their events on in order.

mod runtime_reader;

use std::os::fd::BorrowedFd;
use std::time::Duration;

use tallyprof_launch::{Poller, clock_ns};
use tallyprof_profile::Statistic;

pub use self::runtime_reader::RuntimeReader;
use crate::event::{Event, Timed};
use crate::markers::{MarkerResults, Sequencer};
use crate::modules::files::ModuleFiles;
use crate::period::Notes;
use crate::queue::{Sender, queue};
use crate::runtime::block_usage::MemoryUse;
use crate::samples::outer_stack;
use crate::samples::perf::PerfSource;
use crate::waits::Watcher;

const ROUND: Duration = Duration::from_millis(20);
const HURRIED_ROUND: Duration = Duration::from_millis(1);

pub struct Collector<'a> {
    /// `None` for a process that has no runtime, since it was running already.
    runtime: Option<RuntimeReader>,
    pub perf: Option<PerfSource>,
    watcher: Option<Watcher>,
    files: &'a mut ModuleFiles,
    /// Events too recent to be sure that nothing earlier is still to come.
    held: Vec<Timed>,
    sender: Sender,
}

impl Poller for Collector<'_> {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.perf.iter().flat_map(PerfSource::descriptors).collect()
    }

    fn interval(&self) -> Duration {
        if self.sender.feedback.is_in_a_hurry() { HURRIED_ROUND } else { ROUND }
    }

    fn poll(&mut self) {
        // Whatever led to an event before this moment is in some buffer by now.
        let settled = clock_ns();
        self.read_buffers();
        self.runtime.iter_mut().for_each(|runtime| runtime.read_blocks_early(settled, &mut self.held));
        self.release(settled);
    }
}

impl<'a> Collector<'a> {
    pub fn new(
        runtime: Option<RuntimeReader>,
        perf: Option<PerfSource>,
        watcher: Option<Watcher>,
        files: &'a mut ModuleFiles,
        sender: Sender,
    ) -> Self {
        Collector { runtime, perf, watcher, files, held: Vec::new(), sender }
    }

    /// Until the program is let go, it waits for the recorder.
    pub fn begin_watching(&self) {
        self.watcher.iter().for_each(Watcher::begin);
    }

    /// Passes an event on at once, ahead of any that are held.
    pub fn send(&mut self, event: Event) {
        self.sender.send(vec![(clock_ns(), event)]);
    }

    fn read_buffers(&mut self) {
        let known = self.held.len();
        if let Some(runtime) = &mut self.runtime {
            runtime.round(self.files, &mut self.held);
        }
        if let Some(perf) = &mut self.perf {
            perf.drain(self.files, &mut self.held);
        }
        if let Some(watcher) = &self.watcher {
            watcher.tell_of(&self.held[known..]);
            watcher.drain(self.files, &mut self.held);
        }
        if let Some(runtime) = self.runtime.as_ref().filter(|_| self.sender.has_room_to_spare()) {
            let new = &mut self.held[known..];
            // A process may be deep in its stack at once, and gone before perf has a few samples of it.
            let is_first = |it: &Event| matches!(it, Event::ThreadBegan { task, .. } if task.tid == task.pid);
            let has_begun = new.iter().any(|(_, event)| is_first(event));
            if outer_stack::attach(new, |tid| runtime.stack_of(tid)) || has_begun {
                self.sender.feedback.hurry();
            }
        }
    }

    fn release(&mut self, until_ns: u64) {
        self.held.sort_by_key(|&(time, _)| time);
        let ready = self.held.partition_point(|&(time, _)| time <= until_ns);
        self.follow_marks(ready, until_ns);
        let mut ready = Vec::from_iter(self.held.drain(..ready));
        self.name_phases_of_counts(&mut ready, until_ns);
        self.sender.send(ready);
    }

    /// Here and not in the analyser, which may stall: the program would have to wait for it.
    fn follow_marks(&mut self, ready: usize, until_ns: u64) {
        let Some(runtime) = &mut self.runtime else { return };
        let (sequencer, now_ns) = (&mut runtime.logs.sequencer, clock_ns());
        for (time_ns, event) in &mut self.held[..ready] {
            sequencer.advance(*time_ns, now_ns);
            match event {
                Event::Sample(sample) => sample.phases = sequencer.phases_of(sample.task.tid),
                Event::Observed(observation) => observation
                    .sample_mut()
                    .into_iter()
                    .for_each(|it| it.phases = sequencer.phases_of(it.task.tid)),
                Event::Control(control) => sequencer.control(*control, *time_ns),
                _ => {}
            }
        }
        sequencer.advance(until_ns, now_ns);
    }

    /// Counts may be read before the mark that tells what their key stands for. They then wait for the next round.
    fn name_phases_of_counts(&mut self, ready: &mut Vec<Timed>, until_ns: u64) {
        let Some(runtime) = &self.runtime else { return };
        let is_early = |(_, event): &mut Timed| {
            let Event::CountersRead { values, .. } = event else { return false };
            values.phases = runtime.logs.sequencer.phases_of_key(values.phase_key);
            let is_unknown = values.phase_key != 0 && values.phases.is_empty() && until_ns != u64::MAX;
            is_unknown && !std::mem::replace(&mut values.has_waited, true)
        };
        self.held.extend(ready.extract_if(.., is_early));
    }

    /// Passes on all that has happened so far, and goes on.
    pub fn end_period(&mut self) -> Notes {
        self.catch_up();
        self.take_notes(Notes::default(), Sequencer::take_results)
    }

    /// Ends the stream of events while the program runs on. Its questions are still answered, in
    /// rounds that lead nowhere, until this is dropped.
    pub fn leave(&mut self) -> Notes {
        self.runtime.iter_mut().for_each(RuntimeReader::stop_tracing);
        self.watcher.iter_mut().for_each(Watcher::stop);
        self.catch_up();
        let notes = self.take_notes(Notes::default(), |sequencer| std::mem::take(sequencer).cut_short());
        (self.sender, self.perf, self.watcher) = (queue().0, None, None);
        notes
    }

    fn catch_up(&mut self) {
        // Counts mean nothing before their threads and modules are known.
        self.read_buffers();
        self.runtime.iter_mut().for_each(|runtime| runtime.read_counts(false, &mut self.held));
        self.poll();
    }

    /// Takes all that is left, and ends the stream of events.
    pub fn finish(mut self) -> Notes {
        self.runtime.iter_mut().for_each(RuntimeReader::close);
        self.watcher.iter_mut().for_each(Watcher::stop);
        self.read_buffers();
        let mut notes = Notes::default();
        if let Some(runtime) = &mut self.runtime {
            runtime.note_survivors(&mut notes);
            runtime.read_counts(true, &mut self.held);
        }
        self.release(u64::MAX);
        let notes = self.take_notes(notes, |sequencer| std::mem::take(sequencer).finish());
        // The analyser can finish while the rings are unmapped.
        drop(self.sender);
        notes
    }

    fn take_notes(&mut self, mut notes: Notes, results: fn(&mut Sequencer) -> MarkerResults) -> Notes {
        let mut buffers = MemoryUse::default();
        if let Some(runtime) = &mut self.runtime {
            let marks = results(&mut runtime.logs.sequencer);
            buffers += runtime.take_notes(marks, &mut notes);
        }
        notes.account.push((Statistic::SamplesLost, std::mem::take(&mut self.sender.samples_dropped)));
        notes.account.extend(self.watcher.as_ref().map(|it| (Statistic::WatcherNs, it.take_cpu_ns())));
        if let Some(perf) = &mut self.perf {
            notes.account.push((Statistic::SamplesLost, std::mem::take(&mut perf.lost)));
            notes.warnings.extend(perf.take_warnings());
            buffers += perf.usage();
        }
        let buffers = buffers.as_account(Statistic::SampleBufferBytes, Statistic::SampleBufferUnusedBytes);
        notes.account.extend(buffers);
        notes
    }
}
