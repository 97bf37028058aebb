//! Tells when the heap is larger than it has ever been, with no counter that all threads write.
//!
//! What a thread frees becomes its *credit*, which its next allocations use up. So the heap is as far below its peak as
//! all credit comes to. Only a thread that has too little asks the others, and what they cannot give is a new peak.
//! That begins an epoch. A record keeps what it had then, before it first changes.

use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI64};

use super::threads;
use crate::heap_layout::{EPOCH_STEP, Heap, RESTART, Record, SETTLING};
use crate::link::{Link, list_nodes};
use crate::tables;

pub struct Credit {
    /// Below 0 only while its thread settles that.
    bytes: AtomicI64,
    is_listed: AtomicBool,
    next: Link<Credit>,
}

tables::zeroed!(Credit);
list_nodes!(Credit);

impl Credit {
    /// Returns the sum.
    #[inline]
    fn add(&self, bytes: u64) -> i64 {
        if threads::is_alone() {
            self.bytes.store(self.bytes.load(Relaxed).wrapping_add_unsigned(bytes), Relaxed);
            return self.bytes.load(Relaxed);
        }
        self.bytes.fetch_add(bytes.cast_signed(), SeqCst).wrapping_add_unsigned(bytes)
    }
}

#[derive(Clone, Copy)]
pub struct Peak {
    pub heap: &'static Heap,
    /// All that have any. Only a thread that is settling takes one off.
    pub creditors: &'static Link<Credit>,
}

#[inline]
fn change(record: &Record, epoch: u64, bytes: u64) {
    let live = record.live_bytes.load(Relaxed);
    if record.epoch.load(Relaxed) != epoch {
        record.peak_bytes.store(live, Relaxed);
        record.epoch.store(epoch, Release);
    }
    // The recorder reads the three the other way round.
    record.live_bytes.store(live.wrapping_add(bytes), Release);
}

// A peak that another thread finds meanwhile may so hold a block for which it was not charged, but never lacks one for
// which it was: an allocation changes its record first, and a free changes it last.
impl Peak {
    #[inline]
    pub fn allocate(self, own: &'static Credit, record: &Record, bytes: u64) -> Option<()> {
        change(record, self.epoch()?, bytes);
        if own.add(bytes.wrapping_neg()) < 0 { self.settle(own) } else { Some(()) }
    }

    #[inline]
    pub fn free(self, own: &'static Credit, record: &Record, bytes: u64) -> Option<()> {
        // A restart would void the credit.
        self.epoch()?;
        own.add(bytes);
        self.list(own);
        change(record, self.epoch()?, bytes.wrapping_neg());
        Some(())
    }

    #[inline]
    fn epoch(self) -> Option<u64> {
        threads::until(|| {
            let state = self.heap.state.load(SeqCst);
            (state & (RESTART | SETTLING) == RESTART).then(|| self.restart());
            state.is_multiple_of(EPOCH_STEP).then_some(state)
        })
    }

    #[inline]
    fn list(self, credit: &'static Credit) {
        if !credit.is_listed.load(SeqCst) && !credit.is_listed.swap(true, SeqCst) {
            self.creditors.push(credit);
        }
    }

    fn try_lock(self) -> Option<u64> {
        let locked = |state| (state & SETTLING == 0).then_some(state | SETTLING);
        self.heap.state.fetch_update(SeqCst, SeqCst, locked).ok()
    }

    /// Takes at least `wanted`, if there is so much. Half of a thread's, so that two do not take turns at each call.
    fn collect(self, wanted: i64) -> i64 {
        let mut collected = 0;
        while let Some(credit) = (collected < wanted).then(|| self.creditors.pop()).flatten() {
            credit.is_listed.store(false, SeqCst);
            let part = |bytes: i64| (wanted - collected).max(bytes / 2).min(bytes);
            let before =
                credit.bytes.fetch_update(SeqCst, SeqCst, |it| (it > 0).then(|| it - part(it))).unwrap_or(0);
            (before > part(before)).then(|| self.list(credit));
            collected += part(before);
        }
        collected
    }

    fn settle(self, own: &'static Credit) -> Option<()> {
        threads::until(|| self.try_lock())?;
        let debt = -own.bytes.load(Relaxed);
        let lacking = debt - self.collect(debt);
        own.bytes.store((-lacking).max(0), Relaxed);
        (lacking < 0).then(|| self.list(own));
        self.unlock(lacking.max(0), if lacking > 0 { EPOCH_STEP } else { 0 });
        Some(())
    }

    #[cold]
    fn restart(self) {
        match self.try_lock() {
            Some(state) if state & RESTART != 0 => self.unlock(-self.collect(i64::MAX), EPOCH_STEP - RESTART),
            Some(_) => self.unlock(0, 0),
            None => {}
        }
    }

    fn unlock(self, growth: i64, step: u64) {
        self.heap.peak_bytes.store(self.heap.peak_bytes.load(Relaxed).wrapping_add_signed(growth), Relaxed);
        self.heap.state.fetch_add(step.wrapping_sub(SETTLING), SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{THREADS, cases, in_threads, session};

    fn new<T: tables::Zeroed>() -> &'static T {
        session();
        tables::allocate().unwrap()
    }

    fn at_peak(peak: Peak, record: &Record) -> u64 {
        let is_kept = record.epoch.load(Relaxed) == peak.heap.state.load(Relaxed);
        if is_kept { &record.peak_bytes } else { &record.live_bytes }.load(Relaxed)
    }

    proptest! {
        #![proptest_config(cases(300))]

        #[test]
        fn the_records_hold_the_first_moment_at_which_their_sum_was_largest(
            steps in prop::collection::vec((0..3usize, 0..4usize, -60..60i64, 0..40u8), 0..200),
        ) {
            let peak = Peak { heap: new(), creditors: new() };
            let (credits, records): ([&Credit; 3], [&Record; 4]) = ([0; _].map(|_| new()), [0; _].map(|_| new()));
            let (mut live, mut largest) = ([0u64; 4], [0u64; 4]);
            for (thread, record, amount, restarts) in steps {
                if restarts == 0 {
                    peak.heap.state.fetch_or(RESTART, SeqCst);
                    largest = live;
                }
                let after = live[record].saturating_add_signed(amount);
                let step = if amount < 0 { Peak::free } else { Peak::allocate };
                step(peak, credits[thread], records[record], after.abs_diff(live[record])).unwrap();
                live[record] = after;
                if live.iter().sum::<u64>() > largest.iter().sum() {
                    largest = live;
                }
                prop_assert_eq!(records.map(|it| at_peak(peak, it)), largest);
                prop_assert_eq!(peak.heap.peak_bytes.load(Relaxed), largest.iter().sum::<u64>());
            }
        }
    }

    #[test]
    fn threads_that_race_never_lose_the_peak() {
        let peak = Peak { heap: new(), creditors: new() };
        let records = in_threads(|thread| {
            let (credit, record): (&Credit, &Record) = (new(), new());
            for round in 0..20_000 {
                let bytes = if (thread, round) == (0, 10_000) { 1 << 40 } else { round };
                peak.allocate(credit, record, bytes).unwrap();
                peak.free(credit, record, bytes).unwrap();
            }
            record
        });
        let sum: u64 = records.iter().map(|it| at_peak(peak, it)).sum();
        assert!(((1 << 40)..(1 << 40) + THREADS * 20_000).contains(&sum), "{sum}");
    }
}
