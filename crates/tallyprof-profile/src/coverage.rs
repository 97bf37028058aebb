//! Who measured what. It keeps what was not measured, which is null, from what did not occur, which is 0.

use std::collections::BTreeMap;

use crate::ids::{Count, FunctionId, Map, ModuleId, Rename, Renaming, absorb};
use crate::names::Names;

/// The functions for which one run or rank measured a metric: a rule and its exceptions, so that it need
/// not list those that it never saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Coverage {
    /// Whether the rule is all code, loaded or not.
    pub everywhere: bool,
    /// The modules that were loaded, and whether the rule is their physical functions.
    pub modules: BTreeMap<ModuleId, bool>,
    pub functions: BTreeMap<FunctionId, bool>,
}

/// One no outweighs any yes, since a partial count would be a wrong one.
pub(crate) fn note<K: Ord>(answers: &mut BTreeMap<K, bool>, key: K, is_measured: bool) {
    *answers.entry(key).or_insert(true) &= is_measured;
}

impl Coverage {
    /// `None` if it does not speak of the function: its module was never loaded, or it has none.
    fn rule(&self, function: FunctionId, names: &Names) -> Option<bool> {
        if self.everywhere {
            Some(true)
        } else {
            self.modules.get(&names.deciding_module(function)?).copied()
        }
    }

    pub fn includes(&self, function: FunctionId, names: &Names) -> bool {
        self.functions.get(&function).copied().or_else(|| self.rule(function, names)).unwrap_or(false)
    }

    pub fn is_empty(&self) -> bool {
        !self.everywhere && !self.modules.values().chain(self.functions.values()).any(|&measured| measured)
    }

    /// Adds other ranks of the same job. A function stays measured only if every rank that has it measured it.
    pub fn add_ranks(&mut self, ranks: &Coverage, names: &Names) {
        for (&function, ours) in self.functions.iter_mut().filter(|(it, _)| !ranks.functions.contains_key(it))
        {
            *ours &= ranks.rule(function, names).unwrap_or(true);
        }
        for (&function, &theirs) in &ranks.functions {
            let rule = self.rule(function, names).unwrap_or(true);
            *self.functions.entry(function).or_insert(rule) &= theirs;
        }
        ranks.modules.iter().for_each(|(&module, &theirs)| note(&mut self.modules, module, theirs));
        self.everywhere &= ranks.everywhere;
    }

    /// Makes builds that `renaming` joins one module, as if each had been a rank of its own.
    pub fn with_builds_joined(&self, renaming: &Renaming, [before, after]: [&Names; 2]) -> Coverage {
        let empty = Coverage { everywhere: self.everywhere, ..Coverage::default() };
        let mut builds = BTreeMap::<Option<ModuleId>, Coverage>::new();
        for (&module, &is_measured) in &self.modules {
            builds
                .insert(Some(module), Coverage { modules: [(module, is_measured)].into(), ..empty.clone() });
        }
        for (&function, &is_measured) in &self.functions {
            let build = builds.entry(before.key(function).module).or_insert_with(|| empty.clone());
            build.functions.insert(function, is_measured);
        }
        let mut joined = empty;
        builds.values().for_each(|build| joined.add_ranks(&build.renamed(renaming), after));
        joined
    }

    pub fn renamed(&self, renaming: &Renaming) -> Coverage {
        let mut renamed = Coverage { everywhere: self.everywhere, ..Coverage::default() };
        self.modules.iter().for_each(|(key, &it)| note(&mut renamed.modules, key.renamed(renaming), it));
        self.functions.iter().for_each(|(key, &it)| note(&mut renamed.functions, key.renamed(renaming), it));
        renamed
    }
}

/// The [`Coverage`]s of many runs or ranks, as the number that said each thing.
#[derive(Clone, Debug, Default)]
pub(crate) struct CoverageCounts {
    /// Those that measured any function.
    pub anywhere: Count,
    /// Of them, those that tell tasks apart.
    pub by_task: Count,
    pub everywhere: Count,
    /// Besides those.
    pub modules: Map<ModuleId, Count>,
    /// Those that measured it against their rule, and those that did not against it.
    pub functions: Map<FunctionId, [Count; 2]>,
}

absorb!(CoverageCounts { anywhere, by_task, everywhere, modules, functions });

impl CoverageCounts {
    pub fn add(&mut self, coverage: &Coverage, has_tasks: bool, names: &Names) {
        self.anywhere.add((!coverage.is_empty()).into());
        self.by_task.add((!coverage.is_empty() && has_tasks).into());
        self.everywhere.add(coverage.everywhere.into());
        for (&module, _) in coverage.modules.iter().filter(|(_, measured)| **measured && !coverage.everywhere)
        {
            self.modules.entry(module).or_default().add(1);
        }
        for (&function, &measured) in &coverage.functions {
            let is_exception = measured != coverage.rule(function, names).unwrap_or(false);
            self.functions.entry(function).or_default()[usize::from(!measured)].add(is_exception.into());
        }
    }

    /// How many measured the functions of a module, or of none, that are no exception.
    pub fn of_module(&self, module: Option<ModuleId>) -> u64 {
        self.everywhere
            .0
            .saturating_add(module.and_then(|it| self.modules.get(&it)).map_or(0, |count| count.0))
    }

    pub fn of(&self, function: FunctionId, names: &Names) -> u64 {
        let [also, not] = self.functions.get(&function).copied().unwrap_or_default();
        self.of_module(names.deciding_module(function)).saturating_add(also.0).saturating_sub(not.0)
    }
}
