//! The trampolines of one process, and the code that they stand for.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::collect::files::ModuleFile;
use crate::event::Loaded;
use crate::patch::Origin;

/// All addresses here are the process's, also those in an [`Origin`].
#[derive(Default)]
pub struct Trampolines {
    /// Each module and its bias, by the start of its trampolines.
    areas: BTreeMap<u64, (Arc<ModuleFile>, u64)>,
    /// The entry that leads to each.
    springboards: FxHashMap<u64, u64>,
}

impl Trampolines {
    pub fn of(code: &[Loaded]) -> Trampolines {
        let mut all = Trampolines::default();
        for Loaded { mapping, bias, trampolines, .. } in code {
            let (Some(start), Some(file)) = (trampolines, &mapping.file) else { continue };
            all.areas.insert(*start, (Arc::clone(file), *bias));
            let stated = file.plan.get().into_iter().flat_map(|plan| &plan.springboards);
            all.springboards
                .extend(stated.map(|(at, entry)| (at.wrapping_add(*bias), entry.wrapping_add(*bias))));
        }
        all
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
