//! What the analyser does with the watcher's events.

use std::sync::Arc;

use super::Analyser;
use crate::event::SpaceId;
use crate::event::observation::Observation;
use crate::ids::{Pid, TaskId};
use crate::modules::loaded::Mapping;
use crate::modules::space::Space;

impl Analyser {
    pub(super) fn observed(&mut self, mut observation: Observation) {
        let (task, has_perf) = (observation.task, self.target.samplers.has_perf);
        // Perf tells of a thread first, so one that is unknown has ended. Only the command starts before perf does.
        if has_perf && !self.threads.is_live(task.tid) && task.tid != self.target.pid {
            return;
        }
        let is_join =
            observation.awaited().is_some_and(|tid| tid != task.tid && self.threads.is_in(tid, task.pid));
        observation.names.take().into_iter().for_each(|names| self.threads.note_names(task, names, has_perf));
        let (nowhere, thread) = (Space::default(), self.threads.get(task));
        let space =
            observation.sample().and_then(|sample| self.spaces.get(&sample.space)).unwrap_or(&nowhere);
        let state = (&mut thread.waits, &mut thread.callers);
        self.waits.observe((&observation, is_join), state, &mut self.unwinder, (space, &mut self.code));
        self.charge_waits(task);
    }

    pub(super) fn vanished(&mut self, task: TaskId, ended_ns: u64) {
        if self.threads.is_live(task.tid) {
            self.threads.get(task).waits.cut(ended_ns, true);
            self.charge_waits(task);
            self.threads.unwatch(task, ended_ns, &mut self.analysis.run);
        }
    }

    pub(super) fn listed(&mut self, pid: Pid, mappings: Vec<Mapping>) {
        let id = SpaceId::Listed(pid);
        let old = self.spaces.remove(&id);
        if let Some(old) = old.filter(|_| !mappings.is_empty()) {
            self.spaces.insert(id, Space { trampolines: Arc::clone(&old.trampolines), ..Space::default() });
        }
        mappings.into_iter().for_each(|mapping| self.map(id, mapping));
    }

    /// Charges the time of one process, or of all, up to now: what follows may count elsewhere, or not at all.
    pub(super) fn cut_waits(&mut self, only: Option<Pid>) {
        let now_ns = self.threads.now_ns;
        for task in self.threads.watched().into_iter().filter(|task| only.is_none_or(|pid| pid == task.pid)) {
            self.threads.get(task).waits.cut(now_ns, false);
            self.charge_waits(task);
        }
    }

    fn charge_waits(&mut self, task: TaskId) {
        let (thread, run) = (self.threads.get(task), &mut self.analysis.run);
        if self.is_all_paused || self.paused.contains(&task.pid) {
            return thread.waits.drop_charges();
        }
        let busy_ns =
            self.waits.charge(&mut thread.waits, (thread.number, task.tid == task.pid), &mut self.code, run);
        if thread.waits.is_full() {
            thread.flush_waits(run);
        }
        self.threads.note_work(task, busy_ns);
    }
}
