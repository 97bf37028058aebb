//! The code that one process has loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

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
    /// Each module and its bias, by the start of its trampolines, and of each piece of its code, which has springboards.
    areas: BTreeMap<u64, Area>,
}

#[derive(Clone)]
struct Area {
    file: Arc<ModuleFile>,
    bias: u64,
    is_code: bool,
}

impl Trampolines {
    pub fn update(
        &mut self,
        LoadedCode { mapping, bias, trampolines, is_unloaded, is_restored, .. }: &LoadedCode,
    ) {
        let (Some(start), Some(file)) = (*trampolines, &mapping.file) else { return };
        for (start, is_code) in [(start, false), (mapping.start, true)] {
            match *is_unloaded || (*is_restored && is_code) {
                true => self.areas.remove(&start),
                false => self.areas.insert(start, Area { file: Arc::clone(file), bias: *bias, is_code }),
            };
        }
    }

    pub fn origin(&self, address: u64) -> Option<Origin> {
        let (start, Area { file, bias, is_code }) = self.areas.range(..=address).next_back()?;
        let plan = file.plan.get()?;
        let origin = if *is_code {
            plan.origin_of_springboard(address.wrapping_sub(*bias))
        } else {
            plan.origin(address - start)
        }?;
        Some(Origin { address: origin.address.wrapping_add(*bias), ..origin })
    }
}
