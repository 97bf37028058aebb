//! Figures as people read them.

use std::num::NonZeroU64;

use itertools::Itertools;
use tallyprof_profile::{BaseUnit, Spread};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Count,
    Nanoseconds,
    Bytes,
    Hertz,
    Address,
    /// A position or a version, such as a line number.
    Ordinal,
    /// A fraction of 1.
    Share,
    /// A signed fraction of an earlier value.
    Change,
}

const TIME: (f64, &[&str]) = (1000.0, &["ns", "µs", "ms", "s"]);
const SIZE: (f64, &[&str]) = (1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);

impl From<BaseUnit> for Unit {
    fn from(unit: BaseUnit) -> Unit {
        [Unit::Count, Unit::Nanoseconds, Unit::Bytes][unit as usize]
    }
}

impl Unit {
    /// Statistics, and the counters that programs name, give their unit by the ending of their name.
    pub fn of(name: &str) -> Unit {
        match name.rsplit_once('_').map(|(_, ending)| ending) {
            Some("ns") => Unit::Nanoseconds,
            Some("bytes") => Unit::Bytes,
            Some("hz") => Unit::Hertz,
            Some("address") => Unit::Address,
            Some("version") => Unit::Ordinal,
            _ => Unit::Count,
        }
    }

    pub fn total(self, value: u128) -> String {
        match self {
            Unit::Count => grouped(value),
            Unit::Hertz => format!("{} Hz", grouped(value)),
            Unit::Address => format!("{value:#x}"),
            Unit::Ordinal => value.to_string(),
            Unit::Nanoseconds | Unit::Bytes | Unit::Share | Unit::Change => self.real(value as f64),
        }
    }

    pub fn mean(self, mean: Mean) -> String {
        match (mean.whole(), self) {
            (Some(whole), _) => self.total(whole),
            (None, Unit::Count) => with_decimals(mean),
            (None, _) => self.real(mean.to_f64()),
        }
    }

    pub fn real(self, value: f64) -> String {
        match self {
            Unit::Nanoseconds => scaled(value, TIME),
            Unit::Bytes => scaled(value, SIZE),
            Unit::Share if value > 0.0 && value < 0.0005 => "<0.1%".to_owned(),
            Unit::Share => format!("{:.1}%", value * 100.0),
            Unit::Change => signed_percent(value * 100.0),
            Unit::Hertz => format!("{} Hz", three_digits(value)),
            _ => three_digits(value),
        }
    }
}

pub(crate) fn grouped(value: impl Into<u128>) -> String {
    let digits = value.into().to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// `1 run`, `2,000 runs`.
pub(crate) fn counted(count: impl Into<u128>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// Two decimals, or as many more as keep the mean from passing for a whole number.
fn with_decimals(mean: Mean) -> String {
    let (whole, rest) = mean.divided();
    let fraction = rest as f64 / mean.count() as f64;
    let rounded = (2..=20).map(|decimals| format!("{fraction:.decimals$}"));
    let mut decimals =
        rounded.filter_map(|text| Some(text.trim_end_matches('0').strip_prefix("0.")?.to_owned()));
    let decimals = decimals.find(|digits| !digits.is_empty()).unwrap_or_else(|| "99".to_owned());
    format!("{}.{decimals}", grouped(whole))
}

fn scaled(mut value: f64, (step, names): (f64, &[&str])) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let mut level = 0;
    while value >= 999.5 && level + 1 < names.len() {
        value /= step;
        level += 1;
    }
    let is_exact = level == 0 && value.fract() == 0.0;
    format!("{} {}", if is_exact { value.to_string() } else { three_digits(value) }, names[level])
}

/// With as many decimals as keep a change from passing for none.
fn signed_percent(percent: f64) -> String {
    let sign = if percent < 0.0 { '-' } else { '+' };
    match percent.abs() {
        0.0 => "0%".to_owned(),
        f64::INFINITY => format!("{sign}∞"),
        size @ ..0.05 => format!("{sign}{size:.*}%", -size.log10().floor() as usize),
        size @ ..9.95 => format!("{sign}{size:.1}%"),
        size => format!("{sign}{}%", grouped(size.round() as u128)),
    }
}

fn three_digits(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        ..0.005 => "<0.01".to_owned(),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => grouped(value.round() as u128),
    }
}

/// A quotient that stays exact until it is shown.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mean {
    sum: u128,
    count: NonZeroU64,
}

impl Mean {
    pub fn new(sum: u128, count: u64) -> Option<Mean> {
        Some(Mean { sum, count: NonZeroU64::new(count)? })
    }

    pub fn of(spread: impl Into<Spread>) -> Option<Mean> {
        let spread = spread.into();
        Mean::new(spread.sum(), spread.count())
    }

    pub fn count(self) -> u64 {
        self.count.get()
    }

    /// The whole part, and what is left of the sum.
    pub fn divided(self) -> (u128, u128) {
        let count = u128::from(self.count());
        (self.sum / count, self.sum % count)
    }

    pub fn whole(self) -> Option<u128> {
        let (whole, rest) = self.divided();
        (rest == 0).then_some(whole)
    }

    pub fn to_f64(self) -> f64 {
        self.sum as f64 / self.count() as f64
    }

    /// The whole part and 64 bits of fraction: floats would take large counts that differ for equal.
    pub fn fixed_point(self) -> (u128, u64) {
        let (whole, rest) = self.divided();
        (whole, ((rest << 64) / u128::from(self.count())) as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [0, 7, 999, 1_000, 99_960, 999_499_999, 999_500_000, 86_400_000_000_000];
        let shown = ["0", "7 ns", "999 ns", "1.00 µs", "100 µs", "999 ms", "1.00 s", "86,400 s"];
        assert_eq!(times.map(|ns| Unit::Nanoseconds.total(ns)), shown);
        assert_eq!(
            [512, 1536, 3 << 30, 1 << 63].map(|bytes| Unit::Bytes.total(bytes)),
            ["512 B", "1.50 KiB", "3.00 GiB", "8.00 EiB"]
        );
    }

    #[test]
    fn a_mean_that_is_not_whole_never_looks_whole() {
        let shown = |sum, count| Unit::Count.mean(Mean::new(sum, count).unwrap());
        assert_eq!(shown(3000, 3), "1,000");
        assert_eq!(shown(3001, 2), "1,500.5");
        assert_eq!(shown(2, 3), "0.67");
        assert_eq!(shown(1, 1000), "0.001");
        assert_eq!(shown(9_999, 10_000), "0.9999");
        assert_eq!(shown(2 * 10_u128.pow(18) + 1, 2), "1,000,000,000,000,000,000.5");
    }

    #[test]
    fn a_change_has_its_sign_and_never_rounds_to_none() {
        let changes = [0.0, 0.000_002, -0.012_3, 0.099_96, -1.0, 24.0, f64::INFINITY];
        let shown = ["0%", "+0.0002%", "-1.2%", "+10%", "-100%", "+2,400%", "+∞"];
        assert_eq!(changes.map(|change| Unit::Change.real(change)), shown);
    }

    #[test]
    fn a_small_share_is_not_zero() {
        assert_eq!([0.0, 0.0001, 0.25].map(|share| Unit::Share.real(share)), ["0.0%", "<0.1%", "25.0%"]);
    }
}
