//! The code that one process has mapped.

use std::collections::BTreeMap;

/// Executable memory. `F` is the caller's handle of a file.
#[derive(Clone, Debug)]
pub struct Mapping<F> {
    /// The first address.
    pub start: u64,
    /// The address after the last.
    pub end: u64,
    /// Where `start` lies in the file.
    pub file_offset: u64,
    /// `None` for code that is made at run time.
    pub file: Option<F>,
}

/// Disjoint mappings, by their start.
#[derive(Clone, Debug)]
pub struct AddressSpace<F>(BTreeMap<u64, Mapping<F>>);

impl<F> Default for AddressSpace<F> {
    fn default() -> Self {
        AddressSpace(BTreeMap::new())
    }
}

impl<F: Clone> AddressSpace<F> {
    /// Like `mmap`, replaces whatever it overlaps.
    pub fn map(&mut self, new: Mapping<F>) {
        if new.start < new.end {
            self.unmap(new.start..new.end);
            self.0.insert(new.start, new);
        }
    }

    /// Like `munmap`.
    pub fn unmap(&mut self, addresses: std::ops::Range<u64>) {
        if !addresses.is_empty() {
            self.split(addresses.start);
            self.split(addresses.end);
            self.0.extract_if(addresses, |_, _| true).for_each(drop);
        }
    }

    /// Whether nothing is known of it.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In order.
    pub fn all(&self) -> impl Iterator<Item = &Mapping<F>> {
        self.0.values()
    }

    fn split(&mut self, at: u64) {
        if let Some((_, old)) = self.0.range_mut(..at).next_back().filter(|(_, old)| at < old.end) {
            let file_offset = old.file_offset.wrapping_add(at - old.start);
            let tail = Mapping { start: at, file_offset, ..old.clone() };
            old.end = at;
            self.0.insert(at, tail);
        }
    }

    /// The file behind an address, and the offset in it.
    pub fn find(&self, address: u64) -> Option<(&F, u64)> {
        let (_, mapping) = self.0.range(..=address).next_back().filter(|(_, it)| address < it.end)?;
        Some((mapping.file.as_ref()?, mapping.file_offset.wrapping_add(address - mapping.start)))
    }

    /// The last mapping of a file that starts at or before an address. A module's data follows its code.
    pub fn before(&self, address: u64) -> Option<&Mapping<F>> {
        self.0.range(..=address).rev().map(|(_, mapping)| mapping).find(|mapping| mapping.file.is_some())
    }

    /// The file of each mapping that has one.
    pub fn files(&self) -> impl Iterator<Item = &F> {
        self.0.values().filter_map(|mapping| mapping.file.as_ref())
    }
}
