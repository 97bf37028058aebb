//! When `compare` has enough runs.
//!
//! It looks at them only at set numbers of pairs, and each look takes a set part of the chance of a false alarm. So the
//! intervals hold wherever it stops.

use std::time::{Duration, Instant};

/// Each with its part.
type Looks = &'static [(u64, f64)];

const FOR_COUNTS: Looks = &[(2, 0.2), (4, 0.2), (8, 0.2), (16, 0.2), (32, 0.2)];
/// A profile keeps the figures of each run up to the last of these.
const FOR_TIMES: Looks = &[(10, 0.2), (20, 0.1), (40, 0.2), (100, 0.5)];
const WITHOUT_GATE: u64 = 10;

pub struct Stopping {
    /// Those still to come.
    looks: Vec<(u64, f64)>,
    is_first_look: bool,
    started: Instant,
    budget: Duration,
}

impl Stopping {
    pub fn after(pairs: Option<u64>, budget: Duration) -> Stopping {
        Stopping {
            looks: vec![(pairs.unwrap_or(WITHOUT_GATE), 1.0)],
            is_first_look: true,
            started: Instant::now(),
            budget,
        }
    }

    pub fn adapt(&mut self, to_times: bool) {
        self.looks = if to_times { FOR_TIMES } else { FOR_COUNTS }.to_vec();
    }

    /// The pairs at the next look.
    pub fn pairs(&self) -> u64 {
        self.looks[0].0
    }

    pub fn most_pairs(&self) -> u64 {
        self.looks[self.looks.len() - 1].0
    }

    pub fn share_of_risk(&self) -> f64 {
        self.looks[0].1
    }

    /// Call it after each pair. `needs_more` takes a look.
    pub fn note<E>(
        &mut self,
        done: u64,
        needs_more: impl FnOnce(&Stopping) -> Result<bool, E>,
    ) -> Result<(), E> {
        if done == self.pairs() && self.looks.len() > 1 && needs_more(self)? {
            self.looks.remove(0);
            self.is_first_look = false;
        }
        // The clock decides this, and not the runs, so the last look takes all that is left.
        let elapsed = self.started.elapsed();
        if !self.is_first_look && done < self.pairs() && elapsed + elapsed / done as u32 > self.budget {
            self.looks = vec![(done, self.looks.iter().map(|(_, share)| share).sum())];
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pairs at each look, and the parts that they took.
    fn looks(to_times: bool, budget: Duration, enough: u64) -> (Vec<u64>, f64) {
        let (mut stopping, mut taken, mut done) = (Stopping::after(None, budget), Vec::new(), 0);
        stopping.adapt(to_times);
        while done < stopping.pairs() {
            done += 1;
            let look = |it: &Stopping| {
                taken.extend((done < enough).then(|| (done, it.share_of_risk())));
                Ok::<_, ()>(done < enough)
            };
            stopping.note(done, look).unwrap();
        }
        taken.push((done, stopping.share_of_risk()));
        (taken.iter().map(|it| it.0).collect(), taken.iter().map(|it| it.1).sum())
    }

    #[test]
    fn it_stops_when_it_has_enough_or_no_time_and_never_takes_more_than_the_whole_risk() {
        let long = Duration::from_secs(3600);
        let cases = [
            (looks(false, long, 0), vec![2]),
            (looks(false, long, 5), vec![2, 4, 8]),
            (looks(true, long, u64::MAX), vec![10, 20, 40, 100]),
            (looks(true, Duration::ZERO, u64::MAX), vec![10, 10]),
        ];
        for ((pairs, risk), expected) in cases {
            assert!(pairs == expected && risk <= 1.0 + 1e-9, "{pairs:?} {risk}");
        }
    }
}
