//! The CPU time of a running process and its descendants, from one reading to the next.
//!
//! The kernel adds a child's whole time to its parent's account when that waits for it. What was read
//! of the child before then must not count again.

use rustc_hash::FxHashMap;

use crate::procfs::{self, CpuNs, Pid, Stat};

/// A process and its descendants.
pub struct ProcessTree {
    root: Pid,
    /// Each with the times that are accounted for.
    members: FxHashMap<Pid, Stat>,
    was_read: bool,
}

impl ProcessTree {
    /// It has no members until it is read.
    pub fn of(root: Pid) -> ProcessTree {
        ProcessTree { root, members: FxHashMap::default(), was_read: false }
    }

    /// As of the last reading.
    pub fn members(&self) -> impl Iterator<Item = Pid> {
        self.members.keys().copied()
    }

    /// Of the largest member, since it started.
    pub fn peak_bytes(&self) -> Option<u64> {
        self.members().filter_map(|pid| procfs::status(pid, "VmHWM")).max().map(|kib| kib * 1024)
    }

    /// The time since the last reading. `None` if `/proc` does not show the root.
    pub fn read(&mut self) -> Option<CpuNs> {
        self.was_read = true;
        procfs::has_our_numbers().then_some(())?;
        // The recorder may be a descendant of what it records.
        let gained = self.update(procfs::processes().filter(|&(pid, _)| pid != std::process::id()).collect());
        self.members.contains_key(&self.root).then_some(gained)
    }

    /// The same, once the root has been reaped. `total` is its own time and that of its children.
    pub fn read_last(&mut self, total: CpuNs) -> Option<CpuNs> {
        if !self.was_read {
            return Some(total);
        }
        let root = *self.members.get(&self.root)?;
        let children = [0, 1].map(|kind| total[kind].saturating_sub(root.own[kind]));
        Some(self.update(procfs::processes().chain([(self.root, Stat { children, ..root })]).collect()))
    }

    fn update(&mut self, present: FxHashMap<Pid, Stat>) -> CpuNs {
        self.credit_ended_to_ancestors(&present);
        let mut children = FxHashMap::<Pid, Vec<Pid>>::default();
        present.iter().for_each(|(&pid, stat)| children.entry(stat.parent).or_default().push(pid));
        // An orphan stays a member.
        let (mut due, mut gained) = (Vec::from_iter(self.members().chain([self.root])), [0; 2]);
        while let Some(pid) = due.pop() {
            let Some(now) = present.get(&pid) else { continue };
            due.extend(children.remove(&pid).unwrap_or_default());
            let known = self.members.entry(pid).or_default();
            (known.parent, known.start) = (now.parent, now.start);
            for (known, now) in [(&mut known.own, now.own), (&mut known.children, now.children)] {
                for kind in 0..2 {
                    gained[kind] += now[kind].saturating_sub(known[kind]);
                    known[kind] = known[kind].max(now[kind]);
                }
            }
        }
        gained
    }

    fn credit_ended_to_ancestors(&mut self, present: &FxHashMap<Pid, Stat>) {
        let is_gone =
            |pid: &Pid, known: &mut Stat| present.get(pid).is_none_or(|now| now.start != known.start);
        let ended: FxHashMap<_, _> = self.members.extract_if(is_gone).collect();
        for stat in ended.values() {
            let ancestors = std::iter::successors(Some(stat.parent), |pid| Some(ended.get(pid)?.parent));
            let ancestor = ancestors.take(ended.len() + 1).last().and_then(|pid| self.members.get_mut(&pid));
            if let Some(ancestor) = ancestor {
                ancestor.children =
                    [0, 1].map(|kind| ancestor.children[kind] + stat.own[kind] + stat.children[kind]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_counts_once_however_a_process_ends() {
        let mut tree = ProcessTree::of(10);
        let mut read = |processes: &[(Pid, Pid, u64, u64)]| {
            let stat = |&(pid, parent, own, children)| {
                (pid, Stat { parent, own: [own, 0], children: [children, 0], ..Stat::default() })
            };
            tree.update(processes.iter().map(stat).collect())[0]
        };
        assert_eq!(
            read(&[(10, 1, 5, 0), (11, 10, 7, 0), (12, 11, 3, 0), (13, 11, 2, 0), (99, 1, 50, 0)]),
            17
        );
        assert_eq!(read(&[(10, 1, 5, 0), (11, 10, 7, 0), (12, 11, 3, 0), (13, 11, 3, 0)]), 1);
        // 12 and 11 each use 1 more and are waited for. 13 is an orphan now, and uses 2.
        assert_eq!(read(&[(10, 1, 5, 12), (13, 1, 5, 0)]), 4);
        // A child lives and dies between two readings, and the orphan is reaped by another.
        assert_eq!(read(&[(10, 1, 6, 20)]), 9);
    }
}
