//! The locations in the code that the runtime asks about: whose code each is, and what it is called.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use tallyprof_profile::{ObjectKind, ObjectName};
use tallyprof_rewrite::has_memory_hooks;
use tallyprof_symbolize::{allocation_site, is_own_code};
use tallyprof_symbols::{Binary, BlockTyping};

use crate::access_layout::{CallSite, CodeKind, Site, Typing};
use crate::modules::files::ModuleFile;

/// Numbered in the order of asking, the same for all the processes of a run.
#[derive(Clone, Default)]
pub struct Locations(Arc<Mutex<Numbered>>);

type Numbered = IndexMap<(usize, u64), Arc<ModuleFile>, FxBuildHasher>;

fn code_kind(file: &ModuleFile, binary: &Binary, is_program: bool, address: u64) -> CodeKind {
    let is_system =
        file.is_runtime || ["libc.so", "libc-", "ld-"].iter().any(|it| file.name().starts_with(it));
    if is_system {
        return CodeKind::System;
    }
    let may_be_own = is_program || has_memory_hooks(binary) || !file.is_the_systems();
    if may_be_own && is_own_code(binary, address) { CodeKind::OwnCode } else { CodeKind::Library }
}

/// Whether the function there only passes on the block that it gets.
fn is_allocator(file: &ModuleFile, binary: &Binary, address: u64) -> bool {
    let name = binary.function(binary.entry_at(address).unwrap_or(address)).name;
    const RUSTS: [&str; 4] = ["__rust_alloc", "__rust_realloc", "__rdl_", "alloc::raw_vec::"];
    let is_rusts = RUSTS.iter().any(|it| name.trim_start_matches("__rustc::").starts_with(it));
    file.is_runtime || name.starts_with("operator new") || name.ends_with("reallocarray") || is_rusts
}

impl Locations {
    fn numbered(&self) -> MutexGuard<'_, Numbered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The location alone, with nothing about its frame.
    pub fn location(&self, file: &Arc<ModuleFile>, address: u64) -> CallSite {
        let index = self.numbered().insert_full((file.index, address), Arc::clone(file)).0;
        let location =
            u32::try_from(index + Site::FIRST_LOCATION as usize).ok().filter(|&it| it < Site::LOCATIONS);
        CallSite { location: location.unwrap_or(Site::NOWHERE), ..CallSite::UNKNOWN }
    }

    pub fn call_site(&self, file: &Arc<ModuleFile>, is_program: bool, address: u64) -> CallSite {
        let mut site = self.location(file, address);
        let Ok(binary) = file.binary() else { return site };
        site.code_kind = code_kind(file, &binary, is_program, address);
        let is_allocator = is_allocator(file, &binary, address);
        site.lacks_hooks = !has_memory_hooks(&binary) && !is_allocator;
        site.typing = match (!file.is_runtime && !file.is_the_systems()).then(|| binary.block_typing(address))
        {
            Some(BlockTyping::Known(_)) => Typing::Known,
            Some(BlockTyping::PassedOn) => Typing::PassedOn,
            _ if is_allocator => Typing::PassedOn,
            _ => Typing::Unknown,
        };
        site
    }

    pub fn first_unknown(&self) -> u32 {
        (Site::FIRST_LOCATION as usize + self.numbered().len()).min(Site::LOCATIONS as usize) as u32
    }

    pub fn get(&self, location: u32) -> Option<(Arc<ModuleFile>, u64)> {
        let numbered = self.numbered();
        let (&(_, address), file) =
            numbered.get_index(location.checked_sub(Site::FIRST_LOCATION)? as usize)?;
        Some((Arc::clone(file), address))
    }

    /// Each with the first of its locations.
    pub fn files(&self) -> Vec<(Arc<ModuleFile>, u32)> {
        let (numbered, mut seen) = (self.numbered(), FxHashSet::default());
        let all = numbered.values().cloned().zip(Site::FIRST_LOCATION..Site::LOCATIONS);
        all.filter(|(file, _)| seen.insert(file.index)).collect()
    }

    /// A location in each module that has hooks.
    pub fn in_instrumented_modules(&self) -> Vec<u32> {
        let has_hooks = |file: &ModuleFile| file.binary().is_ok_and(|binary| has_memory_hooks(&binary));
        self.files().into_iter().filter(|(file, _)| has_hooks(file)).map(|(_, location)| location).collect()
    }

    /// The name of an allocator that serves `new` without a call of `malloc` and was not patched, if instrumented code uses that.
    pub fn allocator_with_own_new(&self) -> Option<String> {
        const NEW: [&str; 2] = ["_Znwm", "_Znam"];
        let files = self.files();
        let is =
            |file: &ModuleFile, test: fn(&Binary) -> bool| file.binary().is_ok_and(|binary| test(&binary));
        files.iter().find(|(file, _)| is(file, |it| has_memory_hooks(it) && it.imports_any(&NEW)))?;
        let is_allocator = |it: &Binary| it.defines_any(&NEW) && it.defines_any(&["malloc"]);
        let is_unpatched = |file: &ModuleFile| {
            !file.plan.get().is_some_and(|plan| plan.holds_an_allocator && plan.reaches_allocator)
        };
        files
            .iter()
            .find(|(file, _)| is(file, is_allocator) && is_unpatched(file))
            .map(|(file, _)| file.name())
    }

    pub fn name(&self, location: u32, kind: ObjectKind) -> Option<ObjectName> {
        let (file, address) = self.get(location)?;
        Some(allocation_site(&*file.binary().ok()?, &file.path, address, kind))
    }
}
