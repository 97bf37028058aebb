//! Decides how much CPU time each sample stands for, where two samplers watch one thread.
//!
//! Perf, or else the tracer, samples most of a thread's life. The timer's samples count for the rest:
//!
//! | Time | Why the other does not see it fairly |
//! |---|---|
//! | In the kernel | It may not be allowed to |
//! | While the thread is young | Perf counts its period from the thread's start, and so never samples that |
//! | While it starts many others | The kernel gives its count to them, so perf finds it only well after each start |
//! | Whatever it has fallen behind by | It was throttled or late, or lost samples |

use crate::event::{Sample, Source};

/// A sample takes up this share of an error at once. More would tie its weight to what ran before it.
const CORRECTION_STEPS: i64 = 8;
/// The first few threads of a run are left to perf from their start. What they lose is small in all, and
/// a short program gets more samples.
const FEW_THREADS: u64 = 8;
/// Perf loses its place in a thread only to others that end. Past so many, that matters.
pub const MANY_ENDED: u64 = 16;
/// A thread that has started another is then left to the timer for so many ticks.
const TICKS_AFTER_A_START: u32 = 4;
/// The most by which the tracer's fair samples are scaled up, where a busy machine allows it few.
const MOST_GAIN: f64 = 4.0;

/// What samples a run.
#[derive(Clone, Copy, Default)]
pub struct Samplers {
    pub has_perf: bool,
    pub perf_sees_kernel: bool,
    pub timer_sees_kernel: bool,
    /// The longer of the two samplers' periods.
    pub period_ns: u64,
}

impl Samplers {
    pub fn young_ns(self) -> u64 {
        2 * self.period_ns
    }

    pub fn sees_kernel(self) -> bool {
        self.perf_sees_kernel || self.timer_sees_kernel
    }

    /// Two samplers may differ by this much by chance. They differ most if they share the time between them.
    fn slack_ns(self) -> i64 {
        self.period_ns as i64 * if self.has_perf && !self.perf_sees_kernel { 12 } else { 3 }
    }
}

/// One thread's clock, and what its samples have made of it.
#[derive(Default)]
pub struct ThreadClock {
    pub born_ns: u64,
    has_timer: bool,
    /// The age up to which only the timer counts, and how much perf has yet to sample of that.
    young_ns: u64,
    perf_skips_ns: u64,
    age_ns: u64,
    young_weights_ns: u64,
    /// The time past its youth, less the weights for that.
    owed_ns: i64,
    /// What each fair sample of the tracer's stands for beyond its interval, as a share of that.
    gain: f64,
    ticks_without_perf: u32,
}

#[derive(Default)]
pub struct Weights {
    samplers: Samplers,
    begun: u64,
    ended: u64,
    /// The same as a thread's `owed_ns`, for the youth of all that have ended.
    owed_to_young_ns: i64,
}

impl Weights {
    pub fn new(samplers: Samplers) -> Weights {
        Weights { samplers, ..Weights::default() }
    }

    /// The runtime has started in a thread.
    pub fn begin(&mut self, has_timer: bool, born_ns: u64) -> ThreadClock {
        self.begun += u64::from(has_timer);
        let is_perfs = self.samplers.has_perf && self.begun <= FEW_THREADS;
        let young_ns = if is_perfs || !has_timer { 0 } else { self.samplers.young_ns() };
        ThreadClock { born_ns, has_timer, young_ns, perf_skips_ns: young_ns, ..ThreadClock::default() }
    }

    /// 0 if the sample does not count.
    pub fn weigh(&mut self, sample: &Sample, thread: &mut ThreadClock) -> u64 {
        let nominal_ns = sample.weight_ns.min(i64::MAX as u64 >> 16) as i64;
        let weight_ns = match sample.source {
            Source::Perf => nominal_ns * i64::from(thread.takes_from_perf(sample)),
            Source::Watcher => 0,
            Source::Tracer { age_ns, is_fair } => self.weigh_stop(nominal_ns, age_ns, is_fair, thread),
            Source::Timer { age_ns, is_traced } => {
                let estimated_age_ns = thread.age_ns.saturating_add(sample.weight_ns);
                thread.grow(if age_ns == 0 { estimated_age_ns } else { age_ns });
                if thread.age_ns < thread.young_ns && !is_traced {
                    return self.weigh_young(nominal_ns, thread);
                }
                self.weigh_tick(nominal_ns, is_traced, sample.in_kernel, thread)
            }
        };
        thread.owed_ns = thread.owed_ns.saturating_sub(weight_ns.max(0));
        weight_ns.max(0) as u64
    }

    fn slack_ns(&self, thread: &ThreadClock) -> i64 {
        (self.samplers.slack_ns() as f64 * (1.0 + thread.gain)) as i64
    }

    fn weigh_stop(&self, nominal_ns: i64, age_ns: u64, is_fair: bool, thread: &mut ThreadClock) -> i64 {
        // The timer's clock then lacks the time in the kernel, and the two cannot be compared.
        if thread.has_timer && !self.samplers.timer_sees_kernel {
            return nominal_ns * i64::from(is_fair);
        }
        thread.grow(age_ns);
        match is_fair {
            true => thread.amplify(nominal_ns),
            // A tick is a better choice, if one comes.
            false => thread.owed_ns - self.slack_ns(thread) * if thread.has_timer { 3 } else { 1 },
        }
    }

    fn weigh_tick(&self, nominal_ns: i64, is_traced: bool, in_kernel: bool, thread: &mut ThreadClock) -> i64 {
        let has_perf = self.samplers.has_perf && thread.ticks_without_perf == 0;
        thread.ticks_without_perf = thread.ticks_without_perf.saturating_sub(1);
        let corrected_ns = nominal_ns + (thread.owed_ns - nominal_ns) / CORRECTION_STEPS;
        match is_traced || (has_perf && (self.samplers.perf_sees_kernel || !in_kernel)) {
            true => thread.owed_ns - self.slack_ns(thread),
            // What is owed is then mostly perf's to give.
            false if has_perf && self.ended > MANY_ENDED => corrected_ns.min(nominal_ns),
            false => corrected_ns,
        }
    }

    fn weigh_young(&mut self, nominal_ns: i64, thread: &mut ThreadClock) -> u64 {
        let correction_ns = (self.owed_to_young_ns / CORRECTION_STEPS).max(-nominal_ns);
        self.owed_to_young_ns -= correction_ns;
        thread.young_weights_ns += nominal_ns as u64;
        (nominal_ns + correction_ns) as u64
    }

    /// The thread has started another, or a process.
    pub fn note_start(&self, parent: &mut ThreadClock) {
        if self.ended > MANY_ENDED && parent.has_timer && self.samplers.timer_sees_kernel {
            parent.ticks_without_perf = TICKS_AFTER_A_START;
        }
    }

    /// A thread has ended, at this age if that is known.
    pub fn end(&mut self, age_ns: Option<u64>, thread: &ThreadClock) {
        self.ended += 1;
        let owed_ns = |age_ns: u64| age_ns.min(thread.young_ns) as i64 - thread.young_weights_ns as i64;
        self.owed_to_young_ns += age_ns.map_or(0, owed_ns);
    }
}

impl ThreadClock {
    /// Whether a sample of perf's counts.
    fn takes_from_perf(&mut self, sample: &Sample) -> bool {
        // The kernel lets a new thread go on with the count of the one that it takes a CPU from.
        if sample.time_ns < self.born_ns.saturating_add(sample.weight_ns) {
            return false;
        }
        if self.perf_skips_ns > sample.weight_ns / 2 {
            self.perf_skips_ns = self.perf_skips_ns.saturating_sub(sample.weight_ns);
            return false;
        }
        self.ticks_without_perf == 0
    }

    /// A lasting shortfall raises the gain, so that the ticks, which may keep step with the work, need not fill it.
    fn amplify(&mut self, nominal_ns: i64) -> i64 {
        let weight_ns = (nominal_ns as f64 * (1.0 + self.gain)) as i64;
        let error_ns = self.owed_ns - weight_ns;
        let step = error_ns as f64 / nominal_ns.max(1) as f64 / CORRECTION_STEPS.pow(2) as f64;
        self.gain = (self.gain + step).clamp(0.0, MOST_GAIN);
        weight_ns + error_ns / CORRECTION_STEPS
    }

    fn grow(&mut self, age_ns: u64) {
        let age_ns = age_ns.clamp(self.age_ns, i64::MAX as u64 >> 2);
        let past_youth = |age_ns: u64| age_ns.saturating_sub(self.young_ns) as i64;
        self.owed_ns += past_youth(age_ns) - past_youth(self.age_ns);
        self.age_ns = age_ns;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::SpaceId;
    use crate::ids::TaskId;

    const MS: u64 = 1_000_000;
    const WITH_PERF: Samplers =
        Samplers { has_perf: true, perf_sees_kernel: true, timer_sees_kernel: true, period_ns: 4 * MS };

    fn sample(source: Source, weight_ns: u64) -> Sample {
        Sample {
            space: SpaceId::Perf(1),
            task: TaskId { pid: 1, tid: 1 },
            source,
            time_ns: u64::MAX,
            weight_ns,
            in_kernel: false,
            registers: None,
            stack: Vec::new(),
            outer_stack: None,
            kernel_stack: Vec::new(),
            thread_name: None,
            phases: Vec::new(),
        }
    }

    fn tick(age_ns: u64) -> Sample {
        sample(Source::Timer { age_ns, is_traced: false }, 4 * MS)
    }

    #[test]
    fn the_timer_makes_up_only_what_perf_misses() {
        // Perf takes so many of its four samples between two ticks, as when it is throttled.
        for (taken, by_timer_ms) in [(4, 0), (1, 2988), (0, 3988)] {
            let mut weights = Weights::new(WITH_PERF);
            let (mut thread, mut by_timer_ns) = (weights.begin(true, 0), 0);
            for ticks in 1..=1000 {
                (0..taken)
                    .for_each(|_| assert_eq!(weights.weigh(&sample(Source::Perf, MS), &mut thread), MS));
                by_timer_ns += weights.weigh(&tick(ticks * 4 * MS), &mut thread);
            }
            assert_eq!(by_timer_ns, by_timer_ms * MS);
        }
    }

    #[test]
    fn short_threads_get_their_exact_time_however_often_a_tick_finds_one() {
        for one_in in [5, 13, 30] {
            let mut weights = Weights::new(Samplers { has_perf: false, ..WITH_PERF });
            let mut total_ns = 0;
            for number in 0..20_000 {
                let mut thread = weights.begin(true, 0);
                total_ns += if number % one_in == 0 { weights.weigh(&tick(MS / 10), &mut thread) } else { 0 };
                weights.end(Some(3 * MS / 10), &thread);
            }
            assert!(total_ns.abs_diff(6000 * MS) < 60 * MS, "{total_ns}");
        }
    }
}
