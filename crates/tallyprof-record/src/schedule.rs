//! Follows a program to the end of the recording, and cuts that into periods.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use tallyprof_launch::{Error, Poller, failed_to};

use crate::analyser::{Analyser, Analysis};
use crate::collector::Collector;
use crate::event::{Event, Timed};
use crate::modules::files::check_spare_descriptors;
use crate::period::{PeriodEnd, PeriodUsage};

/// How often a program's questions are answered while the analyser finishes.
const LAST_ROUNDS: Duration = Duration::from_millis(2);
/// While so many periods wait for the analyser, the present one goes on.
const MOST_WAITING: u64 = 16;

/// When a recording ends, and how it is divided. By default it is one run that ends with the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// After this time the recording ends, and the program is left running.
    pub duration: Option<Duration>,
    /// The length of each period but the last.
    pub every: Option<Duration>,
}

/// Why waiting for a program stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitEnd {
    Deadline,
    ProgramEnded,
    /// The recording is to end, and the program is not.
    Interruption,
}

/// A program that is being recorded.
pub trait Profiled {
    fn begin(&mut self) -> Result<(), Error>;
    fn wait(&mut self, collector: &mut Collector<'_>, deadline: Option<Instant>) -> Result<WaitEnd, Error>;
    /// Since the last time.
    fn used(&mut self, collector: &Collector<'_>) -> PeriodUsage;
}

impl Schedule {
    /// The next moment after `elapsed` at which a period ends, and whether the recording does. Those
    /// that a stopped recorder has missed are passed over.
    fn next(self, elapsed: Duration) -> Option<(Duration, bool)> {
        let boundary = |every: Duration| {
            let into_period = elapsed.as_nanos().checked_rem(every.as_nanos())?;
            (elapsed - Duration::from_nanos_u128(into_period)).checked_add(every)
        };
        match (self.every.and_then(boundary), self.duration) {
            (Some(boundary), end) if end.is_none_or(|end| boundary < end) => Some((boundary, false)),
            (_, end) => Some((end?, true)),
        }
    }

    /// Hands each period to `deliver`, on the analyser's thread, but for the last, which it returns.
    pub(crate) fn follow(
        self,
        program: &mut impl Profiled,
        collector: Collector<'_>,
        (analyser, events): (Analyser, impl Iterator<Item = Timed> + Send),
        mut deliver: impl FnMut(Analysis, PeriodEnd) + Send,
    ) -> Result<(Analysis, PeriodEnd), Error> {
        let delivered = AtomicU64::new(0);
        let deliver = |analysis, end| {
            deliver(analysis, end);
            delivered.fetch_add(1, Relaxed);
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name("analyser".to_owned());
            let analysis = thread
                .spawn_scoped(scope, || analyser.run(events, deliver))
                .map_err(failed_to("start a thread"))?;
            let end = self.collect(program, collector, &delivered, || analysis.is_finished())?;
            let mut analyser = analysis.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok((analyser.account(&end), end))
        })
    }

    fn collect(
        self,
        program: &mut impl Profiled,
        mut collector: Collector<'_>,
        delivered: &AtomicU64,
        is_analysed: impl Fn() -> bool,
    ) -> Result<PeriodEnd, Error> {
        let (mut started, began, mut number) = (SystemTime::now(), Instant::now(), 0);
        let (mut elapsed, mut last_end) = (Duration::ZERO, Duration::ZERO);
        check_spare_descriptors().map_err(failed_to("open the program's files"))?;
        collector.send(Event::Began);
        program.begin()?;
        collector.begin_watching();
        loop {
            let next = self.next(elapsed);
            let deadline = next.and_then(|(time, _)| began.checked_add(time));
            let wait_end = program.wait(&mut collector, deadline)?;
            elapsed = began.elapsed();
            let goes_on = wait_end == WaitEnd::Deadline && next.is_some_and(|(_, is_end)| !is_end);
            if goes_on && number - delivered.load(Relaxed) >= MOST_WAITING {
                collector.poll();
                continue;
            }
            number += 1;
            let wall = elapsed - std::mem::replace(&mut last_end, elapsed);
            let started = std::mem::replace(&mut started, SystemTime::now());
            let used = program.used(&collector);
            let end = |notes| PeriodEnd { number, started, wall, used, notes };
            if wait_end == WaitEnd::ProgramEnded {
                return Ok(end(collector.finish()));
            }
            if !goes_on {
                let notes = collector.leave();
                // The runtime must go on following the program's memory until that has been read.
                while !is_analysed() {
                    collector.poll();
                    std::thread::sleep(LAST_ROUNDS);
                }
                return Ok(end(notes));
            }
            let notes = collector.end_period();
            collector.send(Event::PeriodEnded(Box::new(end(notes))));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_keep_to_their_grid_and_none_follows_the_end() {
        let next = |duration: Option<u64>, every: Option<u64>, elapsed| {
            let [duration, every] = [duration, every].map(|time| time.map(Duration::from_secs));
            let next = Schedule { duration, every }.next(Duration::from_secs(elapsed));
            next.map(|(time, is_end)| (time.as_secs(), is_end))
        };
        assert_eq!(next(None, None, 0), None);
        assert_eq!([0, 61, 185].map(|now| next(None, Some(60), now).unwrap().0), [60, 120, 240]);
        assert_eq!([0, 60].map(|now| next(Some(120), Some(60), now)), [Some((60, false)), Some((120, true))]);
        assert_eq!(next(Some(90), Some(60), 61), Some((90, true)));
        assert_eq!(next(Some(90), Some(0), 0), Some((90, true)));
    }
}
