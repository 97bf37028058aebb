//! Follows the processes and threads of a recording: their names, and the code that they have mapped.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tallyprof_symbolize::{AddressSpace, Mapping};

/// Its files are those that `Stacks::file` has numbered.
pub(super) type Space = AddressSpace<usize>;

#[derive(Default)]
pub(super) struct Processes {
    /// By process. A child shares its parent's until either maps something.
    spaces: FxHashMap<i32, Rc<Space>>,
    /// By thread.
    names: FxHashMap<i32, String>,
}

impl Processes {
    pub fn space(&mut self, process: i32) -> &Space {
        self.spaces.entry(process).or_default()
    }

    pub fn map(&mut self, process: i32, mapping: Mapping<usize>) {
        Rc::make_mut(self.spaces.entry(process).or_default()).map(mapping);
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
        let mut processes = Processes::default();
        processes.map(1, Mapping { start: 100, end: 200, file_offset: 1000, file: Some(0) });
        processes.fork((1, 1), (2, 2));
        processes.map(2, Mapping { start: 140, end: 160, file_offset: 0, file: Some(1) });
        let found = [99, 139, 140, 160, 200]
            .map(|address| processes.space(2).find(address).map(|(&file, offset)| (file, offset)));
        assert_eq!(found, [None, Some((0, 1039)), Some((1, 0)), Some((0, 1060)), None]);
        assert_eq!(processes.space(1).find(140), Some((&0, 1040)));
    }
}
