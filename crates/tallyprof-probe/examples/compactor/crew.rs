//! Worker threads that go through phases together, and share out each phase's tasks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Barrier, mpsc};
use std::thread::Scope;
use std::time::Instant;

use tallyprof_probe as probe;
use tallyprof_stats::Merge;

use crate::stats::WorkerStats;

pub struct Phase<T> {
    name: &'static str,
    tasks: usize,
    taken: AtomicUsize,
    run: fn(&T, usize, &mut WorkerStats),
}

impl<T> Phase<T> {
    pub fn new(name: &'static str, tasks: usize, run: fn(&T, usize, &mut WorkerStats)) -> Self {
        Phase { name, tasks, taken: AtomicUsize::new(0), run }
    }

    fn take_task(&self) -> Option<usize> {
        Some(self.taken.fetch_add(1, Relaxed)).filter(|&task| task < self.tasks)
    }
}

struct Job<T> {
    shared: Arc<T>,
    phases: Vec<Phase<T>>,
    barrier: Barrier,
    began: Instant,
}

impl<T> Job<T> {
    fn work(&self) -> WorkerStats {
        let (mut stats, clock_ns) = (WorkerStats::default(), || self.began.elapsed().as_nanos() as u64);
        for phase in &self.phases {
            self.barrier.wait();
            // A worker that comes too late for any task stays out of the phase.
            let Some(first) = phase.take_task() else { continue };
            let _phase = probe::phase(phase.name);
            let start_ns = clock_ns();
            for task in std::iter::once(first).chain(std::iter::from_fn(|| phase.take_task())) {
                (phase.run)(&self.shared, task, &mut stats);
            }
            stats.phases.entry(phase.name).or_default().record(start_ns..clock_ns());
        }
        stats
    }
}

/// Its threads end when it is dropped.
pub struct Crew<T> {
    workers: Vec<mpsc::Sender<Arc<Job<T>>>>,
    results: mpsc::Receiver<WorkerStats>,
}

impl<T: Send + Sync> Crew<T> {
    pub fn new<'s>(scope: &'s Scope<'s, '_>, workers: usize) -> Self
    where
        T: 's,
    {
        let (report, results) = mpsc::channel();
        let start = |report: mpsc::Sender<_>| {
            let (worker, jobs) = mpsc::channel::<Arc<Job<T>>>();
            scope.spawn(move || jobs.iter().try_for_each(|job| report.send(job.work())));
            worker
        };
        Crew { workers: std::iter::repeat_n(report, workers).map(start).collect(), results }
    }

    /// The workers' statistics are merged as they finish, since the order cannot show.
    pub fn run(&self, shared: &Arc<T>, phases: impl Into<Vec<Phase<T>>>) -> WorkerStats {
        let barrier = Barrier::new(self.workers.len());
        let job = Arc::new(Job {
            shared: Arc::clone(shared),
            phases: phases.into(),
            barrier,
            began: Instant::now(),
        });
        self.workers.iter().for_each(|worker| worker.send(Arc::clone(&job)).expect("the worker is alive"));
        let mut all = WorkerStats::default();
        self.results.iter().take(self.workers.len()).for_each(|stats| all.merge(&stats));
        all
    }
}
