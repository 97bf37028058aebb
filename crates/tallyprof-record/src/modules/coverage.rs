//! Which functions of a module count their calls. The others' calls are unknown, not 0.

use rustc_hash::FxHashSet;
use tallyprof_rewrite::{Plan, hooked_functions, memory_hooks};
use tallyprof_symbols::Binary;

#[derive(Default)]
pub struct Coverage {
    /// The entries of the functions that call a hook.
    hooked: FxHashSet<u64>,
    /// Those that `--calls` patches.
    patched: FxHashSet<u64>,
    pub was_patched: bool,
    ran_unpatched: bool,
    /// The module also ran where nothing counted its calls.
    pub is_partial: bool,
    pub is_mostly_counted: bool,
}

impl Coverage {
    pub fn of(binary: &Binary) -> Coverage {
        Coverage { hooked: hooked_functions(binary), ..Coverage::default() }
    }

    /// Notes one process's outcome. Returns whether that changes which functions are counted.
    pub fn note_patching(&mut self, plan: Option<&Plan>, was_applied: bool) -> bool {
        let before = self.counts_patched();
        if let Some(plan) = plan.filter(|_| self.patched.is_empty()) {
            self.patched = plan.patched_entries().collect();
        }
        self.was_patched |= was_applied;
        self.ran_unpatched |= !was_applied;
        before != self.counts_patched()
    }

    /// Sets `is_mostly_counted`. Returns the minority, which the profile must name even if they never ran.
    pub fn settle(&mut self, binary: &Binary) -> Vec<u64> {
        let (mut entries, ours) =
            if self.counts_any() { (binary.entries(), memory_hooks(binary)) } else { Default::default() };
        entries.retain(|entry| !ours.contains(entry));
        let counted = entries.iter().filter(|&&entry| self.is_counted(entry)).count();
        self.is_mostly_counted = counted * 2 > entries.len();
        entries.retain(|&entry| self.is_counted(entry) != self.is_mostly_counted);
        entries
    }

    /// A hook can be called in ways that do not show in the code, as with `-mcmodel=large`.
    /// Returns false if the function is patched as well, and so has counted the call already.
    pub fn saw_hook_in(&mut self, entry: u64) -> bool {
        let is_patched = self.patched.contains(&entry);
        self.hooked.extend((!is_patched).then_some(entry));
        !is_patched
    }

    /// A module that only perf has seen is out of the runtime's reach.
    pub fn was_reached(&self) -> bool {
        self.was_patched || self.ran_unpatched
    }

    /// Whether only perf has seen it, in processes that are still running.
    pub fn is_awaited(&self) -> bool {
        !self.is_partial && !self.was_reached()
    }

    pub fn has_hooks(&self) -> bool {
        !self.hooked.is_empty()
    }

    pub fn counts_patched(&self) -> bool {
        self.was_patched && !self.ran_unpatched && !self.patched.is_empty()
    }

    pub fn missed_patches(&self) -> bool {
        self.ran_unpatched && !self.patched.is_empty()
    }

    pub fn counts_any(&self) -> bool {
        self.has_hooks() || self.counts_patched()
    }

    pub fn is_counted(&self, entry: u64) -> bool {
        self.hooked.contains(&entry) || (self.counts_patched() && self.patched.contains(&entry))
    }
}
