//! Tells which of the functions at an address are the user's own.

use tallyprof_profile::own_code;
use tallyprof_symbolize::{Scope, scopes};

use super::files::ModuleFile;

/// The physical function at an address, and those inlined there.
pub struct Scopes {
    /// Outermost first, each with whether it is own code.
    pub all: Vec<(Scope, bool)>,
    /// Whether the module is one of the libraries that every program of its language has.
    pub is_system: bool,
}

impl Scopes {
    /// `None` in the runtime, and in a file that cannot be read.
    pub fn at(file: &ModuleFile, address: u64) -> Option<Scopes> {
        let (binary, name) = (file.binary().ok().filter(|_| !file.is_runtime)?, file.name());
        let path = file.path.to_string_lossy();
        let (is_system, is_installed) = (own_code::is_runtime_library(&path), own_code::is_installed(&path));
        let is_own =
            |scope: &Scope| !is_installed && !scope.is_linked_in(&binary, &name) && scope.is_own_code();
        let judged = |scope: Scope| {
            let is_own = is_own(&scope);
            (scope, is_own)
        };
        Some(Scopes { all: scopes(&binary, address).into_iter().map(judged).collect(), is_system })
    }

    pub fn innermost_own(&self) -> Option<usize> {
        self.all.iter().rposition(|&(_, is_own)| is_own)
    }

    /// The names of those inside that, or of all.
    pub fn inner_names(&self) -> impl Iterator<Item = &str> {
        self.all[self.innermost_own().map_or(0, |own| own + 1)..]
            .iter()
            .map(|(scope, _)| scope.function.as_str())
    }
}
