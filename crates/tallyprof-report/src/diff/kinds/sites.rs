//! The cost of each site: the function of own code that allocates, or that waits for one reason.

use std::collections::BTreeMap;

use tallyprof_profile::{Figures, Method, MetricFigures, SiteFigures};

use super::functions::{FUNCTIONS, is_the_profilers, whole};
use crate::diff::changes::DiffOptions;
use crate::diff::figure::{Figure, Kind, LEAST_SHARE, Noise, Series, Subject};
use crate::diff::sides::Sides;
use crate::sites::SiteGroup;

pub(super) static KIND: Kind = Kind { name: "site", has_parts: false, weight_of_times: 2.0, ..FUNCTIONS };

pub(super) fn figures<'a>(sides: &Sides<'a>, options: &DiffOptions) -> Vec<Figure<'a>> {
    let both = |new: MetricFigures<'a>| Some([sides.figures[0].metric(&new)?, new]);
    let is_wanted = |it: &MetricFigures<'_>| !it.is_on_request || options.fail_on.contains(&it.label);
    let metrics = sides.figures[1].metrics().into_iter().filter(is_wanted).filter_map(both);
    // One that was imported has a cost and no sites.
    let has_sites =
        |it: &MetricFigures<'_>| it.is_measured() && (it.sum() == 0 || it.sites().next().is_some());
    let of_both = |metrics: [MetricFigures<'a>; 2]| {
        let mut figures = of_metric(sides.figures, metrics);
        if metrics[1].method == Method::Exact {
            sides.doubt_counts(&mut figures);
            weigh_counts(
                &mut figures,
                metrics.map(|it| it.sum() as f64 / it.runs().max(1) as f64),
                options.threshold,
            );
        }
        figures
    };
    metrics.filter(|both| both.iter().all(has_sites)).flat_map(of_both).collect()
}

/// A small site cannot fail alone. Nor can new ones that only have what others lost, as after a rename.
fn weigh_counts(figures: &mut [Figure<'_>], wholes: [f64; 2], threshold: f64) {
    let lacks = |it: &Figure<'_>, side: usize| it.both().is_some_and(|both| both[side].mean() == 0.0);
    let lost: f64 = figures.iter().map(|it| it.gain().min(0.0)).sum();
    let gained: f64 = figures.iter().filter(|it| lacks(it, 0)).map(Figure::gain).sum();
    for figure in figures {
        let is_small = |(series, whole): (&Series, f64)| series.mean() < LEAST_SHARE * whole;
        figure.is_minor = threshold > 0.0 && figure.sides.iter().flatten().zip(wholes).all(is_small);
        figure.is_excused = lacks(figure, 0) && lost < 0.0 && gained + lost <= threshold * wholes[0];
    }
}

/// Lines shift with every edit, so they take no part in matching.
fn of_metric<'a>(figures: [&'a Figures; 2], metrics: [MetricFigures<'a>; 2]) -> Vec<Figure<'a>> {
    let mut matches = BTreeMap::<_, [Vec<SiteFigures<'a>>; 2]>::new();
    for (side, metric) in metrics.into_iter().enumerate() {
        for group in SiteGroup::all(metric).into_iter().filter(|it| !is_the_profilers(it.first().function)) {
            let key = (group.first().function.name(), group.reason(), group.first().is_idle);
            matches.entry(key).or_default()[side].extend(group.sites);
        }
    }
    let noises = [0, 1].map(|side| {
        let metric = metrics[side];
        let busy: u128 = metric.sites().filter(|site| !site.is_idle).map(|site| site.cost).sum();
        let whole = whole(figures[side], metric, busy as f64 / metric.runs().max(1) as f64);
        Noise::of(&metric, metric.period().unwrap_or(0.0), whole)
    });
    let declared = metrics[1].declaration();
    let heading = format!("{} by site", declared.title[..1].to_uppercase() + &declared.title[1..]);
    let figure = |((name, reason, is_idle), sites): ((&'a str, String, bool), [Vec<SiteFigures<'a>>; 2])| {
        let series = [0, 1].map(|side| {
            let (metric, sites) = (metrics[side], &sites[side]);
            let summary = metric.over_runs_at(sites)?.summary()?;
            Some(Series::new(summary, &metric.each_run_at(sites), figures[side].runs(), noises[side]))
        });
        let function = sites[1].first().or(sites[0].first()).map(|site| site.function);
        let tag = if reason.is_empty() {
            reason
        } else {
            format!(" ({reason}{})", if is_idle { ", idle" } else { "" })
        };
        let (module, file) = (function.and_then(|it| it.module()), function.and_then(|it| it.file()));
        let subject = Subject { name, tag, module, file, ..Subject::default() };
        let figure = Figure::new(subject, &declared.name, declared, heading.as_str().into(), series);
        Figure { label: &declared.label, is_excused: is_idle, is_off_cpu: figure.is_time(), ..figure }
    };
    matches.into_iter().map(figure).collect()
}
