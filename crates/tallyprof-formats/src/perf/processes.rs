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
    /// By thread ID, which may be used again: a position in `threads`.
    current: FxHashMap<i32, usize>,
    pub threads: Vec<Thread>,
}

/// A thread, from its start or an `exec` to its end or the next.
#[derive(Clone, Default)]
pub(super) struct Thread {
    pub id: i32,
    pub process: String,
    pub name: String,
    has_samples: bool,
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
        let parent = self.thread(parent);
        self.begin(Thread { id: child.1, has_samples: false, ..self.threads[parent].clone() });
    }

    pub fn exec(&mut self, (process, thread): (i32, i32), name: String) {
        self.spaces.remove(&process);
        self.begin(Thread { id: thread, process: name.clone(), name, has_samples: false });
    }

    /// A process that ran before perf did is first named in this way too.
    pub fn rename(&mut self, ids: (i32, i32), name: String) {
        let position = self.thread(ids);
        let thread = &mut self.threads[position];
        if ids.0 == ids.1 && !thread.has_samples {
            thread.process.clone_from(&name);
        }
        thread.name = name;
    }

    /// The position in `threads` of the one that a sample is of.
    pub fn sampled(&mut self, ids: (i32, i32)) -> usize {
        let position = self.thread(ids);
        self.threads[position].has_samples = true;
        position
    }

    fn thread(&mut self, (process, id): (i32, i32)) -> usize {
        self.current.get(&id).copied().unwrap_or_else(|| {
            let process = self.current.get(&process).map(|&first| self.threads[first].process.clone());
            self.begin(Thread { id, process: process.unwrap_or_default(), ..Thread::default() })
        })
    }

    fn begin(&mut self, thread: Thread) -> usize {
        self.current.insert(thread.id, self.threads.len());
        self.threads.push(thread);
        self.threads.len() - 1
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
