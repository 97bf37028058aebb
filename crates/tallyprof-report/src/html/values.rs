//! Texts and figures as the page's scripts read them.

use serde::{Serialize, Serializer};
use tallyprof_profile::{BaseUnit, Spread};

use crate::units::{Mean, Unit};
use crate::visible::visible;

/// Beyond this, JavaScript's numbers skip integers.
const LARGEST_EXACT: u128 = 1 << 53;

/// Other people's text, with its hidden characters written out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Text(String);

impl<T: AsRef<str>> From<T> for Text {
    fn from(text: T) -> Self {
        Text(visible(text.as_ref()).into_owned())
    }
}

/// A number, or the digits of a count that is too large for one.
#[derive(Clone, Copy, Debug)]
pub(super) enum Amount {
    Whole(u128),
    Real(f64),
}

pub(super) fn unit_name(unit: Unit) -> &'static str {
    match unit {
        Unit::Nanoseconds => "ns",
        Unit::Bytes => "bytes",
        _ => "count",
    }
}

impl Amount {
    /// Only a count's fraction is worth its room.
    pub fn of(mean: Mean, unit: BaseUnit) -> Amount {
        if unit == BaseUnit::Count { mean.into() } else { Amount::rounded(mean.to_f64()) }
    }

    /// To the nearest whole, for times: their further digits are noise, and would not compress.
    pub fn rounded(value: f64) -> Amount {
        Amount::Whole(value.round() as u128)
    }
}

impl From<u64> for Amount {
    fn from(whole: u64) -> Self {
        Amount::Whole(whole.into())
    }
}

impl From<Mean> for Amount {
    fn from(mean: Mean) -> Self {
        mean.whole().map_or(Amount::Real(mean.to_f64()), Amount::Whole)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Amount::Whole(whole) if whole > LARGEST_EXACT => serializer.collect_str(&whole),
            Amount::Whole(whole) => serializer.serialize_u128(whole),
            Amount::Real(real) => serializer.serialize_f64(real),
        }
    }
}

/// Null if nothing was measured, a single value alone, and else `[n, mean, stddev, min, max]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct PackedSpread(pub Option<Spread>);

impl Serialize for PackedSpread {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some((spread, mean)) = self.0.and_then(|spread| Some((spread, Amount::from(Mean::of(spread)?))))
        else {
            return serializer.serialize_none();
        };
        if spread.count() == 1 {
            return mean.serialize(serializer);
        }
        let summary = spread.summary().unwrap_or_default();
        let [min, max] = [summary.min(), summary.max()].map(|end| end.map(Amount::from));
        (spread.count(), mean, summary.stddev().map(|it| it as f32), min, max).serialize(serializer)
    }
}

/// `None` for a column in which nothing was measured.
pub(super) fn column(spreads: impl Iterator<Item = Option<Spread>>) -> Option<Vec<PackedSpread>> {
    let spreads: Vec<_> = spreads.map(PackedSpread).collect();
    spreads.iter().any(|spread| spread.0.is_some()).then_some(spreads)
}
