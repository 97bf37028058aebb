//! When there have been enough runs.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::value_parser;
use tallyprof_report::relative_margin;
use tallyprof_stats::Summary;

use crate::values::duration;

/// A few runs can agree by chance, and stopping on that would claim a precision that is not there.
const RUNS_TO_TRUST_AN_INTERVAL: u64 = 10;
/// As many as a profile keeps the values of, for the median.
const DEFAULT_MAX_RUNS: u64 = 10_000;

#[derive(clap::Args)]
pub struct Goal {
    /// Measure this many runs; with --precision, at least this many [default: 1]
    #[arg(short, long, value_name = "RUNS", value_parser = value_parser!(u64).range(1..))]
    runs: Option<u64>,

    /// Repeat until the mean wall time is known to within this, such as 1%, with 95% confidence
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    precision: Option<f64>,

    /// Give up on --precision after this many runs [default: 10000]
    #[arg(long, value_name = "RUNS", requires = "precision", value_parser = value_parser!(u64).range(1..))]
    max_runs: Option<u64>,

    /// Give up on --precision after this long, such as 30s or 5min
    #[arg(long, value_name = "TIME", requires = "precision", default_value = "1min", value_parser = duration)]
    max_time: Duration,
}

/// What follows from the runs so far.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// About this many runs will be needed in all.
    Continue(u64),
    Stop,
    /// A limit came first, as the warning says.
    GiveUp(String),
}

fn percentage(text: &str) -> Result<f64> {
    match text.trim().strip_suffix('%').map(|number| number.trim().parse::<f64>()) {
        Some(Ok(percent)) if percent > 0.0 && percent < 100.0 => Ok(percent),
        _ => bail!("give a percentage between 0 and 100, with its sign, such as 1% or 0.5%"),
    }
}

impl Goal {
    pub fn check(&self) -> Result<()> {
        if let (Some(least), Some(most)) = (self.runs, self.max_runs) {
            ensure!(least <= most, "-r {least} asks for more than --max-runs {most}; raise --max-runs");
        }
        Ok(())
    }

    /// `done` includes the runs that failed, and `wall_ns` only those that count.
    pub fn next(&self, done: u64, wall_ns: &Summary, elapsed: Duration) -> Next {
        let least = self.runs.unwrap_or(1);
        let Some(wanted) = self.precision else {
            return if done < least { Next::Continue(least) } else { Next::Stop };
        };
        let reached = relative_margin(wall_ns).map(|margin| margin * 100.0);
        let is_trusted = wall_ns.count() >= RUNS_TO_TRUST_AN_INTERVAL;
        // The interval narrows with the square root of the number of runs.
        let needed = reached.map_or(0, |reached| (done as f64 * (reached / wanted).powi(2)).ceil() as u64);
        let needed = needed.max(RUNS_TO_TRUST_AN_INTERVAL).max(done + 1);
        let most = self.max_runs.unwrap_or(DEFAULT_MAX_RUNS);
        let give_up = |limit: &str| {
            let state = match reached.filter(|_| is_trusted) {
                Some(reached) => format!(
                    "the 95% confidence interval reaches {reached:.2}% from the mean after {done} runs"
                ),
                None => format!("it takes {RUNS_TO_TRUST_AN_INTERVAL} runs to trust an interval"),
            };
            Next::GiveUp(format!(
                "--precision {wanted}% was not reached: {state}; raise {limit} to allow about {needed} runs"
            ))
        };
        if done < least {
            Next::Continue(least)
        } else if is_trusted && reached.is_some_and(|reached| reached <= wanted) {
            Next::Stop
        } else if done >= most {
            give_up("--max-runs")
        } else if elapsed >= self.max_time {
            give_up("--max-time")
        } else {
            let in_time = (done as f64 * self.max_time.div_duration_f64(elapsed)).ceil() as u64;
            Next::Continue(needed.min(most).min(in_time).max(done + 1))
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Runs that take 90 and 110 ms by turns, until the goal ends them.
    fn ending(options: &str) -> (u64, Next) {
        ending_of(options, [90, 110])
    }

    fn ending_of(options: &str, milliseconds: [u64; 2]) -> (u64, Next) {
        let parser = Goal::augment_args(Command::new("stat").no_binary_name(true));
        let goal = Goal::from_arg_matches(&parser.get_matches_from(options.split_whitespace())).unwrap();
        let mut wall_ns = Summary::default();
        loop {
            let done = wall_ns.count();
            match goal.next(done, &wall_ns, Duration::from_nanos(wall_ns.sum() as u64)) {
                Next::Continue(expected) => assert!(expected > done),
                last => return (done, last),
            }
            wall_ns.record(milliseconds[done as usize % 2] * 1_000_000);
        }
    }

    #[test]
    fn without_a_precision_the_count_is_fixed() {
        assert_eq!([ending(""), ending("-r 7")], [(1, Next::Stop), (7, Next::Stop)]);
    }

    /// The first n at which `t.ppf(0.975, n - 1) * sem(x) / mean(x)` is small enough, by SciPy.
    #[test]
    fn it_stops_at_the_first_interval_that_is_narrow_enough() {
        assert_eq!(ending("--precision 5%"), (19, Next::Stop));
        assert_eq!(ending("--precision 1%"), (388, Next::Stop));
    }

    #[test]
    fn early_agreement_does_not_end_it() {
        assert_eq!(ending_of("--precision 1%", [100, 100]), (10, Next::Stop));
        assert_eq!(ending_of("--precision 1% -r 25", [100, 100]), (25, Next::Stop));
    }

    #[test]
    fn a_limit_ends_it_with_a_warning_that_names_the_limit() {
        let cases = [
            (
                "--precision 1% --max-runs 20",
                20,
                "4.80% from the mean after 20 runs; raise --max-runs to allow about 462 runs",
            ),
            ("--precision 1% --max-time 0.4", 4, "it takes 10 runs to trust an interval; raise --max-time"),
            ("--precision 1% --max-time 400ms -r 12", 12, "raise --max-time"),
            ("--precision 0.01%", 600, "raise --max-time"),
        ];
        for (options, runs, part) in cases {
            let (done, last) = ending(options);
            assert!(
                done == runs && matches!(&last, Next::GiveUp(text) if text.contains(part)),
                "{done} {last:?}"
            );
        }
    }

    #[test]
    fn what_is_ambiguous_or_impossible_is_refused() {
        for text in ["", "1", "0.01", "0%", "-1%", "100%", "nan%", "inf%", "1,5%", "1%%"] {
            assert!(percentage(text).is_err(), "{text}");
        }
        for text in ["", "0", "0s", "-1", "nan", "1e400", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

        #[test]
        fn numbers_read_back(percent in 0.001..99.9_f64, minutes in 1..10_000_u64) {
            prop_assert_eq!(percentage(&format!("{percent}%")).ok(), Some(percent));
            for text in [format!("{minutes}min"), format!("{}s", minutes * 60), (minutes * 60).to_string()] {
                prop_assert_eq!(duration(&text).ok(), Some(Duration::from_secs(minutes * 60)));
            }
        }
    }
}
