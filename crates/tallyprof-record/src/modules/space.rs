//! The code that one process has loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tallyprof_rewrite::Origin;
use tallyprof_symbolize::AddressSpace;

use super::files::ModuleFile;
use super::loaded::LoadedCode;

/// An address in a module, as its file states it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleAddress {
    /// [`ModuleFile::index`].
    pub file: usize,
    pub address: u64,
}

#[derive(Clone, Default)]
pub struct Space {
    pub modules: AddressSpace<Arc<ModuleFile>>,
    pub trampolines: Arc<Trampolines>,
}

/// With the code that they stand for. All addresses here are the process's, also those in an [`Origin`].
#[derive(Clone, Default)]
pub struct Trampolines {
    /// Each module and its bias, by the start of its trampolines.
    areas: BTreeMap<u64, (Arc<ModuleFile>, u64)>,
    /// The entry that leads to each.
    springboards: FxHashMap<u64, u64>,
}

impl Trampolines {
    pub fn update(&mut self, LoadedCode { mapping, bias, trampolines, is_unloaded, .. }: &LoadedCode) {
        let (Some(start), Some(file)) = (trampolines, &mapping.file) else { return };
        let stated = file.plan.get().into_iter().flat_map(|plan| &plan.springboards);
        let springboards = stated.map(|(at, entry)| (at.wrapping_add(*bias), entry.wrapping_add(*bias)));
        if *is_unloaded {
            self.areas.remove(start);
            springboards.for_each(|(at, _)| _ = self.springboards.remove(&at));
        } else {
            self.areas.insert(*start, (Arc::clone(file), *bias));
            self.springboards.extend(springboards);
        }
    }

    pub fn origin(&self, address: u64) -> Option<Origin> {
        if let Some(&entry) = self.springboards.get(&address) {
            return Some(Origin { address: entry, bytes_pushed: 0, is_counting: true });
        }
        let (start, (file, bias)) = self.areas.range(..=address).next_back()?;
        let plan = file.plan.get().filter(|plan| address - start < plan.trampoline_bytes)?;
        let origin = plan.origin(address - start)?;
        Some(Origin { address: origin.address.wrapping_add(*bias), ..origin })
    }
}
