//! What a diff compares: one figure of one thing, on both sides.

use std::rc::Rc;

use tallyprof_profile::{Method, Metric};
use tallyprof_stats::Summary;

use super::ratio::{Moments, Ratio, covariance};
use crate::units::Unit;

/// Sampled costs below this share of the whole, on both sides, are not tested: there are so many of them
/// that correcting for them would hide the changes that matter.
pub(super) const LEAST_SHARE: f64 = 0.01;
/// By chance, this many samples all fall on one side about one time in 2,000.
pub(super) const TELLING_SAMPLES: f64 = 12.0;
/// The variance, in steps, that rounding to whole steps at both ends of an interval causes.
const ROUNDING_VARIANCE: f64 = 1.0 / 6.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Old,
    New,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Old, Side::New];

    pub fn name(self) -> &'static str {
        ["old", "new"][self as usize]
    }
}

/// What limits how well a figure can be known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Noise {
    /// The program alone decides it. One run is evidence.
    None,
    /// It is counted exactly, but threads or the clock may make the next run count otherwise.
    Scheduling,
    Machine,
    /// It is a part of `whole`, the mean of a run, estimated from a sample every `period`.
    Sampling {
        period: f64,
        whole: f64,
    },
}

impl Noise {
    pub fn of(metric: &Metric, period: f64, whole: f64) -> Noise {
        match metric.method {
            Method::Exact => Noise::None,
            Method::Measured => Noise::Machine,
            Method::Sampled => Noise::Sampling { period, whole },
        }
    }
}

/// A figure over the runs of one side.
#[derive(Clone, Debug)]
pub(super) struct Series {
    pub summary: Summary,
    /// Earliest run first. Empty unless every run measured it and the profile kept them all.
    pub values: Vec<f64>,
    pub noise: Noise,
}

impl Series {
    /// `values` are those that the profile kept, of its `runs` runs.
    pub fn new(summary: Summary, values: &[u64], runs: u64, noise: Noise) -> Series {
        let is_complete = values.len() as u64 == runs;
        let values = values.iter().filter(|_| is_complete).map(|&value| value as f64).collect();
        Series { summary, values, noise }
    }

    pub fn varies(&self) -> bool {
        self.summary.min() != self.summary.max()
    }

    /// Each run's value changed, if they are all known.
    pub fn map(&self, change: impl Fn(usize, f64) -> f64) -> Option<Series> {
        let values = Vec::from_iter(
            self.values.iter().enumerate().map(|(run, &it)| change(run, it).round().max(0.0) as u64),
        );
        (!values.is_empty())
            .then(|| Series::new(values.iter().copied().collect(), &values, values.len() as u64, self.noise))
    }

    /// With so many times `other` added in each run.
    pub fn plus(&self, factor: f64, other: &Series) -> Option<Series> {
        self.map(|run, value| value + factor * other.values.get(run).unwrap_or(&0.0))
            .filter(|it| it.values.len() == other.values.len())
    }

    pub fn mean(&self) -> f64 {
        self.summary.mean().unwrap_or(0.0)
    }

    fn is_slight(&self) -> bool {
        matches!(self.noise, Noise::Sampling { whole, .. } if self.mean() <= 0.0 || self.mean() < LEAST_SHARE * whole)
    }

    fn moments(&self, unit: Unit) -> Option<Moments> {
        let least_variance = match self.noise {
            Noise::Sampling { period, whole } => {
                let elsewhere = (1.0 - self.mean() / whole).max(0.0);
                period * (self.mean() * elsewhere + period * ROUNDING_VARIANCE)
            }
            _ if unit == Unit::Count => ROUNDING_VARIANCE,
            _ => 0.0,
        };
        Some(Moments { least_variance, ..Moments::of_summary(&self.summary)? })
    }
}

/// The thing that a figure belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Subject<'a> {
    pub name: &'a str,
    /// Tells it from others of its name, as in ` [util.c]`.
    pub tag: String,
    pub module: Option<&'a str>,
    pub file: Option<&'a str>,
    /// The side that saw it, if the other looked and did not.
    pub only_in: Option<Side>,
    /// The indices of the matches of its functions.
    pub matches: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Figure<'a> {
    pub subject: Subject<'a>,
    /// Its field, and another name that `--fail-on` takes.
    pub metric: &'a str,
    pub label: &'a str,
    pub unit: Unit,
    pub more_is_worse: bool,
    /// Of the table in which it belongs.
    pub heading: Rc<str>,
    /// Old and new. `None` was not measured.
    pub sides: [Option<Series>; 2],
    /// It is counted, and too small a part of the whole to fail a gate alone.
    pub is_minor: bool,
    /// Its change is not the program's doing, or is judged in another row. It cannot fail.
    pub is_excused: bool,
    /// It is time for which a thread did not run. Whole runs show what that costs, so `time` does not stand for it.
    pub is_off_cpu: bool,
}

impl<'a> Figure<'a> {
    pub fn new(
        subject: Subject<'a>,
        field: &'a str,
        metric: &Metric,
        heading: Rc<str>,
        sides: [Option<Series>; 2],
    ) -> Self {
        let (unit, more_is_worse) = (metric.unit.into(), metric.more_is_worse);
        Figure {
            subject,
            metric: field,
            label: field,
            unit,
            more_is_worse,
            heading,
            sides,
            is_minor: false,
            is_excused: false,
            is_off_cpu: false,
        }
    }

    pub fn is_sampled(&self) -> bool {
        self.sides.iter().flatten().any(|series| matches!(series.noise, Noise::Sampling { .. }))
    }

    pub fn is_counted(&self) -> bool {
        self.sides.iter().flatten().all(|series| [Noise::None, Noise::Scheduling].contains(&series.noise))
    }

    pub fn is_time(&self) -> bool {
        self.unit == Unit::Nanoseconds
    }

    pub fn both(&self) -> Option<[&Series; 2]> {
        Some([self.sides[0].as_ref()?, self.sides[1].as_ref()?])
    }

    pub fn is_repeated(&self) -> bool {
        self.both().is_some_and(|sides| sides.iter().all(|series| series.summary.count() > 1))
    }

    /// Whether every run of both sides gave one value. Samples may do so by chance.
    pub fn never_varies(&self) -> bool {
        self.both().is_some_and(|[old, new]| {
            let (least, most) =
                (old.summary.min().min(new.summary.min()), old.summary.max().max(new.summary.max()));
            least == most && [Noise::Machine, Noise::Scheduling].contains(&old.noise)
        })
    }

    /// Whether it is too small a part of the whole to be tested.
    pub fn is_slight(&self) -> bool {
        self.sides.iter().flatten().all(Series::is_slight)
            || (self.is_minor && self.exact().is_none() && !self.never_varies())
    }

    /// Whether both sides measured it, and it is large enough to matter.
    pub fn is_comparable(&self) -> bool {
        self.both().is_some() && !self.is_slight()
    }

    /// The old and the new value, if it is a count on which each side's runs agree.
    pub fn exact(&self) -> Option<[u64; 2]> {
        let constant = |series: &Series| {
            let summary = &series.summary;
            summary.min().filter(|_| series.noise == Noise::None && summary.min() == summary.max())
        };
        let [old, new] = self.both()?;
        Some([constant(old)?, constant(new)?])
    }

    /// New mean less old mean, or 0 if either was not measured.
    pub fn gain(&self) -> f64 {
        self.both().map_or(0.0, |[old, new]| new.mean() - old.mean())
    }

    /// As a fraction of the old mean. `None` from 0.
    pub fn change(&self) -> Option<f64> {
        let [old, _] = self.both().filter(|[old, _]| old.mean() > 0.0)?;
        // Floats would take large counts that differ for equal.
        let exact_gain = self.exact().map(|[old, new]| (i128::from(new) - i128::from(old)) as f64);
        Some(exact_gain.unwrap_or(self.gain()) / old.mean())
    }

    /// [`Figure::change`], for a sentence about a figure that did change.
    pub fn change_text(&self) -> String {
        self.change().map_or("from 0".to_owned(), |change| Unit::Change.real(change))
    }

    /// What a test needs. `None` unless both sides measured it at least twice.
    pub fn ratio(&self, paired: bool) -> Option<Ratio> {
        let [old, new] = self.both()?;
        let has_pairs = paired && !old.values.is_empty() && !new.values.is_empty();
        Some(Ratio {
            old: old.moments(self.unit)?,
            new: new.moments(self.unit)?,
            covariance: has_pairs.then(|| covariance(&old.values, &new.values)),
        })
    }
}

/// What a diff knows of a kind of thing.
#[derive(Debug)]
pub(super) struct Kind {
    /// The `kind` of its rows.
    pub name: &'static str,
    /// Heads the column of names.
    pub noun: &'static str,
    /// Whether its figures of a sampled metric are disjoint parts of a run's.
    pub has_parts: bool,
    /// Its times' claim on the chance of a false alarm. Any kind's other figures have a claim of 1.
    pub weight_of_times: f64,
    /// Whether it has many rows, to be sorted by verdict and size, or few, to be kept in their order.
    pub is_ranked: bool,
    /// Up to how many runs a profile keeps each run's value.
    pub kept_runs: u64,
}
