//! The code that one process has loaded.

use std::sync::Arc;

use tallyprof_symbolize::AddressSpace;

use super::files::ModuleFile;
use super::trampolines::Trampolines;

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
