//! What a diff compares: one figure of one thing, on both sides.

use tallyprof_stats::Summary;

use super::ratio::{Moments, Ratio, covariance};
use crate::units::Unit;

/// Times below this share of the whole, on both sides, are not tested: there are so many of them
/// that correcting for them would hide the changes that matter.
pub(super) const LEAST_SHARE: f64 = 0.01;
/// The variance, in steps, that rounding to whole steps at both ends of a stretch causes.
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

/// How a figure was obtained, which limits how well it can be known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    /// Every event was counted, and the program alone decides the number. One run is evidence.
    Counted,
    /// Read from a clock or a counter that the machine affects.
    Measured,
    /// A part of `whole_ns`, the mean time of a run, estimated from a sample every `period_ns`.
    Sampled { period_ns: f64, whole_ns: f64 },
}

/// A figure over the runs of one side.
#[derive(Clone, Debug)]
pub(super) struct Series {
    pub summary: Summary,
    /// Earliest run first. Empty unless every run measured it and the profile kept them all.
    pub values: Vec<f64>,
    pub method: Method,
}

impl Series {
    /// `values` are those that the profile kept, of its `runs` runs.
    pub fn new(summary: Summary, values: &[u64], runs: u64, method: Method) -> Series {
        let is_complete = values.len() as u64 == runs;
        let values = values.iter().filter(|_| is_complete).map(|&value| value as f64).collect();
        Series { summary, values, method }
    }

    pub fn mean(&self) -> f64 {
        self.summary.mean().unwrap_or(0.0)
    }

    fn is_slight(&self) -> bool {
        matches!(self.method, Method::Sampled { whole_ns, .. } if self.mean() <= 0.0 || self.mean() < LEAST_SHARE * whole_ns)
    }

    fn moments(&self, unit: Unit) -> Option<Moments> {
        let least_variance = match self.method {
            Method::Sampled { period_ns, whole_ns } => {
                let elsewhere = (1.0 - self.mean() / whole_ns).max(0.0);
                period_ns * (self.mean() * elsewhere + period_ns * ROUNDING_VARIANCE)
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
}

#[derive(Clone, Debug)]
pub(super) struct Figure<'a> {
    pub subject: Subject<'a>,
    /// Its ending gives the unit.
    pub metric: &'a str,
    /// Old and new. `None` was not measured.
    pub sides: [Option<Series>; 2],
}

impl Figure<'_> {
    pub fn unit(&self) -> Unit {
        match Unit::of(self.metric) {
            unit @ (Unit::Nanoseconds | Unit::Bytes) => unit,
            _ => Unit::Count,
        }
    }

    pub fn is_time(&self) -> bool {
        self.unit() == Unit::Nanoseconds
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
            least == most && old.method == Method::Measured
        })
    }

    /// Whether it is too small a part of the time to be tested.
    pub fn is_slight(&self) -> bool {
        self.sides.iter().flatten().all(Series::is_slight)
    }

    /// Whether both sides measured it, and it is large enough to matter.
    pub fn is_comparable(&self) -> bool {
        self.both().is_some() && !self.is_slight()
    }

    /// The old and the new value, if it is a count on which each side's runs agree.
    pub fn exact(&self) -> Option<[u64; 2]> {
        let constant = |series: &Series| {
            let summary = &series.summary;
            summary.min().filter(|_| series.method == Method::Counted && summary.min() == summary.max())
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
            old: old.moments(self.unit())?,
            new: new.moments(self.unit())?,
            covariance: has_pairs.then(|| covariance(&old.values, &new.values)),
        })
    }
}
