//! One thread's waits and ready time by stack. They are kept until it ends, since only then can idle waits be told.

use rustc_hash::FxHashMap;
use tallyprof_profile::metrics::{READY, WAIT};
use tallyprof_profile::{Frame, RunBuilder, Site, Statistic, ThreadCosts};

use super::reason::Reason;
use crate::thread_costs::Phases;

/// A worker's loop is no deeper in its own code than the thread's function, its queue's, and one between.
const DEEPEST_LOOP: usize = 3;
/// A thread only waits if it waits so many times longer than it runs. A parent that hands out work does more.
const WAITING_PER_CPU: u64 = 50;
const PARENTS_WAITING_PER_CPU: u64 = 5;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Wait {
    pub site: Frame,
    pub reason: Reason,
    pub lock: String,
    /// How many of its frames are own code. `None` if its stack is not whole.
    pub own_frames: Option<usize>,
}

#[derive(Default)]
pub struct WaitTotals {
    /// Ready time has no wait.
    by_stack: FxHashMap<(Vec<Frame>, Phases, Option<Wait>), u64>,
    pub frames: usize,
    pub cpu_ns: u64,
    /// For a first thread: for how long the other threads and the descendants of its process were at work.
    pub others_ns: u64,
}

impl WaitTotals {
    pub fn add(&mut self, frames: Vec<Frame>, phases: &Phases, wait: Option<Wait>, ns: u64) {
        let depth = frames.len();
        *self.by_stack.entry((frames, phases.clone(), wait)).or_insert_with(|| {
            self.frames += depth;
            0
        }) += ns;
    }

    fn waits(&self) -> impl Iterator<Item = (&Wait, u64)> {
        self.by_stack.iter().filter_map(|((_, _, wait), &ns)| Some((wait.as_ref()?, ns)))
    }

    pub fn blocked_ns(&self) -> u64 {
        self.waits().map(|(_, ns)| ns).sum()
    }

    /// Tells whether a wait is for work, or for the work that the thread has handed out.
    fn idleness(&self, is_first: bool) -> impl Fn(&Wait) -> bool + use<> {
        let is_a_loops = |wait: &Wait| wait.reason.is_for_an_event() && wait.reason != Reason::Input;
        let loops = self.waits().filter(|(wait, _)| is_a_loops(wait));
        let loop_depth = loops.filter_map(|(wait, _)| wait.own_frames).min().filter(|&it| it <= DEEPEST_LOOP);
        let mut by_site = FxHashMap::<_, u64>::default();
        self.waits().for_each(|(wait, ns)| *by_site.entry((wait.site, wait.reason)).or_default() += ns);
        let (blocked_ns, cpu_ns, others_ns) = (self.blocked_ns(), self.cpu_ns, self.others_ns);
        move |wait| {
            let (here_ns, may_be_idle) = (
                by_site[&(wait.site, wait.reason)],
                wait.reason.is_for_an_event() || wait.reason == Reason::Sleep,
            );
            if is_first {
                return may_be_idle
                    && here_ns >= PARENTS_WAITING_PER_CPU * cpu_ns
                    && 2 * others_ns >= here_ns;
            }
            let is_a_librarys = wait.own_frames == Some(0) && (may_be_idle || wait.reason == Reason::Lock);
            let only_waits = here_ns >= WAITING_PER_CPU * (cpu_ns + blocked_ns - here_ns);
            is_a_librarys
                || (is_a_loops(wait) && loop_depth.is_some() && wait.own_frames == loop_depth)
                || (may_be_idle && only_waits)
        }
    }

    /// Adds them to the thread's costs, and starts anew.
    pub fn flush(&mut self, is_first: bool, thread: &mut ThreadCosts, run: &mut RunBuilder) {
        let is_idle = self.idleness(is_first);
        for ((frames, phases, wait), ns) in std::mem::take(self).by_stack {
            let metric = if wait.is_some() { &WAIT } else { &READY };
            run.sample(thread, metric, &frames, ns);
            phases.iter().for_each(|phase| run.sample_in_phase(thread, phase, metric, &frames, ns));
            let Some(wait) = wait else { continue };
            let (is_idle, Wait { site: Frame { function, file, line, .. }, reason, lock, .. }) =
                (is_idle(&wait), wait);
            let site = Site { function, file, line, reason: reason.word().to_owned(), object: lock, is_idle };
            for phase in phases.iter().map(|phase| Some(&**phase)).chain([None]) {
                run.put_down_to(thread, (&WAIT, phase), &site, ns);
            }
            // Ranks without MPI wait for each other as threads do.
            let is_for_ranks =
                run.is_in_mpi(&frames).unwrap_or(reason.is_for_an_event() || reason == Reason::Lock);
            if !is_idle && !is_for_ranks && reason != Reason::Join {
                run.account(Statistic::OwnWaitNs, ns);
            }
        }
    }
}
