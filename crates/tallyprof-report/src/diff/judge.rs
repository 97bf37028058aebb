//! From figures to verdicts, with the chance of a false alarm shared out among them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::evidence::{ALPHA, Evidence};
use super::figure::{Figure, Kind, Series, Subject};
use super::ratio::Ratio;
use super::rest::Rest;

/// In the order in which rows are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Worse,
    Better,
    Changed,
    Unsure,
    Same,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["worse", "better", "changed", "unsure", "same"][self as usize]
    }

    pub fn is_change(self) -> bool {
        self < Verdict::Unsure
    }
}

#[derive(Debug)]
pub(super) struct Row<'a> {
    pub kind: &'static Kind,
    pub figure: Figure<'a>,
    /// `None` if the figure was not tested.
    pub evidence: Option<Evidence>,
    /// The least and the greatest change, as fractions. `None` from 0.
    pub bounds: Option<[f64; 2]>,
    pub verdict: Verdict,
    pub runs_needed: Option<u64>,
    pub fails: bool,
}

/// A kind's parts of one sampled metric, its other times, or the rest of its figures. Each family has its own part of [`ALPHA`], so that a
/// thousand call counts cannot blunt the test of wall time.
struct Family<'a> {
    kind: &'static Kind,
    figures: Vec<Figure<'a>>,
    weight: f64,
    are_parts: bool,
}

pub(super) fn rows<'a>(
    kinds: Vec<(&'static Kind, Vec<Figure<'a>>)>,
    paired: bool,
    threshold: f64,
    alpha: f64,
) -> Vec<Row<'a>> {
    let mut families = Vec::new();
    for (kind, figures) in kinds {
        let mut by_family = BTreeMap::<_, Vec<_>>::new();
        for figure in figures {
            let parts_of = (kind.has_parts && figure.is_sampled()).then_some(figure.metric);
            by_family.entry((!figure.is_time(), parts_of.is_none(), parts_of)).or_default().push(figure);
        }
        for ((is_no_time, _, parts_of), figures) in by_family {
            let is_lesser = is_no_time || (kind.has_parts && figures.iter().all(|figure| figure.is_off_cpu));
            let weight = if is_lesser { 1.0 } else { kind.weight_of_times };
            families.push(Family { kind, figures, weight, are_parts: parts_of.is_some() });
        }
    }
    let tested = families.iter().filter(|family| family.figures.iter().any(needs_test));
    let whole: f64 = tested.map(|family| family.weight).sum();
    let judge = |family: Family<'a>| {
        let evidence = family.evidence(paired, alpha * family.weight / whole);
        let judged = family.figures.into_iter().zip(evidence);
        ranked(judged.map(|(figure, evidence)| row(family.kind, figure, evidence, threshold)).collect())
    };
    families.into_iter().flat_map(judge).collect()
}

fn needs_test(figure: &Figure<'_>) -> bool {
    !figure.is_slight() && figure.is_repeated() && figure.exact().is_none() && !figure.never_varies()
}

impl Family<'_> {
    /// Bonferroni's correction, with weights: the parts of a run's time share `alpha` as they share
    /// that time. Both sides count alike, so a chance difference does not earn a looser test.
    fn evidence(&self, paired: bool, alpha: f64) -> Vec<Option<Evidence>> {
        let weight = |figure: &Figure<'_>| match self.are_parts {
            true => figure.sides.iter().flatten().map(Series::mean).sum(),
            false => 1.0,
        };
        let weights: Vec<_> = self.figures.iter().filter(|figure| needs_test(figure)).map(weight).collect();
        let (whole, mean_alpha) = (weights.iter().sum::<f64>(), alpha / weights.len() as f64);
        let rest = self.are_parts.then(|| Rest::new(&self.figures, paired, mean_alpha, ALPHA)).flatten();
        let evidence = |(position, figure): (usize, &Figure<'_>)| {
            let own = needs_test(figure).then(|| figure.ratio(paired))??;
            let own = if self.are_parts { own.wary_of_skew() } else { own };
            let against_rest = rest.as_ref().and_then(|rest| rest.against(position)).map(Ratio::wary_of_skew);
            Some(Evidence { own, against_rest, alpha: alpha * weight(figure) / whole })
        };
        self.figures.iter().enumerate().map(evidence).collect()
    }
}

fn ranked(mut rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    if rows.iter().all(|row| row.kind.is_ranked) {
        rows.sort_by_cached_key(|row| {
            let Subject { name, module, file, .. } = row.figure.subject;
            // The bits of floats that are not negative sort as their values do.
            let size = Reverse(row.figure.gain().abs().to_bits());
            (
                row.figure.heading.clone(),
                row.figure.is_slight(),
                row.figure.is_minor,
                row.verdict,
                size,
                name,
                module,
                file,
            )
        });
    }
    rows
}

fn row<'a>(kind: &'static Kind, figure: Figure<'a>, evidence: Option<Evidence>, threshold: f64) -> Row<'a> {
    let (bounds, verdict) = match (evidence, figure.exact()) {
        (Some(evidence), _) => tested(&figure, &evidence, threshold),
        (None, Some([old, new])) => (
            figure.change().map(|change| [change; 2]),
            if old == new { Verdict::Same } else { direction(&figure, new > old) },
        ),
        // What remains with repeated runs and a size worth testing had one value in them all.
        (None, None)
            if (figure.is_repeated() || figure.never_varies() && figure.is_counted())
                && !figure.is_slight() =>
        {
            (None, Verdict::Same)
        }
        (None, None) => (None, Verdict::Unsure),
    };
    // Whatever did it, it is no worse or better for that.
    let verdict = if figure.is_excused && verdict.is_change() { Verdict::Changed } else { verdict };
    let unsettled = evidence.filter(|_| verdict == Verdict::Unsure);
    let runs_needed = unsettled.and_then(|evidence| evidence.runs_needed(threshold, kind.kept_runs));
    Row { kind, figure, evidence, bounds, verdict, runs_needed, fails: false }
}

fn direction(figure: &Figure<'_>, has_grown: bool) -> Verdict {
    match (figure.more_is_worse, has_grown) {
        (false, _) => Verdict::Changed,
        (true, true) => Verdict::Worse,
        (true, false) => Verdict::Better,
    }
}

fn tested(figure: &Figure<'_>, evidence: &Evidence, threshold: f64) -> (Option<[f64; 2]>, Verdict) {
    let changed = direction(figure, figure.gain() > 0.0);
    let Some(change) = figure.change() else {
        return (None, if evidence.excludes(1.0) { changed } else { Verdict::Unsure });
    };
    let interval = evidence.interval();
    let (low, high) = (change.min(interval.low - 1.0), change.max(interval.high - 1.0));
    let verdict = match (low >= -threshold && high <= threshold, low > 0.0 || high < 0.0) {
        (true, _) => Verdict::Same,
        (false, true) => changed,
        (false, false) => Verdict::Unsure,
    };
    (Some([low, high]), verdict)
}
