//! The sites of a metric, joined into the rows that people read.

use itertools::Itertools;
use tallyprof_profile::{MetricFigures, SiteFigures};

/// The sites of one function that have one reason.
pub(crate) struct SiteGroup<'a> {
    /// The costliest first.
    pub sites: Vec<SiteFigures<'a>>,
}

impl<'a> SiteGroup<'a> {
    pub fn all(metric: MetricFigures<'a>) -> Vec<SiteGroup<'a>> {
        let key = |it: &SiteFigures<'a>| (it.function.id(), it.reason, it.object, it.is_idle);
        let sites = metric.sites().sorted_by_key(|it| (key(it), std::cmp::Reverse(it.cost))).collect_vec();
        sites
            .chunk_by(|one, next| key(one) == key(next))
            .map(|sites| SiteGroup { sites: sites.to_vec() })
            .collect()
    }

    pub fn first(&self) -> &SiteFigures<'a> {
        &self.sites[0]
    }

    /// Over all runs.
    pub fn cost(&self) -> u128 {
        self.sites.iter().map(|site| site.cost).sum()
    }

    /// Such as `lock queue_lock`.
    pub fn reason(&self) -> String {
        let SiteFigures { reason, object, .. } = *self.first();
        [reason].into_iter().chain(object).join(" ")
    }
}
