//! Positions in a profile's tables of names, and how figures that are keyed by them move to another profile.

use std::hash::Hash;

use tallyprof_stats::{Counter, Merge, Summary};

pub(crate) type Map<K, V> = indexmap::IndexMap<K, V, rustc_hash::FxBuildHasher>;

/// A key that refers to the names of one profile.
pub(crate) trait Rename: Copy + Hash + Ord {
    fn renamed(self, renaming: &Renaming) -> Self;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $visibility:vis $id:ident in $table:ident,)*) => {
        /// From the positions in one profile to those in another. The default changes none.
        #[derive(Default)]
        pub(crate) struct Renaming { $(pub $table: Vec<u32>,)* }
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            $visibility struct $id(pub(crate) u32);

            impl Rename for $id {
                fn renamed(self, renaming: &Renaming) -> Self {
                    renaming.$table.get(self.0 as usize).map_or(self, |&position| $id(position))
                }
            }
        )*
    };
}

ids! {
    /// An executable or a library, within one profile.
    pub ModuleId in modules,
    /// A function, within one profile.
    pub FunctionId in functions,
    /// A source file, within one profile.
    pub FileId in files,
    pub(crate) StackId in stacks,
    pub(crate) TaskId in tasks,
    pub(crate) PhaseId in phases,
    pub(crate) MetricId in metrics,
    pub(crate) SiteId in sites,
}

/// A metric in one phase, or else in whole runs.
pub(crate) type Scope = (MetricId, Option<PhaseId>);

impl<A: Rename, B: Rename> Rename for (A, B) {
    fn renamed(self, renaming: &Renaming) -> Self {
        (self.0.renamed(renaming), self.1.renamed(renaming))
    }
}

impl Rename for u8 {
    fn renamed(self, _: &Renaming) -> Self {
        self
    }
}

impl<A: Rename> Rename for Option<A> {
    fn renamed(self, renaming: &Renaming) -> Self {
        self.map(|key| key.renamed(renaming))
    }
}

/// Statistics, in tables that are keyed by the names of one profile.
pub(crate) trait Absorb: Default {
    /// Merges those of another profile.
    fn absorb(&mut self, other: &Self, renaming: &Renaming);

    /// Puts each table in the order of its keys.
    fn sort(&mut self) {}
}

impl<K: Rename, V: Absorb> Absorb for Map<K, V> {
    fn absorb(&mut self, other: &Self, renaming: &Renaming) {
        self.reserve(other.len().saturating_sub(self.len()));
        for (key, value) in other {
            self.entry(key.renamed(renaming)).or_default().absorb(value, renaming);
        }
    }

    fn sort(&mut self) {
        self.sort_unstable_keys();
        self.values_mut().for_each(V::sort);
    }
}

/// Implements [`Absorb`] for a struct by its fields, or for statistics that refer to no name.
macro_rules! absorb {
    ($type:ty { $($field:ident),* }) => {
        impl $crate::ids::Absorb for $type {
            fn absorb(&mut self, other: &Self, renaming: &$crate::ids::Renaming) {
                let Self { $($field),* } = self;
                $($crate::ids::Absorb::absorb($field, &other.$field, renaming);)*
            }

            fn sort(&mut self) {
                $($crate::ids::Absorb::sort(&mut self.$field);)*
            }
        }
    };
    ($($type:ty),*) => {$(
        impl $crate::ids::Absorb for $type {
            fn absorb(&mut self, other: &Self, _: &$crate::ids::Renaming) {
                tallyprof_stats::Merge::merge(self, other);
            }
        }
    )*};
}
pub(crate) use absorb;

absorb!(Count, [Count; 2], Summary, [Counter; 1], [Counter; 2], [Counter; 3]);

/// A number of runs, ranks or threads.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Count(pub u64);

impl Count {
    pub fn add(&mut self, more: u64) {
        self.0 = self.0.saturating_add(more);
    }
}

impl Merge for Count {
    fn merge(&mut self, other: &Self) {
        self.add(other.0);
    }
}
