//! Shares one thread's time off the CPU among the waits in which it was seen.
//!
//! What is left of its life after its CPU time and its ready time, the residue, is the time for which it was blocked.
//! That is exact while it is blocked. At other moments it is too high, since the kernel's clocks lag, so the least
//! of several readings counts. A wait gets the time for which it was seen to last. The rest of the residue goes to
//! the waits of the last moments, each by the gaps before and after it in which anything may have happened.

use std::ops::Range;

use tallyprof_launch::procfs::Clocks;

use crate::event::observation::Reading;

/// Short waits are settled together for so long, and no more than this is put down to a wait that was not seen.
const WINDOW_NS: u64 = 50_000_000;

/// `W` stands for a wait's stack.
#[derive(Debug, PartialEq)]
pub struct Charge<W> {
    pub is_ready: bool,
    /// `None` if no wait is known for it. Ready time is then that of the code that was running.
    pub wait: Option<W>,
    pub times: Range<u64>,
    pub ns: u64,
}

struct Seen<W> {
    wait: W,
    times: Range<u64>,
    /// Half of each gap next to it.
    margins_ns: [u64; 2],
}

pub struct Accounting<W> {
    last: Reading,
    /// The last of these is the wait that it is in, if `is_blocked`.
    seen: Vec<Seen<W>>,
    is_blocked: bool,
    /// The wait that it has not had a CPU since.
    woken: Option<W>,
    latest: Option<W>,
    /// The residue that has been accounted for, and the least since the window began or it was last blocked.
    settled_ns: i64,
    least_ns: Option<i64>,
    window_ns: u64,
    calm_since_ns: u64,
    /// Of the residue, what waits that were not seen have caused.
    unseen_ns: u64,
    waits_seen: u64,
    /// By how much its blocks exceed those, and when that last rose.
    unseen_blocks: Option<i64>,
    unseen_at_ns: u64,
    pub charges: Vec<Charge<W>>,
}

fn residue(Reading { time_ns, clocks, .. }: &Reading) -> i64 {
    time_ns.wrapping_sub(clocks.cpu_ns).wrapping_sub(clocks.ready_ns) as i64
}

impl<W: Clone> Accounting<W> {
    /// For a thread that began at about `born_ns`, or else from its `first` reading on, which is to be observed next.
    pub fn new(born_ns: Option<u64>, first: &Reading) -> Self {
        let last = born_ns.map_or(*first, |born_ns| Reading {
            time_ns: born_ns.min(residue(first).max(0) as u64),
            clocks: Clocks::default(),
            ..*first
        });
        Accounting {
            seen: Vec::new(),
            is_blocked: false,
            woken: None,
            latest: None,
            settled_ns: residue(&last),
            least_ns: None,
            window_ns: last.time_ns,
            calm_since_ns: last.time_ns,
            unseen_ns: 0,
            waits_seen: 0,
            unseen_blocks: born_ns.map(|_| 0),
            unseen_at_ns: 0,
            charges: Vec::new(),
            last,
        }
    }

    /// Takes a thread that is runnable, or in a new wait. One that is blocked with no known stack is `Some(None)`.
    pub fn observe(&mut self, now: &Reading, blocked: Option<Option<W>>) {
        // A thread that calls `exec` takes the number of its process, and brings its own clocks.
        if now.clocks.turns < self.last.clocks.turns || now.clocks.cpu_ns < self.last.clocks.cpu_ns {
            self.cut(now.previous_ns, true);
            *self = Accounting { charges: std::mem::take(&mut self.charges), ..Accounting::new(None, now) };
        }
        self.extend(now.previous_ns);
        let margin_ns = now.time_ns.saturating_sub(self.last.time_ns) / 2;
        if let Some(left) = self.seen.last_mut().filter(|_| self.is_blocked) {
            (left.margins_ns[1], self.woken) = (margin_ns, Some(left.wait.clone()));
        }
        self.charge_ready(now);
        self.note_blocks(now, blocked.is_some());
        (self.last, self.is_blocked) =
            (Reading { time_ns: now.time_ns.max(self.last.time_ns), ..*now }, false);
        let time_ns = self.last.time_ns;
        if let Some(Some(wait)) = blocked {
            (self.latest, self.is_blocked) = (Some(wait.clone()), true);
            (self.least_ns, self.calm_since_ns) = (None, time_ns);
            self.seen.push(Seen { wait, times: time_ns..time_ns, margins_ns: [margin_ns, 0] });
            if time_ns - self.window_ns >= WINDOW_NS {
                self.settle();
            }
        } else {
            self.least_ns = Some(self.least_ns.unwrap_or(i64::MAX).min(residue(now)));
            if time_ns - self.calm_since_ns >= WINDOW_NS {
                self.settle();
            }
        }
    }

    /// Charges all up to now, for which a blocked thread is taken to have stayed so.
    pub fn cut(&mut self, now_ns: u64, is_the_end: bool) {
        self.extend(now_ns);
        self.settle();
        if is_the_end {
            self.charge_unseen(self.latest.clone());
        }
    }

    fn extend(&mut self, until_ns: u64) {
        if let Some(wait) = self.seen.last_mut().filter(|_| self.is_blocked) {
            self.last.time_ns = until_ns.max(self.last.time_ns);
            wait.times.end = self.last.time_ns;
        }
    }

    fn charge_ready(&mut self, now: &Reading) {
        let ns = now.clocks.ready_ns.saturating_sub(self.last.clocks.ready_ns);
        let wait =
            if now.clocks.turns == self.last.clocks.turns { self.woken.clone() } else { self.woken.take() };
        let end_ns = now.time_ns.midpoint(self.last.time_ns);
        self.charge(Charge { is_ready: true, wait, times: end_ns.saturating_sub(ns)..end_ns, ns });
    }

    fn note_blocks(&mut self, now: &Reading, is_blocked: bool) {
        self.waits_seen += u64::from(is_blocked);
        let unseen = now.blocks.map(|blocks| blocks as i64 - self.waits_seen as i64);
        if unseen > self.unseen_blocks {
            self.unseen_at_ns = self.unseen_blocks.map_or(0, |_| now.time_ns);
            self.unseen_blocks = unseen;
        }
    }

    fn settle(&mut self) {
        let now_ns = self.last.time_ns;
        let level_ns = if self.is_blocked { Some(residue(&self.last)) } else { self.least_ns.take() };
        let gain_ns =
            level_ns.map_or(0, |level_ns| level_ns - std::mem::replace(&mut self.settled_ns, level_ns));
        let began_ns = std::mem::replace(&mut self.window_ns, now_ns);
        self.calm_since_ns = now_ns;
        if !self.seen.is_empty() {
            let rest_ns = std::mem::take(&mut self.unseen_ns).saturating_add_signed(gain_ns);
            self.share(rest_ns);
        } else if self.unseen_at_ns + WINDOW_NS > began_ns {
            self.unseen_ns = self.unseen_ns.saturating_add_signed(gain_ns);
            if self.unseen_ns > WINDOW_NS {
                self.charge_unseen(None);
            }
        } else {
            // It never blocked, so a virtual machine's host or an interrupt had its CPU.
            self.charge(Charge {
                is_ready: true,
                wait: None,
                times: began_ns..now_ns,
                ns: gain_ns.max(0) as u64,
            });
        }
    }

    fn share(&mut self, blocked_ns: u64) {
        let seen = std::mem::take(&mut self.seen);
        let rest_ns = blocked_ns.saturating_sub(seen.iter().map(|it| it.times.end - it.times.start).sum());
        let margins_ns: u64 = seen.iter().flat_map(|it| it.margins_ns).sum();
        let shared_ns = if margins_ns == 0 { 0 } else { rest_ns.min(margins_ns + WINDOW_NS) };
        if let Some(Seen { wait, times, .. }) = seen.last().filter(|_| self.is_blocked) {
            self.seen.push(Seen { wait: wait.clone(), times: times.end..times.end, margins_ns: [0; 2] });
        }
        for Seen { wait, times, margins_ns: own } in seen {
            let [before_ns, after_ns] =
                own.map(|ns| (u128::from(shared_ns) * u128::from(ns) / u128::from(margins_ns.max(1))) as u64);
            let times = times.start.saturating_sub(before_ns)..times.end + after_ns;
            self.charge(Charge { is_ready: false, wait: Some(wait), ns: times.end - times.start, times });
        }
        self.unseen_ns = rest_ns - shared_ns;
        self.charge_unseen(None);
    }

    fn charge_unseen(&mut self, wait: Option<W>) {
        let (ns, end_ns) = (std::mem::take(&mut self.unseen_ns), self.last.time_ns);
        self.charge(Charge { is_ready: false, wait, times: end_ns.saturating_sub(ns)..end_ns, ns });
    }

    fn charge(&mut self, charge: Charge<W>) {
        self.charges.extend((charge.ns > 0).then_some(charge));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;
    const TICK_NS: u64 = 4 * MS;
    const BORN_NS: u64 = 1000 * MS;

    #[derive(Clone, Copy, PartialEq)]
    enum Doing {
        Run,
        Ready,
        Stolen,
        Wait(usize),
    }

    /// Watches a thread whose clocks lag as the kernel's do. Returns its time in waits 0, 1 and unknown, and ready.
    fn watch(script: impl IntoIterator<Item = (Doing, u64)>, seed: u64) -> [u64; 4] {
        let (mut random, mut accounting) = (fastrand::Rng::with_seed(seed), None::<Accounting<usize>>);
        let (mut start_ns, mut next_ns, mut previous_ns) = (BORN_NS, BORN_NS + MS / 2, BORN_NS);
        let (mut clocks, mut blocks, mut before) = (Clocks::default(), 0, Doing::Ready);
        for (doing, ns) in script {
            clocks.turns += u64::from(doing == Doing::Run && before != Doing::Stolen);
            blocks += u64::from(matches!(doing, Doing::Wait(_)));
            let mut is_told = false;
            while next_ns < start_ns + ns {
                let ticked_ns = (next_ns - next_ns % TICK_NS).saturating_sub(start_ns);
                let cpu_ns = clocks.cpu_ns + if doing == Doing::Run { ticked_ns } else { 0 };
                let reading = Reading {
                    time_ns: next_ns,
                    previous_ns,
                    clocks: Clocks { cpu_ns, ..clocks },
                    blocks: Some(blocks),
                };
                let wait = if let Doing::Wait(wait) = doing { Some(Some(wait)) } else { None };
                if wait.is_none() || !std::mem::replace(&mut is_told, true) {
                    accounting
                        .get_or_insert_with(|| Accounting::new(Some(BORN_NS), &reading))
                        .observe(&reading, wait);
                }
                (previous_ns, next_ns) = (next_ns, next_ns + MS / 2 + random.u64(..MS));
            }
            clocks.cpu_ns += if doing == Doing::Run { ns } else { 0 };
            clocks.ready_ns += if doing == Doing::Ready { ns } else { 0 };
            (start_ns, before) = (start_ns + ns, doing);
        }
        let (mut accounting, mut sums) = (accounting.unwrap(), [0; 4]);
        accounting.cut(start_ns, true);
        accounting
            .charges
            .iter()
            .for_each(|it| sums[if it.is_ready { 3 } else { it.wait.unwrap_or(2) }] += it.ns);
        sums
    }

    fn assert_near(found: [u64; 4], expected_ms: [u64; 4], share: f64) {
        let is_near =
            |(found, ms): (&u64, u64)| found.abs_diff(ms * MS) as f64 <= share * (ms * MS) as f64 + 2e6;
        assert!(found.iter().zip(expected_ms).all(is_near), "{found:?} for {expected_ms:?}");
    }

    fn repeated(steps: &[(Doing, u64)], times: usize) -> Vec<(Doing, u64)> {
        steps.repeat(times)
    }

    #[test]
    fn long_waits_get_their_lengths_and_a_late_start_is_ready_time() {
        use Doing::*;
        for seed in 0..20 {
            let script = [(Run, 70), (Wait(0), 300), (Ready, 30), (Run, 200), (Wait(1), 20), (Run, 5)];
            assert_near(watch(script.map(|(doing, ms)| (doing, ms * MS)), seed), [300, 20, 0, 30], 0.0);
        }
    }

    #[test]
    fn short_waits_get_their_total_and_their_shares() {
        use Doing::*;
        for seed in 0..10 {
            let round = [(Run, 20_000), (Wait(0), 10_000), (Ready, 2000), (Run, 7000), (Wait(1), 30_000)];
            let found = watch(repeated(&round, 100_000), seed);
            assert_near(found, [1000, 3000, 0, 200], 0.08);
            assert_near([found[0] + found[1], 0, 0, 0], [4000, 0, 0, 0], 0.001);
        }
    }

    #[test]
    fn time_without_a_cpu_is_no_wait_and_does_not_lengthen_the_next() {
        use Doing::*;
        for (seed, lost) in [(1, Ready), (2, Stolen)] {
            let mut script = repeated(&[(Run, 20 * MS), (lost, MS)], 300);
            script.extend([(Run, 200 * MS), (Wait(0), 10 * MS), (Run, MS)]);
            assert_near(watch(script, seed), [10, 0, 0, 300], 0.01);
        }
    }
}
