//! Which functions of a module were compiled with `-pg`. The others' calls are unknown, not 0.

use rustc_hash::FxHashSet;
use tallyprof_symbols::Binary;

pub const HOOKS: [&str; 3] = ["mcount", "_mcount", "__fentry__"];

#[derive(Default)]
pub struct Coverage {
    /// The entries of the functions that call a hook.
    hooked: FxHashSet<u64>,
    pub is_mostly_hooked: bool,
    /// The minority, which the profile must name even if they never ran.
    pub exceptions: Vec<u64>,
    /// The module also ran where nothing counted its calls.
    pub is_partial: bool,
}

impl Coverage {
    /// `None` if the module calls no hook.
    pub fn of(binary: &Binary) -> Option<Coverage> {
        if !binary.imports_any(&HOOKS) {
            return None;
        }
        let hooked: FxHashSet<u64> = binary.callers_of_imports(&HOOKS).into_iter().collect();
        let mut exceptions = binary.entries();
        let is_mostly_hooked = hooked.len() * 2 > exceptions.len();
        exceptions.retain(|entry| hooked.contains(entry) != is_mostly_hooked);
        Some(Coverage { hooked, is_mostly_hooked, exceptions, is_partial: false })
    }

    /// A hook can be called in ways that do not show in the code, as with `-mcmodel=large`.
    pub fn saw_call_of(&mut self, entry: u64) {
        self.hooked.insert(entry);
    }

    pub fn is_hooked(&self, entry: u64) -> bool {
        self.hooked.contains(&entry)
    }
}
