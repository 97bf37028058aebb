//! Gives the cost of library code to the nearest frame of the user's own.

use tallyprof_stats::Counter;

use super::corrections::Corrections;
use super::{by_function, narrow, replay};
use crate::amounts::{OWN, PARTS, SELF, TOTAL};
use crate::breakdown::{Breakdown, LineKey};
use crate::definition::{Kind, Placeholder};
use crate::ids::{FunctionId, Map, MetricId, Renaming, StackId};
use crate::metric::Detail;
use crate::names::{Names, StackKey};
use crate::profile::Profile;
use crate::summaries::FunctionSummaries;

/// What is left of each function.
struct Narrowing<'a> {
    names: &'a Names,
    /// By function: whether it is own code, or has a cost that none can take.
    is_kept: Vec<bool>,
}

impl Narrowing<'_> {
    fn keeps(&self, function: FunctionId) -> bool {
        self.is_kept[function.0 as usize]
    }

    /// Library code stays only on the stacks that end in it.
    fn costs<T: Copy>(&self, metric: MetricId, function: FunctionId, costs: [T; PARTS]) -> [T; PARTS] {
        let has_stacks = self.names.metrics[metric.0 as usize].detail == Detail::Stacks;
        let is_cut = has_stacks && !self.names.source(function).is_own && !is_root(function, self.names);
        [costs[OWN], costs[OWN], costs[if is_cut { OWN } else { TOTAL }], costs[OWN]]
    }

    fn summaries(&self, metric: MetricId, summaries: &mut FunctionSummaries) {
        summaries.retain(|&function, summary| {
            if summary.costs[OWN] != summary.costs[SELF] && summary.costs[OWN].count() > 1 {
                summary.slowest = Default::default();
            }
            summary.costs = self.costs(metric, function, summary.costs);
            self.keeps(function)
                && summary.costs.iter().any(|cost| cost.sum() > 0 || self.names.source(function).is_own)
        });
    }

    fn breakdown(&self, metric: MetricId, breakdown: &mut Breakdown) {
        self.summaries(metric, &mut breakdown.threads);
        breakdown.lines.retain(|key, [self_cost, total, own]| {
            let is_own = self.names.source(key.function).is_own;
            (*self_cost, *total) = (*own, if is_own { *total } else { *own });
            is_own || own.get() > 0
        });
        if breakdown.stacks.is_empty() {
            breakdown.arcs.retain(|&(caller, callee), _| self.keeps(caller) && self.keeps(callee));
        } else {
            breakdown.arcs = replay(breakdown, self.names, by_function).into_breakdown().arcs;
        }
    }
}

/// Whether it stands for callers that are not known.
fn is_root(function: FunctionId, names: &Names) -> bool {
    let key = names.key(function);
    key.kind == Kind::Placeholder
        && [Placeholder::Truncated, Placeholder::Pruned].iter().any(|it| it.name() == key.name)
}

impl Profile {
    /// Format version 1 tells only what own code cost itself. Its stacks tell the rest, though not by line.
    pub(crate) fn complete_own_costs(&mut self) {
        let (mut corrections, mut is_complete) = (Corrections::default(), true);
        for (&key, breakdown) in &mut self.breakdowns {
            let sum = |part: usize| breakdown.lines.values().map(|costs| costs[part].get()).sum::<u128>();
            if breakdown.stacks.is_empty() || sum(2) >= sum(0) {
                continue;
            }
            is_complete = false;
            let mut missing: Map<_, _> = replay(breakdown, &self.names, by_function)
                .functions()
                .map(|(it, costs)| (it, costs[OWN]))
                .collect();
            for (line, [_, _, own]) in &breakdown.lines {
                missing
                    .entry(line.function)
                    .and_modify(|left| *left = left.saturating_sub(narrow(own.get())));
            }
            missing.retain(|_, amount| *amount > 0);
            for (&function, &amount) in &missing {
                let line = LineKey { host: function, function, file: None, line: 0 };
                let [_, total, own] = breakdown.lines.entry(line).or_default();
                own.add(amount);
                *total = Counter::max(*total, *own);
            }
            corrections.add(
                key,
                1,
                missing.into_iter().map(|(function, amount)| (function, [0, 0, 0, amount])),
            );
        }
        if !is_complete {
            corrections.apply(self, |function| function);
        }
    }

    /// A stack without own code keeps its innermost physical function. So does a cost that has no stacks.
    pub(crate) fn narrow_to_own_code(&mut self) {
        self.narrow_stacks();
        let Profile { names, runs, ranks, breakdowns, kept_runs, .. } = self;
        let mut is_kept: Vec<_> = names
            .functions
            .values()
            .zip(0..)
            .map(|(it, at)| it.is_own || is_root(FunctionId(at), names))
            .collect();
        for (_, functions) in ranks
            .functions
            .iter()
            .filter(|(scope, _)| names.metrics[scope.0.0 as usize].detail != Detail::Pairs)
        {
            functions
                .iter()
                .for_each(|(function, it)| is_kept[function.0 as usize] |= it.costs[OWN].sum() > 0);
        }
        let narrowing = Narrowing { names, is_kept };
        for over in [runs, ranks] {
            over.functions.iter_mut().for_each(|(scope, summaries)| narrowing.summaries(scope.0, summaries));
            over.coverage
                .values_mut()
                .for_each(|it| it.functions.retain(|&function, _| narrowing.keeps(function)));
        }
        breakdowns.iter_mut().for_each(|((scope, _), breakdown)| narrowing.breakdown(scope.0, breakdown));
        for (scope, rows) in kept_runs.iter_mut().flat_map(|run| &mut run.functions) {
            rows.retain(|function, _| narrowing.keeps(function));
            rows.change(|(function, _), amounts| *amounts = narrowing.costs(scope.0, function, *amounts));
        }
        for flags in names.functions.values_mut().flat_map(|source| &mut source.has_only_sums) {
            *flags = [flags[OWN], flags[OWN], flags[TOTAL], flags[OWN]];
        }
    }

    fn narrow_stacks(&mut self) {
        #[derive(Clone, Copy, Default)]
        struct Image {
            kept: Option<StackId>,
            has_own: bool,
            physical: Option<FunctionId>,
        }
        let (names, mut renaming, mut images) = (&mut self.names, Renaming::default(), Vec::<Image>::new());
        let old = std::mem::take(&mut names.stacks);
        for &StackKey { parent, function, .. } in old.keys() {
            let mut image = parent.map_or_else(Image::default, |parent| images[parent.0 as usize]);
            let is_own = names.source(function).is_own;
            if is_own || is_root(function, names) {
                image.kept = Some(names.stack(StackKey::new(image.kept, function)));
            }
            image.has_own |= is_own;
            image.physical =
                image.physical.filter(|_| names.key(function).kind == Kind::Inlined).or(Some(function));
            let own = image.kept.filter(|_| image.has_own || is_root(function, names));
            let node = own.unwrap_or_else(|| {
                names.stack(StackKey::new(image.kept, image.physical.unwrap_or(function)))
            });
            renaming.stacks.push(node.0);
            images.push(image);
        }
        self.move_stacks(&renaming);
    }
}
