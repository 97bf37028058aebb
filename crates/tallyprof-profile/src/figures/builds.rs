//! Joins the two keys that one function has in builds with and without debug information.
//!
//! Whether two keys are one function depends on all the others in the profile. So merging keeps them
//! apart, which keeps it associative, and they are joined only for reading.

use std::collections::BTreeMap;

use crate::amounts::PARTS;
use crate::definition::Kind;
use crate::ids::{FunctionId, Map};
use crate::names::{FunctionKey, Source};
use crate::profile::Profile;
use crate::summaries::Summaries;
use crate::totals::Totals;

/// How a function that debug information named is tied to one that only a symbol table did.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tie {
    /// The profile has its key without debug information.
    Stated,
    /// It has none, as in an imported file. The function is then taken for a global one.
    Assumed,
}

impl Profile {
    pub(super) fn with_builds_joined(self) -> Profile {
        let pairs = if self.ranks.count.0 > 1 { self.same_functions() } else { Vec::new() };
        if pairs.is_empty() {
            return self;
        }
        let (mut joined, same) = (Profile::default(), Map::from_iter(pairs.iter().copied()));
        let same = |function| same.get(&function).copied().unwrap_or(function);
        let renaming = joined.names.absorb_as(&self.names, self.names.modules.keys(), same);
        joined.absorb(&self, &renaming);
        // Where the ranks of a run differ in their builds, its total is the sum of both keys.
        if pairs.iter().any(|&pair| self.share_a_run(pair)) {
            joined.take_runs().into_iter().for_each(|run| joined.add_run(run));
        }
        joined
    }

    /// Pairs of a function without debug information, and the only one with it that it can be.
    fn same_functions(&self) -> Vec<(FunctionId, FunctionId)> {
        let mut candidates = BTreeMap::<FunctionId, Vec<(Tie, FunctionId)>>::new();
        for ((key, source), index) in self.names.functions.iter().zip(0..) {
            let found: Vec<_> =
                self.ties(key, source).filter_map(|(tie, file)| Some((tie, self.bare(key, file)?))).collect();
            // Several are copies from a header. One thread may run them all, so their summaries do not add.
            if let [(tie, bare)] = found[..] {
                candidates.entry(bare).or_default().push((tie, FunctionId(index)));
            }
        }
        let only = |(bare, mut rivals): (FunctionId, Vec<(Tie, FunctionId)>)| {
            rivals.sort_unstable();
            let (tie, full) = rivals[0];
            let is_alone = rivals.get(1).is_none_or(|&(next, _)| next > tie);
            (is_alone && self.can_be_one((bare, full), tie)).then_some((bare, full))
        };
        candidates.into_iter().filter_map(only).collect()
    }

    /// The other file keys that a function may have.
    fn ties<'a>(&self, key: &'a FunctionKey, source: &'a Source) -> impl Iterator<Item = (Tie, &'a str)> {
        let assumed = (source.symbol_keys.is_empty() && self.has_dwarf(source)).then_some((Tie::Assumed, ""));
        let stated = source.symbol_keys.iter().map(|file| (Tie::Stated, file.as_str()));
        stated.chain(assumed).filter(|&(_, file)| key.kind == Kind::Physical && file != key.file)
    }

    /// The namesake in `file`, if debug information never named it.
    fn bare(&self, key: &FunctionKey, file: &str) -> Option<FunctionId> {
        let (index, _, source) =
            self.names.functions.get_full(&FunctionKey { file: file.to_owned(), ..key.clone() })?;
        (!self.has_dwarf(source)).then_some(FunctionId(index as u32))
    }

    /// A symbol table gives a file without its folder.
    fn has_dwarf(&self, source: &Source) -> bool {
        let has_folder = |&file| self.names.path(file).contains('/');
        !source.symbol_keys.is_empty() || (!source.paths.is_empty() && source.paths.iter().all(has_folder))
    }

    /// Two that one rank ran are two functions.
    fn can_be_one(&self, pair: (FunctionId, FunctionId), tie: Tie) -> bool {
        let fits = |over: &Summaries| {
            let seen =
                |function| over.functions.values().filter_map(|it| Some(it.get(&function)?.count())).max();
            [pair.0, pair.1].into_iter().filter_map(seen).fold(0, u64::saturating_add) <= over.count.0
        };
        match self.share_a_run(pair) {
            true => tie == Tie::Stated && self.ranks.count.0 > self.runs.count.0 && fits(&self.ranks),
            false => fits(&self.runs),
        }
    }

    fn share_a_run(&self, (first, second): (FunctionId, FunctionId)) -> bool {
        let has = |run: &Totals, function| {
            run.functions.values().any(|rows| rows.of(function) != [0; PARTS])
                || run.coverage.values().any(|coverage| coverage.functions.contains_key(&function))
        };
        self.kept_runs.iter().any(|run| has(run, first) && has(run, second))
    }
}
