//! A metric's cost by site.

use std::collections::BTreeMap;

use tallyprof_stats::Summary;

use super::function::Function;
use super::metric::MetricFigures;
use super::spread::Spread;
use crate::ids::{SiteId, TaskId};
use crate::totals::Totals;

/// A [`Site`](crate::Site), with its cost.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct SiteFigures<'a> {
    id: SiteId,
    pub function: Function<'a>,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub reason: &'a str,
    pub object: Option<&'a str>,
    pub is_idle: bool,
    /// Over all runs.
    pub cost: u128,
}

/// How a metric's amounts at its sites divide by size.
#[derive(Debug)]
pub struct SiteSizes(BTreeMap<(SiteId, u8), u128>);

impl SiteSizes {
    /// Each power of two, with the amount over all runs that had up to that size, and more than half of it.
    pub fn at(&self, site: &SiteFigures<'_>) -> impl Iterator<Item = (u8, u128)> {
        self.0.range((site.id, 0)..=(site.id, u8::MAX)).map(|(&(_, power), &amount)| (power, amount))
    }
}

impl<'a> MetricFigures<'a> {
    /// Empty unless what it counts has sizes.
    pub fn sizes(&self) -> SiteSizes {
        SiteSizes(self.breakdown().sizes.iter().map(|(&key, [amount])| (key, amount.get())).collect())
    }

    /// Those that cost anything. They add up to the whole, or the metric has none.
    pub fn sites(&self) -> impl Iterator<Item = SiteFigures<'a>> + use<'a> {
        let names = &self.profile.names;
        self.breakdown().sites.iter().map(move |(&id, [cost])| {
            let site = names.site(id);
            SiteFigures {
                id,
                function: Function { names, id: site.function },
                file: site.file.map(|file| names.path(file)),
                line: (site.line > 0).then_some(site.line),
                reason: &site.reason,
                object: Some(site.object.as_str()).filter(|object| !object.is_empty()),
                is_idle: site.is_idle,
                cost: cost.get(),
            }
        })
    }

    /// What some sites cost together in each run that measured the metric, earliest first. Empty past 100 runs.
    pub fn each_run_at(&self, sites: &[SiteFigures<'_>]) -> Vec<u64> {
        let cost = |run: &Totals| {
            let of_tasks = |site: &SiteFigures<'_>| {
                let key = |task| ((self.scope, site.id), TaskId(task));
                run.sites.range(key(0)..=key(u32::MAX)).map(|(_, &amount)| amount)
            };
            sites.iter().flat_map(of_tasks).fold(0, u64::saturating_add)
        };
        let is_measured = |run: &&Totals| run.coverage.get(&self.scope.0).is_some_and(|it| !it.is_empty());
        self.profile.kept_runs.iter().filter(is_measured).map(cost).collect()
    }

    /// The same over runs. Past 100 runs, several sites have only their sum.
    pub fn over_runs_at(&self, sites: &[SiteFigures<'_>]) -> Option<Spread> {
        let count = Some(self.runs()).filter(|&runs| runs > 0)?;
        let stored = |site: &SiteFigures<'_>| self.profile.sites.get(&(self.scope, site.id));
        match sites {
            _ if !self.profile.kept_runs.is_empty() => {
                Spread::of(self.each_run_at(sites).into_iter().collect::<Summary>())
            }
            [] => Spread::of(Summary::default().padded_to(count)),
            [only] if !self.runs.has_only_sums => Spread::of(stored(only)?.padded_to(count)),
            _ => Some(Spread::Sum { count, sum: sites.iter().map(|site| site.cost).sum() }),
        }
    }
}
