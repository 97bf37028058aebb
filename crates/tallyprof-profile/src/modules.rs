//! What a profile knows of its modules' files, for those who can find them and add to it.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::amounts::{LEAF, SELF};
use crate::ids::{FunctionId, Map, ModuleId};
use crate::machine_code::MachineCode;
use crate::names::{Source, Symbols};
use crate::profile::Profile;

/// One build of a program or library in a profile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoadedModule {
    /// Its ID in the profile.
    pub id: ModuleId,
    /// Where it was loaded from, or else its name.
    pub path: String,
    /// Its build ID in hex, another mark of its contents, or empty.
    pub build: String,
    /// What its code was named from.
    pub symbols: Symbols,
    /// Whether it is the executable of the recorded command.
    pub is_command: bool,
}

/// A function whose place in its module is known.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PhysicalFunction {
    /// Its ID in the profile.
    pub id: FunctionId,
    /// That of its module.
    pub module: ModuleId,
    /// Its entry, and those of its instructions that cost anything, which may lie in namesakes.
    pub addresses: Vec<u64>,
    /// What the profile keeps of its code.
    pub code: Option<Arc<MachineCode>>,
}

impl Profile {
    /// Its modules, each build apart.
    pub fn modules(&self) -> Vec<LoadedModule> {
        let all = self.names.modules.iter().zip(0..).map(|((key, module), position)| LoadedModule {
            id: ModuleId(position),
            path: if module.path.is_empty() { key.name.clone() } else { module.path.clone() },
            build: key.builds.first().cloned().unwrap_or_default(),
            symbols: module.symbols,
            is_command: module.is_command,
        });
        all.collect()
    }

    pub(crate) fn functions_in(&self, module: ModuleId) -> impl Iterator<Item = (FunctionId, &Source)> {
        let all =
            self.names.functions.iter().zip(0..).filter(move |((key, _), _)| key.module == Some(module));
        all.map(|((_, source), position)| (FunctionId(position), source))
    }

    /// Leaves out the functions whose place is not known.
    pub(crate) fn physical(&self, functions: impl IntoIterator<Item = FunctionId>) -> Vec<PhysicalFunction> {
        let physical = |id| {
            let (module, Source { entry, code, .. }) = (self.names.key(id).module?, self.names.source(id));
            Some((id, PhysicalFunction { id, module, addresses: vec![(*entry)?], code: code.clone() }))
        };
        let mut found: Map<_, _> = functions.into_iter().filter_map(physical).collect();
        for key in self.breakdowns.values().flat_map(|breakdown| breakdown.instructions.keys()) {
            found.entry(key.line.host).and_modify(|function| function.addresses.push(key.address));
        }
        found.into_values().collect()
    }

    /// The functions of a module whose code it keeps.
    pub fn functions_with_code(&self, module: ModuleId) -> Vec<PhysicalFunction> {
        self.physical(self.functions_in(module).filter(|(_, it)| it.code.is_some()).map(|(id, _)| id))
    }

    /// Those that have at least `least_share` of the self cost of a metric which is known by line and keeps a CPU busy,
    /// the greatest share first.
    pub fn hot_functions(&self, least_share: f64) -> Vec<PhysicalFunction> {
        let mut shares = Map::<FunctionId, f64>::default();
        for (&(metric, phase), functions) in &self.ranks.functions {
            let whole: u128 = functions.values().map(|summary| summary.costs[LEAF].sum()).sum();
            for (&function, summary) in functions
                .iter()
                .filter(|_| phase.is_none() && self.names.metrics[metric.0 as usize].is_of_execution())
            {
                let share = shares.entry(function).or_default();
                *share = share.max(summary.costs[SELF].sum() as f64 / whole as f64);
            }
        }
        shares.retain(|_, share| *share >= least_share);
        shares.sort_by_cached_key(|&function, share| (Reverse(share.to_bits()), self.names.key(function)));
        self.physical(shares.into_keys())
    }

    /// Keeps a function's code, in place of any that it had.
    pub fn keep_code(&mut self, function: FunctionId, code: MachineCode) {
        self.names.functions[function.0 as usize].code = Some(Arc::new(code));
    }
}
