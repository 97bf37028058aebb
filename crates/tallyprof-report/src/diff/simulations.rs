//! Seeded simulations of a program with 1,000 functions, whose true changes are known.
//!
//! `TRIALS=2000 cargo test -p tallyprof-report --lib simulations -- --nocapture` prints closer rates.

use fastrand::Rng;
use tallyprof_profile::metrics::CPU;

use super::figure::{Figure, Noise, Series, Subject};
use super::judge::{self, Row, Verdict};

const FUNCTIONS: usize = 1000;
const DEFAULT_TRIALS: u32 = 200;
const PERIOD_NS: f64 = 1e6;

/// A deviate with a standard deviation of 1.
type Draw = fn(&mut Rng) -> f64;

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

fn exponential(random: &mut Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}

/// Mostly quiet, and one time in ten far slower.
fn spikes(random: &mut Rng) -> f64 {
    if random.f64() < 0.1 { 2.3 * exponential(random) } else { 0.1 * normal(random) }
}

fn poisson(mean: f64, random: &mut Rng) -> f64 {
    if mean > 30.0 {
        return (mean + mean.sqrt() * normal(random)).round().max(0.0);
    }
    let (mut count, mut product, limit) = (0.0, random.f64(), (-mean).exp());
    while product > limit {
        (count, product) = (count + 1.0, product * random.f64());
    }
    count
}

#[derive(Clone, Copy)]
struct World {
    runs: [usize; 2],
    paired: bool,
    noise: Draw,
    /// Deviations, as fractions: of the machine from pair to pair, from run to run, and of one function.
    drift: f64,
    machine: f64,
    own: f64,
    samples: f64,
    /// The n-th function's time goes as 1/n to this power. At 1.1 the first has a fifth of the time.
    steepness: f64,
    /// New time over old time, by function.
    ratio: fn(usize) -> f64,
}

const NOISY: World = World {
    runs: [10, 10],
    paired: true,
    noise: normal,
    drift: 0.15,
    machine: 0.1,
    own: 0.05,
    samples: 2000.0,
    steepness: 1.12,
    ratio: |_| 1.0,
};

impl World {
    fn figures(&self, names: &'static [String], random: &mut Rng) -> Vec<Figure<'static>> {
        let weights: Vec<_> = (1..=FUNCTIONS).map(|rank| (rank as f64).powf(-self.steepness)).collect();
        let scale = self.samples / weights.iter().sum::<f64>();
        let mut factor = |deviation: f64| (1.0 + deviation * (self.noise)(random)).max(0.1);
        let drifts: Vec<_> = (0..self.runs[0].max(self.runs[1]))
            .map(|_| factor(self.drift * f64::from(self.paired)))
            .collect();
        let speeds = self
            .runs
            .map(|runs| drifts[..runs].iter().map(|drift| drift * factor(self.machine)).collect::<Vec<_>>());
        let times = [0, 1].map(|side| {
            let each_run = |function: usize| {
                let mean = scale * weights[function] * if side == 1 { (self.ratio)(function) } else { 1.0 };
                let time = |speed: &f64| {
                    let own = (1.0 + self.own * (self.noise)(random)).max(0.1);
                    (poisson(mean * speed * own, random) * PERIOD_NS) as u64
                };
                speeds[side].iter().map(time).collect::<Vec<_>>()
            };
            (0..FUNCTIONS).map(each_run).collect::<Vec<_>>()
        });
        let wholes =
            [0, 1].map(|side| times[side].iter().flatten().sum::<u64>() as f64 / self.runs[side] as f64);
        let series = |side: usize, values: &[u64]| {
            let noise = Noise::Sampling { period: PERIOD_NS, whole: wholes[side] };
            Some(Series::new(values.iter().copied().collect(), values, values.len() as u64, noise))
        };
        let figure = |function: usize| {
            let subject = Subject { name: &names[function], ..Subject::default() };
            Figure::new(
                subject,
                "self_ns",
                &CPU,
                "".into(),
                [0, 1].map(|side| series(side, &times[side][function])),
            )
        };
        (0..FUNCTIONS).map(figure).collect()
    }

    /// The share of diffs for which `happens` holds. The threshold is 0, so `same` hides nothing.
    #[track_caller]
    fn rate(&self, happens: impl Fn(&[Row<'_>]) -> bool) -> f64 {
        let names = (0..FUNCTIONS).map(|function| function.to_string()).collect::<Vec<_>>().leak();
        let mut random = Rng::with_seed(7);
        let trial = |_: &u32| {
            let functions = &super::kinds::FUNCTIONS;
            happens(&judge::rows(
                vec![(functions, self.figures(names, &mut random))],
                self.paired,
                0.0,
                super::evidence::ALPHA,
            ))
        };
        let trials = std::env::var("TRIALS").map_or(DEFAULT_TRIALS, |trials| trials.parse().unwrap());
        let rate = (0..trials).filter(trial).count() as f64 / f64::from(trials);
        println!("{:.1}% at {}", rate * 100.0, std::panic::Location::caller());
        rate
    }

    fn true_ratio(&self, row: &Row<'_>) -> f64 {
        (self.ratio)(row.figure.subject.name.parse().unwrap())
    }

    /// How often any interval at all misses the truth.
    #[track_caller]
    fn error_rate(&self) -> f64 {
        let misses = |row: &Row<'_>| match row.bounds {
            Some([low, high]) => !(low..=high).contains(&(self.true_ratio(row) - 1.0)),
            None => row.verdict.is_change() && self.true_ratio(row) == 1.0,
        };
        self.rate(|rows| rows.iter().any(misses))
    }
}

#[test]
fn pairs_of_an_unchanged_program_raise_an_alarm_at_most_one_time_in_twenty() {
    assert!(NOISY.error_rate() <= 0.05);
    assert!(World { noise: exponential, own: 0.2, samples: 50_000.0, ..NOISY }.error_rate() <= 0.05);
    assert!(World { noise: spikes, ..NOISY }.error_rate() <= 0.05);
}

#[test]
fn so_do_separate_runs_few_runs_and_few_samples() {
    let skewed = World { noise: exponential, ..NOISY };
    assert!(World { paired: false, ..skewed }.error_rate() <= 0.05);
    assert!(World { paired: false, runs: [5, 20], ..skewed }.error_rate() <= 0.05);
    assert!(World { runs: [3, 3], ..skewed }.error_rate() <= 0.05);
    assert!(World { samples: 20.0, ..skewed }.error_rate() <= 0.05);
}

#[test]
fn the_correction_is_no_stricter_than_it_has_to_be() {
    // With independent noise alone, Bonferroni's bound is nearly reached.
    let rate = World { drift: 0.0, machine: 0.0, own: 0.1, samples: 1e6, ..NOISY }.error_rate();
    assert!((0.01..=0.05).contains(&rate));
}

#[test]
fn half_as_much_again_in_a_fifth_of_the_time_is_found_and_listed_first() {
    let world = World { noise: spikes, ratio: |function| if function == 0 { 1.5 } else { 1.0 }, ..NOISY };
    let is_found =
        |row: &Row<'_>| world.true_ratio(row) > 1.0 && row.bounds.is_some_and(|[low, _]| low > 0.05);
    assert!(world.rate(|rows| rows[0].verdict == Verdict::Worse && is_found(&rows[0])) >= 0.9);
}

#[test]
fn the_rest_of_the_run_finds_what_a_function_alone_would_not() {
    let world = World { machine: 0.15, ratio: |function| if function == 2 { 1.3 } else { 1.0 }, ..NOISY };
    let is_clear = |row: &Row<'_>| row.evidence.is_some_and(|it| it.own.p_value(1.0) < it.alpha);
    let alone = world.rate(|rows| rows.iter().any(|row| world.true_ratio(row) > 1.0 && is_clear(row)));
    let with_rest = world.rate(|rows| world.true_ratio(&rows[0]) > 1.0 && rows[0].verdict == Verdict::Worse);
    assert!(with_rest > alone + 0.15);
}

#[test]
fn a_speed_up_does_not_make_the_others_worse() {
    let is_any_worse = |rows: &[Row<'_>]| rows.iter().any(|row| row.verdict == Verdict::Worse);
    // The first function has most of the time here. Small speed-ups are the ones that hide in noise.
    let world = World { steepness: 2.0, own: 0.02, samples: 20_000.0, ..NOISY };
    assert!(World { ratio: |it| if it == 0 { 0.5 } else { 1.0 }, ..world }.rate(is_any_worse) <= 0.05);
    assert!(World { ratio: |it| if it == 0 { 0.92 } else { 1.0 }, ..world }.rate(is_any_worse) <= 0.05);
    assert!(World { ratio: |it| if it % 3 != 1 { 0.93 } else { 1.0 }, ..world }.rate(is_any_worse) <= 0.05);
}

#[test]
fn a_slowdown_of_everything_shows_or_is_not_denied() {
    assert!(World { ratio: |_| 1.4, ..NOISY }.rate(|rows| rows[0].verdict == Verdict::Worse) >= 0.9);
    assert!(World { ratio: |_| 1.08, ..NOISY }.error_rate() <= 0.05);
}
