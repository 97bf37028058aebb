//! The two profiles, with what has to be known of both before any figure is judged.

use std::collections::BTreeSet;

use tallyprof_profile::metrics::INSTRUCTIONS;
use tallyprof_profile::{Figures, Function, Statistic};

use super::costs::mean_cost;
use super::figure::{Figure, Noise, Series};
use super::matching::{self, Match};
use super::moves::{self, Move};

/// They start the program, and wait for it.
const SHELLS: [&str; 5] = ["sh", "dash", "bash", "env", "time"];
/// A program that reads the clock more often than this may well decide by it how much to do.
const FEW_CLOCK_READS: f64 = 20.0;

pub(super) struct Sides<'a> {
    pub figures: [&'a Figures; 2],
    pub matches: Vec<Match<'a>>,
    pub moves: Vec<Move>,
    /// The indices of matches between which code has moved. Its host comes first.
    pub groups: Vec<Vec<usize>>,
    /// Whether a run of either has several threads or processes at work.
    pub is_concurrent: bool,
    pub watches_the_clock: bool,
}

impl<'a> Sides<'a> {
    pub fn new(figures: [&'a Figures; 2]) -> Sides<'a> {
        let mut matches = matching::matches(figures);
        let (moves, groups) = moves::find(figures, &mut matches);
        let (is_concurrent, watches_the_clock) =
            (figures.into_iter().any(is_concurrent), figures.into_iter().any(watches_the_clock));
        Sides { figures, matches, moves, groups, is_concurrent, watches_the_clock }
    }

    /// Where threads or the clock have a say, one run proves no count. Several do, if all these counts repeat in them.
    pub fn doubt_counts(&self, figures: &mut [Figure<'_>]) {
        let is_unproven =
            |series: &Series| series.noise == Noise::None && (series.summary.count() < 2 || series.varies());
        if (self.is_concurrent || self.watches_the_clock)
            && figures.iter().flat_map(|it| &it.sides).flatten().any(is_unproven)
        {
            let counts = figures
                .iter_mut()
                .flat_map(|it| &mut it.sides)
                .flatten()
                .filter(|it| it.noise == Noise::None);
            counts.for_each(|series| series.noise = Noise::Scheduling);
        }
    }
}

fn is_concurrent(figures: &Figures) -> bool {
    let at_work = figures.tasks().filter(|(task, _)| !SHELLS.contains(&task.process.as_str()));
    let threads: Vec<_> = at_work.filter_map(|(_, threads)| Some(threads?.sum())).collect();
    let all = if threads.is_empty() {
        figures.statistic(Statistic::Threads).unwrap_or(0)
    } else {
        threads.iter().sum()
    };
    all > u128::from(figures.runs())
}

fn watches_the_clock(figures: &Figures) -> bool {
    let names = BTreeSet::from(["clock_gettime", "gettimeofday", "time", "clock", "getrusage"]);
    let reads_it =
        |it: &Function<'_>| names.contains(it.name().trim_start_matches('_').trim_end_matches("@plt"));
    // A stub has no calls, and one instruction or two.
    let counts = [Some(figures.calls()), figures.metric(&INSTRUCTIONS)].into_iter().flatten();
    counts.into_iter().any(|metric| {
        figures.functions().filter(reads_it).any(|it| {
            (metric.name == figures.calls().name || it.name().ends_with("@plt"))
                && mean_cost(metric, Some(it)) > FEW_CLOCK_READS
        })
    })
}
