//! The sampled lines of a function, and the parts of its source that are worth showing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tallyprof_profile::{Function, Line, MetricFigures};

use crate::options::Options;
use crate::source::Source;
use crate::units::counted;

const OWN_CONTEXT: u32 = 3;
const INLINED_CONTEXT: u32 = 1;
/// A fold takes a row itself, so a shorter stretch is shown.
const SHORTEST_FOLD: u32 = 3;

/// The sampled lines of one function in one file. Costs are over all runs.
pub(crate) struct Listing<'a> {
    pub function: Function<'a>,
    pub file: Option<&'a str>,
    pub lines: BTreeMap<Option<u32>, LineCosts>,
}

#[derive(Clone, Copy)]
pub(crate) struct LineCosts {
    pub self_cost: u128,
    pub total_cost: Option<u128>,
}

/// The function's own listings, and those of the code inlined into it; the most self cost first.
/// `lines` are those that it is the host or the function of.
pub(crate) fn of<'a>(
    metric: MetricFigures<'_>,
    chosen: Function<'a>,
    lines: &[Line<'a>],
) -> (Vec<Listing<'a>>, Vec<Listing<'a>>) {
    let is_own = |function: Function<'_>| function.id() == chosen.id();
    // Copies of an inlined function can be on one stack, and adding their totals would then count a
    // sample twice. That never happened if its lines add up to exactly its own total.
    let own_totals = lines.iter().filter(|line| is_own(line.function)).map(|line| line.total_cost);
    let totals_add = !metric.has_totals()
        || metric.over_ranks(chosen).total_cost.map(|cost| cost.sum())
            == Some(own_totals.fold(0, u128::saturating_add));
    let mut listings = BTreeMap::new();
    for line in lines {
        let empty = Listing { function: line.function, file: line.file, lines: BTreeMap::new() };
        let listing = listings.entry((line.function.id(), line.file)).or_insert(empty);
        let add = |costs: &mut LineCosts| {
            costs.self_cost = costs.self_cost.saturating_add(line.self_cost);
            costs.total_cost =
                costs.total_cost.filter(|_| totals_add).map(|cost| cost.saturating_add(line.total_cost));
        };
        let first = LineCosts { self_cost: line.self_cost, total_cost: Some(line.total_cost) };
        listing.lines.entry(line.line).and_modify(add).or_insert(first);
    }
    let mut listings: Vec<_> = listings.into_values().collect();
    listings.sort_by_cached_key(|listing| Reverse(listing.self_cost()));
    listings.into_iter().partition(|listing| is_own(listing.function))
}

impl Listing<'_> {
    pub fn self_cost(&self) -> u128 {
        self.lines.values().map(|costs| costs.self_cost).fold(0, u128::saturating_add)
    }

    /// The sampled lines that `source` has, and those around them.
    pub fn shown_lines(&self, source: &Source, is_inlined: bool) -> BTreeSet<u32> {
        let (context, last) = (if is_inlined { INLINED_CONTEXT } else { OWN_CONTEXT }, source.line_count());
        let mut shown = BTreeSet::new();
        for &line in self.lines.keys().flatten().filter(|&&line| line <= last) {
            let first = line.saturating_sub(context).max(1);
            let bridged = shown.last().copied().filter(|&previous| first <= previous + SHORTEST_FOLD);
            shown.extend(bridged.unwrap_or(first)..=(line + context).min(last));
        }
        shown
    }

    /// A reason to think that the source is not the one that was compiled.
    pub fn warning(&self, source: &Source, options: &Options) -> Option<String> {
        let path = source.path.display();
        if self.lines.keys().any(|&line| line > Some(source.line_count())) {
            let length = counted(source.line_count(), "line");
            return Some(format!("{path} has only {length}, so it is not the file that was compiled."));
        }
        let is_newer = source.modified? > options.profile_modified?;
        is_newer.then(|| {
            format!("{path} was modified after the profile was written, so its lines may have moved.")
        })
    }
}
