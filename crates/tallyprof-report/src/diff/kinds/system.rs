//! Keeps from the program the blame for what the system's libraries count: when they are other ones, or only start up.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tallyprof_profile::metrics::CALLS;
use tallyprof_profile::{Fact, Figures};

use crate::diff::costs::{self, is_loader, is_system_library};
use crate::diff::figure::{Figure, Subject};
use crate::diff::sides::Sides;

/// Reading a large environment and a long path takes the C library fewer instructions than this.
const START_UP_INSTRUCTIONS: f64 = 100_000.0;

fn module_of<'a>(figure: &Figure<'a>) -> Option<&'a str> {
    figure.subject.module.filter(|module| is_system_library(module) && figure.is_counted())
}

/// Those that are other builds, or pick other routines.
fn differing(sides: [&Figures; 2]) -> BTreeSet<&str> {
    let [old, new] =
        sides.map(|side| BTreeMap::from_iter(side.modules().filter(|(name, _)| is_system_library(name))));
    let [ours, theirs] = sides.map(|side| side.facts(Fact::Routines).map(|(text, _)| text).collect_vec());
    let picks_others = ours != theirs && !ours.is_empty() && !theirs.is_empty();
    // Older releases of glibc have their number in their names.
    let is_replaced =
        |name: &str| name.contains("-2.") && !(old.contains_key(name) && new.contains_key(name));
    let differs = |name: &&str| {
        picks_others
            || is_replaced(name)
            || old.get(name).zip(new.get(name)).is_some_and(|(one, other)| one != other)
    };
    old.keys().chain(new.keys()).copied().filter(differs).collect()
}

/// Whether the program made the same calls of them, and they differ by no more than start-up explains.
fn only_start_up_differs(sides: &Sides<'_>, functions: &[Figure<'_>]) -> bool {
    let Some([metric, _]) = costs::instructions(sides.figures) else { return false };
    let is_outside = |module: Option<&str>| module.is_some_and(|it| !is_system_library(it));
    let calls_of_them = |side: &Figures| {
        let arcs = side
            .arcs()
            .into_iter()
            .filter(|it| is_outside(it.caller.module()) && !is_outside(it.callee.module()));
        arcs.filter_map(|arc| side.calls().of_arc(arc, false)).sum::<u128>() as f64 / side.runs() as f64
    };
    let theirs = functions
        .iter()
        .filter(|it| it.metric == metric.self_field && module_of(it).is_some_and(|it| !is_loader(it)));
    sides.figures.iter().all(|side| side.facts(Fact::Within).next().is_none())
        && calls_of_them(sides.figures[0]) == calls_of_them(sides.figures[1])
        && theirs.map(|figure| figure.gain().abs()).sum::<f64>() <= START_UP_INSTRUCTIONS
}

/// Excuses their figures, and the totals that hold them. Each such total gets a row without them. Returns a warning.
pub(super) fn excuse<'a>(
    sides: &Sides<'a>,
    runs: &mut Vec<Figure<'a>>,
    functions: &mut [Figure<'a>],
) -> Option<String> {
    let (differing, is_start_up) = (differing(sides.figures), only_start_up_differs(sides, functions));
    let mut blamed = BTreeSet::<&&str>::new();
    // What each call of it costs follows the size of the environment.
    let is_getenv = |it: &Figure<'_>| it.subject.name == "getenv";
    let asks_as_often =
        !functions.iter().any(|it| is_getenv(it) && it.metric == CALLS.self_field && it.gain() != 0.0);
    for figure in functions.iter_mut() {
        let Some(module) = module_of(figure) else { continue };
        figure.is_excused = is_start_up
            || (asks_as_often && is_getenv(figure))
            || is_loader(module)
            || differing.contains(module);
        blamed.extend(differing.get(module).filter(|_| !is_loader(module)));
    }
    let mut without = Vec::new();
    for total in runs.iter_mut().filter(|total| total.is_counted()) {
        let theirs = functions.iter().filter(|it| it.is_excused && it.label == total.label).collect_vec();
        if theirs.iter().all(|figure| figure.gain() == 0.0 && figure.both().is_some()) {
            continue;
        }
        let rest = |side: usize| {
            let mut parts = theirs.iter().filter_map(|figure| figure.sides[side].as_ref());
            parts.try_fold(total.sides[side].clone()?, |rest, part| rest.plus(-1.0, part))
        };
        if let [Some(old), Some(new)] = [0, 1].map(rest) {
            let tag = format!(" ({})", total.metric);
            let subject = Subject { name: "without_system_libraries", tag, ..Subject::default() };
            without.push(Figure { subject, sides: [Some(old), Some(new)], ..total.clone() });
            total.is_excused = true;
        }
    }
    runs.extend(without);
    (!blamed.is_empty()).then(|| {
        format!(
            "the C library or its choice of routines differs ({}), so its counts are not held against the program; \
             record both on one system to check those too",
            blamed.into_iter().copied().collect_vec().join(", ")
        )
    })
}
