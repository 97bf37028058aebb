//! A cell as people read it, in any format, and the legend for its signs.

use indexmap::IndexSet;
use itertools::Itertools;
use tallyprof_stats::Summary;

use crate::table::Cell;
use crate::units::{Mean, Unit, grouped};
use crate::visible::visible;

/// A cell as text. Marks and deviations hang to the right of the aligned figure.
#[derive(Default)]
pub(crate) struct Drawn {
    pub text: String,
    pub suffix: String,
}

pub(crate) fn draw(cell: &Cell<'_>, out_of: u64) -> Drawn {
    let plain = |text: String| Drawn { text, suffix: String::new() };
    let averaged = |mean: Mean, unit: Unit| Drawn {
        text: unit.mean(mean),
        suffix: if mean.count() < out_of { "*" } else { "" }.to_owned(),
    };
    match cell {
        Cell::Unmeasured => plain("-".to_owned()),
        Cell::Blank | Cell::Parts(..) => Drawn::default(),
        Cell::List(_, text) | Cell::Interval(_, text) => plain(visible(text).into_owned()),
        Cell::AtLeast(count) => plain(format!("≥ {}", grouped(*count))),
        Cell::Text(text) => plain(visible(text).into_owned()),
        Cell::Symbol(symbol) => plain(visible(&symbol.to_string()).into_owned()),
        Cell::Flag(flag) => plain(if *flag { "yes" } else { "no" }.to_owned()),
        Cell::Total(total, unit) => plain(unit.total(*total)),
        Cell::Real(real, unit) => plain(unit.real(*real)),
        Cell::Mean(mean, unit) => averaged(*mean, *unit),
        Cell::Spread(spread, unit) => {
            let mut drawn = Mean::of(**spread).map(|mean| averaged(mean, *unit)).unwrap_or_default();
            drawn.suffix.extend(spread.summary().and_then(deviation));
            drawn
        }
    }
}

/// As a share of the mean, which takes less room than a second figure. Equal values have none.
fn deviation(summary: Summary) -> Option<String> {
    let percent = 100.0 * summary.stddev().filter(|&deviation| deviation > 0.0)? / summary.mean()?;
    Some(match percent {
        ..0.05 => " ±<0.1%".to_owned(),
        ..0.95 => format!(" ±{percent:.1}%"),
        _ => format!(" ±{percent:.0}%"),
    })
}

/// The signs that were drawn, to be explained once under the page.
#[derive(Default)]
pub(crate) struct Legend {
    has_deviation: bool,
    has_partial: bool,
    has_unmeasured: bool,
    pub no_room_for: IndexSet<String>,
}

impl Legend {
    pub fn note(&mut self, cell: &Cell<'_>, drawn: &Drawn) {
        self.has_unmeasured |= matches!(cell, Cell::Unmeasured);
        self.has_deviation |= drawn.suffix.contains('±');
        self.has_partial |= drawn.suffix.contains('*');
    }

    pub fn note_facts(&mut self, items: &[String]) {
        self.has_deviation |= items.iter().any(|item| item.contains(" ± "));
    }

    pub fn sentences(&self, compact: bool) -> Vec<String> {
        let signs = [
            (self.has_deviation, "± is the standard deviation between runs."),
            (self.has_partial, "A star (*) marks a mean of only the runs that measured it."),
            (self.has_unmeasured && !compact, "A dash (-) stands for what was not measured."),
        ];
        let mut sentences: Vec<_> =
            signs.iter().filter(|(drawn, _)| *drawn).map(|&(_, text)| text.to_owned()).collect();
        if !self.no_room_for.is_empty() && !compact {
            sentences.push(format!("A wider terminal also shows: {}.", self.no_room_for.iter().join(", ")));
        }
        sentences
    }
}
