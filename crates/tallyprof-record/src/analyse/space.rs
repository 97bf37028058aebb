//! The code that one process has loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::trampolines::Trampolines;
use crate::collect::files::ModuleFile;
use crate::event::Mapping;

/// An address in a module, as its file states it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    /// [`ModuleFile::index`].
    pub file: usize,
    pub address: u64,
}

#[derive(Clone, Default)]
pub struct Space {
    /// By start, and disjoint.
    mappings: BTreeMap<u64, Mapping>,
    pub trampolines: Arc<Trampolines>,
}

impl Space {
    /// Like `mmap`, replaces whatever it overlaps.
    pub fn map(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        let before_end = self.mappings.range(..new.end).rev().map(|(_, old)| old);
        let overlapped: Vec<Mapping> = before_end.take_while(|old| old.end > new.start).cloned().collect();
        for old in overlapped {
            self.mappings.remove(&old.start);
            if old.start < new.start {
                self.mappings.insert(old.start, Mapping { end: new.start, ..old.clone() });
            }
            if old.end > new.end {
                let file_offset = old.file_offset.wrapping_add(new.end - old.start);
                self.mappings.insert(new.end, Mapping { start: new.end, file_offset, ..old });
            }
        }
        self.mappings.insert(new.start, new);
    }

    /// The file behind an address, and the offset in it.
    pub fn find(&self, address: u64) -> Option<(&ModuleFile, u64)> {
        let (_, mapping) = self.mappings.range(..=address).next_back().filter(|(_, it)| address < it.end)?;
        Some((mapping.file.as_deref()?, mapping.file_offset.wrapping_add(address - mapping.start)))
    }

    pub fn files(&self) -> impl Iterator<Item = &ModuleFile> {
        self.mappings.values().filter_map(|mapping| mapping.file.as_deref())
    }
}
