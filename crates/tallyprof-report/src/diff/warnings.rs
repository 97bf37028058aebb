//! Reasons why a difference may not be the program's.

use itertools::Itertools;
use tallyprof_profile::{Fact, Figures, Statistic};

use super::figure::Side;
use super::kinds::stripped_modules;
use crate::units::Unit;

pub(super) fn about(sides: [&Figures; 2]) -> Vec<String> {
    let own = Side::BOTH.into_iter().flat_map(|side| {
        let is_shared = |warning: &&String| sides.iter().all(|it| it.warnings().contains(warning));
        let (shared, own): (Vec<_>, Vec<_>) = sides[side as usize].warnings().iter().partition(is_shared);
        let shared =
            shared.into_iter().filter(move |_| side == Side::Old).map(|text| format!("old and new: {text}"));
        shared.chain(own.into_iter().map(move |text| format!("{}: {text}", side.name())))
    });
    let checks = [cpus, sampling, counting, scope, nameless_code];
    checks.iter().filter_map(|check| check(sides)).chain(own).collect()
}

fn texts(figures: &Figures, fact: Fact) -> String {
    figures.facts(fact).map(|(text, _)| text).join(" and ")
}

fn cpus(sides: [&Figures; 2]) -> Option<String> {
    let [old, new] = sides.map(|side| texts(side, Fact::Cpu));
    (old != new && !old.is_empty() && !new.is_empty()).then(|| {
        format!("the CPUs differ (old: {old}; new: {new}), so times may too; record both on one machine")
    })
}

fn sampling(sides: [&Figures; 2]) -> Option<String> {
    let [old, new] = sides.map(|side| {
        let mut words = vec![texts(side, Fact::Sampler)];
        words.extend(side.statistic(Statistic::SamplingRate).map(|rate| Unit::Hertz.total(rate)));
        words.retain(|word| !word.is_empty());
        match side.cpu().runs() {
            0 => "not sampled".to_owned(),
            _ if words.is_empty() => "sampled by another tool".to_owned(),
            _ => words.join(" at "),
        }
    });
    (old != new).then(|| {
        format!(
            "the sampling differs (old: {old}; new: {new}), and so does its cost; record both in the same way"
        )
    })
}

fn counting(sides: [&Figures; 2]) -> Option<String> {
    let counts = |side: &Figures| side.calls().runs() > 0;
    let hooks = |side: &Figures| {
        [Statistic::McountCalls, Statistic::FentryCalls, Statistic::PatchedCalls]
            .map(|hook| side.statistic(hook).map(|calls| calls > 0))
    };
    let difference = match (sides.map(counts), sides.map(hooks)) {
        ([true, false], _) => "only in old",
        ([false, true], _) => "only in new",
        ([true, true], [old, new]) if old != new => "by different means",
        _ => return None,
    };
    Some(format!(
        "calls were counted {difference}, and counting takes time; build and record both in the same way"
    ))
}

fn scope(sides: [&Figures; 2]) -> Option<String> {
    let [old, new] =
        sides.map(|side| Some(texts(side, Fact::Within)).filter(|it| !it.is_empty()).unwrap_or("all".into()));
    (old != new).then(|| {
        format!("the counts are within other functions (old: {old}; new: {new}); give both the same --within")
    })
}

fn nameless_code(sides: [&Figures; 2]) -> Option<String> {
    let stripped = &stripped_modules(sides[0], sides[1]) | &stripped_modules(sides[1], sides[0]);
    let is_stripped = sides.iter().flat_map(|side| side.stripped_modules()).any(|it| stripped.contains(it));
    let advice = if is_stripped {
        "; do not strip it, or give its debug files with --debug-dir or --debuginfod"
    } else {
        ""
    };
    let names = Vec::from_iter(stripped).join(", ");
    (!names.is_empty()).then(|| {
        format!("the code without symbols in {names} cannot be matched with the other side's, and is not compared{advice}")
    })
}
