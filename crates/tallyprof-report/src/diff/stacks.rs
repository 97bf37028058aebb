//! The call trees of both sides as one, with each function in the place of its match.

use rustc_hash::FxHashMap;
use tallyprof_profile::Metric;

use super::changes::Diff;
use super::figure::Side;
use super::{matching, page};
use crate::call_tree::{CallTree, Label, label};
use crate::flame::Flame;
use crate::naming::Naming;
use crate::views::about;

/// The order of the sides in a tree.
const NEW_FIRST: [Side; 2] = [Side::New, Side::Old];

/// Inlined functions are part of their hosts, as in the rows. The tree is empty unless all runs have stacks.
pub(super) fn flame<'a>(diff: &Diff<'a>) -> Flame<'a> {
    flame_of(diff, diff.sides[Side::New as usize].main_stack_metric().declaration())
}

pub(super) fn flame_of<'a>(diff: &Diff<'a>, metric: &'a Metric) -> Flame<'a> {
    let namings = diff.sides.map(Naming::new);
    let (mut frames, mut positions) = (Vec::<Label<'a>>::new(), FxHashMap::default());
    for found in matching::matches(diff.sides) {
        let sides = NEW_FIRST.map(|side| side as usize).into_iter();
        let functions: Vec<_> = sides.filter_map(|side| Some((side, found.functions[side]?))).collect();
        positions.extend(functions.iter().map(|&(side, function)| ((side, function.id()), frames.len())));
        frames.extend(functions.first().map(|&(side, function)| label(&namings[side], function)));
    }
    let mut tree = CallTree::default();
    let metrics = diff.sides.map(|side| side.metric(metric));
    for (place, side) in NEW_FIRST.map(|side| side as usize).into_iter().enumerate() {
        let Some(metric) = metrics[side] else { continue };
        tree.add(place, metric, |function| positions.get(&(side, function.id())).copied());
    }
    let caption = match tree.runs.contains(&None) {
        true => {
            tree = CallTree::default();
            " is drawn, since not all runs have sampled stacks."
        }
        false => " in a new run. Colours are untested changes from an old run.",
    };
    Flame {
        title: title(diff),
        metric,
        caption: format!("{caption} {}", page::result(diff)),
        warnings: diff.warnings.clone(),
        frames,
        tree,
        periods: Some(NEW_FIRST.map(|side| metrics[side as usize].and_then(|it| it.period()).unwrap_or(0.0))),
    }
}

fn title(diff: &Diff<'_>) -> String {
    let input = |side: usize| diff.options.inputs.as_ref().map_or(&[][..], |paths| &paths[side..=side]);
    match [0, 1].map(|side| about::title(diff.sides[side], input(side))) {
        [old, new] if old == new => new,
        [old, new] => format!("{old} → {new}"),
    }
}
