//! What phases and counters came to in one run, which is what a diff may test.

use std::collections::BTreeMap;

/// Reports every event of its kind, so a name that it does not give did not occur.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MarkSource {
    /// A recording, of the program's markers.
    Markers,
    /// A log of OpenJ9, of its pauses and operations.
    OpenJ9,
    /// A log of HotSpot, of its pauses. What else it holds depends on its level of detail.
    HotSpot,
}

/// A bit for each [`MarkSource`].
pub(crate) type MarkSources = u32;

impl MarkSource {
    pub(crate) fn bit(self) -> MarkSources {
        1 << self as u32
    }
}

/// A figure of a phase or counter for one whole run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Measure {
    /// How often a phase occurred.
    Occurrences,
    /// The spans of its occurrences, added up.
    SpanNs,
    /// Their busy time, added up.
    BusyNs,
    /// A counter's total.
    Total,
    /// A peak.
    Peak,
    /// The number of observations.
    Observations,
    /// Their sum.
    ObservedSum,
    /// Their mean, rounded.
    ObservedMean,
    /// How often a tag had one value.
    Tagged,
}

impl Measure {
    /// In the order of their numbers in a file.
    pub(crate) const ALL: [Measure; 9] = [
        Measure::Occurrences,
        Measure::SpanNs,
        Measure::BusyNs,
        Measure::Total,
        Measure::Peak,
        Measure::Observations,
        Measure::ObservedSum,
        Measure::ObservedMean,
        Measure::Tagged,
    ];

    /// Whether a run in which the name did not occur has 0 for it.
    pub(crate) fn is_sum(self) -> bool {
        !matches!(self, Measure::Peak | Measure::ObservedMean)
    }
}

pub(crate) type AmountKey = (String, Measure);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Amount {
    pub value: u128,
    pub sources: MarkSources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunMarks {
    /// Those that watched every rank.
    pub sources: MarkSources,
    pub amounts: BTreeMap<AmountKey, Amount>,
}

impl RunMarks {
    pub fn add(&mut self, key: AmountKey, amount: Amount) {
        let is_peak = key.1 == Measure::Peak;
        let ours = self.amounts.entry(key).or_default();
        ours.value =
            if is_peak { ours.value.max(amount.value) } else { ours.value.saturating_add(amount.value) };
        ours.sources |= amount.sources;
    }

    pub fn add_ranks(&mut self, ranks: &RunMarks) {
        self.sources &= ranks.sources;
        ranks.amounts.iter().for_each(|(key, &amount)| self.add(key.clone(), amount));
    }

    /// `None` if the run lacks it. A sum over only some of the ranks would pass for the whole job's.
    pub fn get(&self, name: &str, measure: Measure) -> Option<u64> {
        let whole = |measure| {
            let amount = self.amounts.get(&(name.to_owned(), measure))?;
            (amount.sources & !self.sources == 0).then_some(amount.value)
        };
        let value = match measure {
            Measure::ObservedMean => {
                let count = whole(Measure::Observations)?;
                whole(Measure::ObservedSum)?.saturating_add(count / 2).checked_div(count)?
            }
            _ => whole(measure)?,
        };
        Some(u64::try_from(value).unwrap_or(u64::MAX))
    }
}
