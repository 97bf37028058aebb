//! Follows the processes and threads of a recording: their names, and the code that they have mapped.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
pub(super) struct Mapping {
    pub end: u64,
    pub file_offset: u64,
    /// `None` for code that is made at run time.
    pub file: Option<usize>,
}

/// Disjoint mappings, by their start.
#[derive(Clone, Default)]
pub(super) struct Space(BTreeMap<u64, Mapping>);

impl Space {
    /// Like `mmap`, replaces what was there.
    fn map(&mut self, start: u64, new: Mapping) {
        self.split(start);
        self.split(new.end);
        self.0.extract_if(start..new.end, |_, _| true).for_each(drop);
        self.0.insert(start, new);
    }

    fn split(&mut self, at: u64) {
        if let Some((&start, old)) = self.0.range_mut(..at).next_back().filter(|(_, old)| at < old.end) {
            let tail = Mapping { file_offset: old.file_offset.wrapping_add(at - start), ..*old };
            old.end = at;
            self.0.insert(at, tail);
        }
    }

    /// The file behind an address, and the offset in it.
    pub fn find(&self, address: u64) -> Option<(usize, u64)> {
        let (start, mapping) = self.0.range(..=address).next_back().filter(|(_, it)| address < it.end)?;
        Some((mapping.file?, mapping.file_offset.wrapping_add(address - start)))
    }
}

#[derive(Default)]
pub(super) struct Tasks {
    /// By process. A child shares its parent's until either maps something.
    spaces: FxHashMap<i32, Rc<Space>>,
    /// By thread.
    names: FxHashMap<i32, String>,
}

impl Tasks {
    pub fn space(&mut self, process: i32) -> &Space {
        self.spaces.entry(process).or_default()
    }

    pub fn map(&mut self, process: i32, start: u64, mapping: Mapping) {
        if start < mapping.end {
            Rc::make_mut(self.spaces.entry(process).or_default()).map(start, mapping);
        }
    }

    /// Each pair is a process and a thread.
    pub fn fork(&mut self, parent: (i32, i32), child: (i32, i32)) {
        if parent.0 != child.0 {
            let space = self.spaces.get(&parent.0).cloned().unwrap_or_default();
            self.spaces.insert(child.0, space);
        }
        self.names.insert(child.1, self.name(parent.1).to_owned());
    }

    pub fn exec(&mut self, process: i32) {
        self.spaces.remove(&process);
    }

    pub fn rename(&mut self, thread: i32, name: String) {
        self.names.insert(thread, name);
    }

    pub fn name(&self, thread: i32) -> &str {
        self.names.get(&thread).map_or("", String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_replaces_the_middle_of_another_in_its_own_process_only() {
        let mut tasks = Tasks::default();
        tasks.map(1, 100, Mapping { end: 200, file_offset: 1000, file: Some(0) });
        tasks.fork((1, 1), (2, 2));
        tasks.map(2, 140, Mapping { end: 160, file_offset: 0, file: Some(1) });
        let found = [99, 139, 140, 160, 200].map(|address| tasks.space(2).find(address));
        assert_eq!(found, [None, Some((0, 1039)), Some((1, 0)), Some((0, 1060)), None]);
        assert_eq!(tasks.space(1).find(140), Some((0, 1040)));
    }
}
