//! What was run, for the head of a summary, a page or a picture.

use std::cmp::Reverse;
use std::path::PathBuf;

use tallyprof_profile::{Fact, Figures, Statistic};

use crate::units::{Unit, counted, grouped};

const TEXTS_PER_FACT: usize = 4;

/// The commonest command, or else the files that were read.
pub(crate) fn title(figures: &Figures, inputs: &[PathBuf]) -> String {
    let command = figures.facts(Fact::Command).min_by_key(|&(_, ranks)| Reverse(ranks));
    match (command, inputs) {
        (Some((command, _)), _) => command.to_owned(),
        (None, []) => "profile".to_owned(),
        (None, [only]) => only.display().to_string(),
        (None, [first, others @ ..]) => {
            format!("{} and {}", first.display(), counted(others.len() as u64, "other file"))
        }
    }
}

/// What was run, where and how often.
pub(crate) fn facts(figures: &Figures) -> Vec<(&'static str, Vec<String>)> {
    let mut runs = vec![grouped(figures.runs())];
    if figures.ranks() > figures.runs() {
        runs.push(format!("{} in all", counted(figures.ranks(), "rank")));
    }
    if figures.threads() > figures.ranks() {
        runs.push(format!("{} in all", counted(figures.threads(), "thread")));
    }
    let hosts = [Fact::Host, Fact::Cpu].map(|fact| texts(figures, fact, TEXTS_PER_FACT)).concat();
    // A command may hold commas, so each has a line.
    let commands =
        texts(figures, Fact::Command, TEXTS_PER_FACT).into_iter().map(|command| ("command", vec![command]));
    let others = [
        ("host", hosts),
        ("labels", texts(figures, Fact::Label, usize::MAX)),
        ("within", texts(figures, Fact::Within, usize::MAX)),
        ("runs", runs),
        ("sampler", sampling(figures)),
    ];
    commands.chain(others).collect()
}

/// The commonest texts of a kind. One that not all gave says how many did.
fn texts(figures: &Figures, fact: Fact, limit: usize) -> Vec<String> {
    let mut all: Vec<_> = figures.facts(fact).collect();
    all.sort_by_key(|&(_, ranks)| Reverse(ranks));
    let member = if figures.ranks() > figures.runs() { "rank" } else { "run" };
    let describe = |&(text, ranks): &(&str, u64)| match ranks == figures.ranks() {
        true => text.to_owned(),
        false => format!("{text} ({})", counted(ranks, member)),
    };
    let mut texts: Vec<_> = all.iter().take(limit).map(describe).collect();
    if all.len() > limit {
        texts.push(format!("and {} more (--format json has all)", grouped((all.len() - limit) as u64)));
    }
    texts
}

fn sampling(figures: &Figures) -> Vec<String> {
    let mut phrases = texts(figures, Fact::Sampler, TEXTS_PER_FACT);
    // A merge keeps only the highest rate.
    let bound = if figures.ranks() > 1 { "up to " } else { "" };
    let rate = figures.statistic(Statistic::SamplingRate);
    phrases.extend(rate.map(|rate| format!("{bound}{}", Unit::Hertz.total(rate))));
    let scope = if figures.runs() > 1 { " in all" } else { "" };
    phrases.extend(figures.statistic(Statistic::Samples).map(|samples| counted(samples, "sample") + scope));
    phrases
}
