//! From the counts of folded stacks, which have no unit and may have fractions, to whole nanoseconds.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Fact, FunctionId, Profile, RunBuilder, Statistic};

use crate::error::Fault;
use crate::format::Options;
use crate::input::Line;

/// The unit of a file with fractions, which nanoseconds would round away.
const MILLISECOND: u64 = 1_000_000;
/// The most that rounding may move, as a share of all time.
const TOLERANCE: f64 = 0.001;
const AS_NANOSECONDS: &str = "folded stacks state no unit, so a count of 1 is taken for 1 ns: shares are right, but \
    times only if the counts are nanoseconds; give report or merge --folded-unit, such as 10ms for samples at 100 Hz";
const AS_MILLISECONDS: &str = "folded stacks state no unit and these have fractions, so a count of 1 is taken for \
    1 ms: shares are right, but times only if the counts are milliseconds; give report or merge --folded-unit, such as 1s";

/// Checks that profiles which are merged or compared took all counts without a unit for the same time.
///
/// # Errors
/// If not. [`Options::folded_has_fractions`] mends that for files that can be read again.
pub fn check_folded_units(profiles: &[&Profile]) -> Result<(), Fault> {
    let is_used = |unit: &&str| profiles.iter().any(|profile| profile.has_fact(Fact::Warning, unit));
    if [AS_NANOSECONDS, AS_MILLISECONDS].iter().all(is_used) {
        let problem =
            "some of the folded stacks were read as nanoseconds, and those with fractions as milliseconds";
        return Err(Fault::whole(problem, "read or convert them all with one --folded-unit"));
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) enum Count {
    Whole(u64),
    Real(f64),
}

impl Count {
    /// Whether `text` is meant as one.
    pub fn is_written(text: &[u8]) -> bool {
        let is_plain = |part: &[u8]| {
            part.iter().any(u8::is_ascii_digit) && part.iter().all(|it| b"0123456789.,+-".contains(it))
        };
        text.splitn(2, |letter| b"eE".contains(letter)).all(is_plain)
    }

    pub fn parse(line: &Line<'_>, text: &[u8]) -> Result<Count, Fault> {
        let text = String::from_utf8_lossy(text);
        let fault = |problem: &str, remedy| line.fault(format!("the count {text} {problem}"), remedy);
        text.parse().map(Count::Whole).or_else(|_| match text.parse::<f64>() {
            Ok(value) if value < 0.0 => Err(fault("is negative", "give each side to `tallyprof diff`")),
            Ok(value) => Ok(Count::Real(value)),
            Err(_) => Err(fault("is ambiguous", "write it with no separator but a decimal point")),
        })
    }
}

/// The counts of one file.
pub(super) struct Counts {
    unit_ns: u64,
    is_unit_given: bool,
    has_fractions: bool,
    all_ns: u64,
    /// What rounding has left of each innermost function's time, for its next stack.
    remainders: FxHashMap<FunctionId, f64>,
}

impl Counts {
    pub fn new(options: &Options) -> Counts {
        let assumed = if options.folded_has_fractions { MILLISECOND } else { 1 };
        Counts {
            unit_ns: options.folded_unit_ns.unwrap_or(assumed),
            is_unit_given: options.folded_unit_ns.is_some(),
            has_fractions: false,
            all_ns: 0,
            remainders: FxHashMap::default(),
        }
    }

    /// If `count` calls for a larger unit, the factor by which all time before it has to grow.
    pub fn fit_unit(&mut self, count: Count) -> Option<u64> {
        self.has_fractions |= matches!(count, Count::Real(value) if value.fract() > 0.0);
        (self.has_fractions && !self.is_unit_given && self.unit_ns == 1).then(|| {
            (self.unit_ns, self.all_ns) = (MILLISECOND, self.all_ns.saturating_mul(MILLISECOND));
            MILLISECOND
        })
    }

    /// The nanoseconds of a stack that ends in `leaf`. `None` if the file's total would pass 64 bits.
    pub fn add(&mut self, count: Count, leaf: FunctionId) -> Option<u64> {
        let ns = match count {
            Count::Whole(count) => count.checked_mul(self.unit_ns)?,
            Count::Real(count) => {
                let remainder = self.remainders.entry(leaf).or_default();
                let exact = count * self.unit_ns as f64 + *remainder;
                let ns = exact.round().max(0.0);
                *remainder = exact - ns;
                (ns < u64::MAX as f64).then_some(ns as u64)?
            }
        };
        self.all_ns = self.all_ns.checked_add(ns).filter(|&all| all < u64::MAX)?;
        Some(ns)
    }

    pub fn finish(self, run: &mut RunBuilder) -> Result<(), Fault> {
        if self.remainders.values().map(|ns| ns.abs()).sum::<f64>() > self.all_ns as f64 * TOLERANCE {
            let problem = "its counts are too small to be kept in whole nanoseconds";
            return Err(Fault::whole(problem, "give a larger --folded-unit, such as 1s"));
        }
        if !self.is_unit_given {
            run.fact(Fact::Warning, if self.unit_ns == 1 { AS_NANOSECONDS } else { AS_MILLISECONDS });
        } else if self.unit_ns > 1 && !self.has_fractions {
            // From these, `diff` learns how little a difference of one count means.
            run.account(Statistic::Samples, self.all_ns / self.unit_ns);
            run.account(Statistic::SampledNs, self.all_ns);
        }
        Ok(())
    }
}
