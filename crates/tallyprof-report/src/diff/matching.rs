//! Finds each function of the old profile in the new one, across rebuilds and renamed files.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tallyprof_profile::{Figures, Function, Kind};

use super::{closures, costs};

/// What compilers add to the name of a specialised copy. Their choice varies between builds.
const CLONE_MARKS: [&str; 5] = [" [clone .", ".constprop", ".isra", ".part", ".specialized"];

/// One function, in the old and in the new profile. It is in at least one.
pub(super) struct Match<'a> {
    pub functions: [Option<Function<'a>>; 2],
    /// Its module's name on each side that has the module.
    pub modules: [Option<&'a str>; 2],
}

impl<'a> Match<'a> {
    /// The new one, if there is one.
    pub fn function(&self) -> Function<'a> {
        self.functions[1].or(self.functions[0]).expect("it is on one side")
    }
}

pub(super) fn matches(sides: [&Figures; 2]) -> Vec<Match<'_>> {
    let mut groups: FxHashMap<Option<&str>, [Vec<Function<'_>>; 2]> = FxHashMap::default();
    for (side, figures) in sides.into_iter().enumerate() {
        let all = figures.functions().chain(figures.idle_functions());
        for function in all.filter(|function| function.kind() != Kind::Inlined || figures.has_only_own_code())
        {
            groups.entry(function.module()).or_default()[side].push(function);
        }
    }
    let mut found = Vec::new();
    // Placeholders are in no module.
    for modules in module_pairs(sides).into_iter().chain([[None; 2]]) {
        let take = |side: usize| {
            let group =
                groups.get_mut(&modules[side]).filter(|_| modules[side].is_some() || modules == [None; 2]);
            group.map(|group| std::mem::take(&mut group[side])).unwrap_or_default()
        };
        let mut functions = [0, 1].map(take);
        let renumbered = closures::pair(costs::of_work(sides), &mut functions);
        found.extend(renumbered.into_iter().map(|functions| Match { functions, modules }));
        match_within(modules, functions, &mut found);
    }
    found
}

/// Every module of either side: paired by name, then as the executables, then by their functions.
fn module_pairs(sides: [&Figures; 2]) -> Vec<[Option<&str>; 2]> {
    let [mut old, mut new] = sides.map(|side| side.modules().map(|(name, _)| name).collect::<BTreeSet<_>>());
    let mut candidates: Vec<_> = old.intersection(&new).map(|&name| (name, name)).collect();
    let [ours, theirs] = sides.map(|side| side.executables().exactly_one().ok());
    candidates.extend(ours.zip(theirs));
    candidates.extend(by_shared_names(sides, [&old - &new, &new - &old]));
    let mut pairs = Vec::new();
    for (ours, theirs) in candidates {
        if old.contains(ours) && new.contains(theirs) {
            pairs.push([old.take(ours), new.take(theirs)]);
        }
    }
    pairs.extend(old.into_iter().map(|name| [Some(name), None]));
    pairs.extend(new.into_iter().map(|name| [None, Some(name)]));
    pairs
}

/// Finds a library whose version is in its name, or a program that a shell started. The best come first.
fn by_shared_names<'a>(sides: [&'a Figures; 2], modules: [BTreeSet<&'a str>; 2]) -> Vec<(&'a str, &'a str)> {
    let [old, new] = [0, 1].map(|side| {
        let names = |module: &'a str| {
            let inside: Vec<_> = sides[side].functions().filter(|it| it.module() == Some(module)).collect();
            let crate_name = crate_of(Some(module), &inside);
            (module, BTreeSet::from_iter(inside.iter().map(|function| portable_name(function, &crate_name))))
        };
        modules[side].iter().copied().map(names).collect::<Vec<_>>()
    });
    let mut pairs = Vec::new();
    for ((ours, our_names), (theirs, their_names)) in old.iter().cartesian_product(&new) {
        let shared = our_names.intersection(their_names).count();
        if 2 * shared > our_names.len().min(their_names.len()) {
            pairs.push((Reverse(shared), *ours, *theirs));
        }
    }
    pairs.into_iter().sorted().map(|(_, ours, theirs)| (ours, theirs)).collect()
}

/// Each key is looser than the one before, and pairs what is left where it leaves no doubt.
fn match_within<'a>(
    modules: [Option<&'a str>; 2],
    mut left: [Vec<Function<'a>>; 2],
    found: &mut Vec<Match<'a>>,
) {
    let crates = [0, 1].map(|side| crate_of(modules[side], &left[side]));
    let keys: [fn(&Function<'_>, &str) -> String; 6] = [
        |it, _| format!("{}\0{}\0{}", it.name(), it.file_key(), it.only_build().unwrap_or("")),
        |it, _| format!("{}\0{}\0{}", it.name(), it.symbol_key(), it.only_build().unwrap_or("")),
        |it, own| if it.only_build().is_some() { portable_name(it, own) } else { it.name().to_owned() },
        portable_name,
        |it, own| split_clone(&portable_name(it, own), |end| end.replace(|it: char| it.is_ascii_digit(), "")),
        |it, own| split_clone(&portable_name(it, own), |_| String::new()),
    ];
    for key in keys {
        let mut groups: FxHashMap<String, [Vec<Function<'a>>; 2]> = FxHashMap::default();
        for (side, functions) in left.iter_mut().enumerate() {
            functions.drain(..).for_each(|function| {
                groups.entry(key(&function, &crates[side])).or_default()[side].push(function)
            });
        }
        for [old, new] in groups.into_values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                found.push(Match { functions: [Some(*old), Some(*new)], modules });
            } else {
                left[0].extend(old);
                left[1].extend(new);
            }
        }
    }
    found.extend(left[0].iter().map(|&old| Match { functions: [Some(old), None], modules }));
    found.extend(left[1].iter().map(|&new| Match { functions: [None, Some(new)], modules }));
}

/// A Rust executable's own crate is the one that has `main`. Failing that, it is named as the file is.
fn crate_of(module: Option<&str>, functions: &[Function<'_>]) -> String {
    let owners = functions.iter().filter_map(|function| function.name().strip_suffix("::main"));
    let owner = owners.filter(|owner| !owner.contains(':')).min();
    owner.or(module).unwrap_or_default().replace('-', "_")
}

/// Without the name of its crate, or of its file, which begins that of nameless code.
fn portable_name(function: &Function<'_>, crate_name: &str) -> String {
    let name = function.name();
    match (function.only_build(), function.module()) {
        (Some(build), _) => format!("{build}+{}", name.rsplit('+').next().unwrap_or(name)),
        (None, Some(_)) => without_crate(name, crate_name),
        (None, None) => name.to_owned(),
    }
}

fn without_crate(name: &str, crate_name: &str) -> String {
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
    let shorten = |path: &str| match path.strip_prefix(crate_name).filter(|rest| rest.starts_with("::")) {
        Some(rest) => format!("crate{rest}"),
        None => path.to_owned(),
    };
    name.split_inclusive(|letter| !is_in_path(letter)).map(shorten).collect()
}

fn split_clone(name: &str, shorten_suffix: fn(&str) -> String) -> String {
    let start = CLONE_MARKS.iter().filter_map(|mark| name.find(mark)).min().unwrap_or(name.len());
    format!("{}{}", &name[..start], shorten_suffix(&name[start..]))
}
