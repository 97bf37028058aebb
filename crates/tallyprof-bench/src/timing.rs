//! Times a job's commands in interleaved rounds.
//!
//! A machine's speed drifts by more than the overheads in question, so a command is compared only with
//! the plain run of its own round.

use std::num::NonZeroUsize;
use std::process::Child;
use std::time::Duration;

use anyhow::Result;

use crate::jobs::{Job, Measure};
use crate::quartiles::Quartiles;
use crate::runner::{Failure, Run, Runner, Trial};

pub struct Timings {
    pub rounds: NonZeroUsize,
    pub plain_milliseconds: f64,
    /// In the order of the job's contenders.
    pub contenders: Vec<Result<Timing, Failure>>,
}

/// One contender's medians over the rounds.
pub struct Timing {
    pub milliseconds: f64,
    pub times_plain: Quartiles,
    pub file_bytes: f64,
}

pub fn measure(job: &Job, runner: &Runner, rounds: NonZeroUsize) -> Result<Timings> {
    let mut trial = Trial::new(runner, job.program, job.arguments)?;
    trial.ends_at_output = matches!(job.measure, Measure::TimeToOutput(_));
    let mut plain = Vec::new();
    let mut outcomes: Vec<Result<Vec<Run>, Failure>> =
        job.contenders.iter().map(|_| Ok(Vec::new())).collect();
    for round in 0..rounds.get() {
        // The plain program has the place after the last contender.
        for place in running_order(job.contenders.len() + 1, round) {
            match outcomes.get_mut(place) {
                None => plain.push(trial.run_plain()?),
                Some(Ok(_)) if round > 0 && job.contenders[place].is_slow() => {}
                Some(Ok(runs)) => match trial.run(&job.contenders[place], Child::wait) {
                    Ok(run) => runs.push(run),
                    Err(failure) => outcomes[place] = Err(failure),
                },
                Some(Err(_)) => {}
            }
        }
    }
    let contenders = outcomes.into_iter().map(|runs| Ok(summarise(&runs?, &plain))).collect();
    Ok(Timings { rounds, plain_milliseconds: median_milliseconds(plain), contenders })
}

/// The places of all rounds, in the order in which they run.
pub fn interleaved(places: usize, rounds: NonZeroUsize) -> impl Iterator<Item = usize> {
    (0..rounds.get()).flat_map(move |round| running_order(places, round))
}

/// Shuffled, so that no command always runs first, or after the same other. It is the same in every benchmark.
fn running_order(places: usize, round: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..places);
    fastrand::Rng::with_seed(round as u64).shuffle(&mut order);
    order
}

fn summarise(runs: &[Run], plain: &[Duration]) -> Timing {
    Timing {
        milliseconds: median_milliseconds(runs.iter().map(|run| run.wall)),
        times_plain: Quartiles::of(
            runs.iter().zip(plain).map(|(run, &plain)| run.wall.div_duration_f64(plain)),
        ),
        file_bytes: Quartiles::of(runs.iter().map(|run| run.file_bytes as f64)).median,
    }
}

fn median_milliseconds(walls: impl IntoIterator<Item = Duration>) -> f64 {
    Quartiles::of(walls.into_iter().map(|wall| wall.as_secs_f64() * 1e3)).median
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_runs_all_and_each_command_follows_every_other() {
        let orders = Vec::from_iter((0..20).map(|round| running_order(4, round)));
        assert!(orders.iter().all(|order| order.len() == 4 && (0..4).all(|place| order.contains(&place))));
        let pairs = std::collections::BTreeSet::from_iter(orders.iter().flat_map(|order| order.windows(2)));
        assert_eq!(pairs.len(), 4 * 3);
    }

    #[test]
    fn ratios_are_taken_within_a_round() {
        let runs = [2, 3, 8].map(|seconds| Run { wall: Duration::from_secs(seconds), file_bytes: seconds });
        let timing = summarise(&runs, &[1, 3, 4].map(Duration::from_secs));
        // The ratio of the medians would be 1.
        assert_eq!(timing.times_plain.median, 2.0);
        assert_eq!((timing.milliseconds, timing.file_bytes), (3000.0, 3.0));
    }
}
