//! Tells the user's own code from that of the language's library, also where one is inlined in the other.

use std::path::Path;

use tallyprof_profile::{ObjectKind, ObjectName};
use tallyprof_symbols::{Binary, SourceFrame};

use crate::names::object_name;

const LIBRARY_FOLDERS: [&str; 6] =
    ["/usr/include/", "/include/c++/", "/libstdc++-v3/", "/rustc/", "/rust/deps/", "/lib/rustlib/src/"];
const LIBRARY_NAMES: [&str; 14] = [
    "std::",
    "core::",
    "alloc::",
    "hashbrown::",
    "__gnu_cxx::",
    "__rust",
    "__rdl_",
    "_gfortran",
    "tokio::",
    "mio::",
    "rayon::",
    "rayon_core::",
    "parking_lot",
    "crossbeam",
];

/// A physical or inlined function at an address, and the line that runs in it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Scope {
    /// Its name.
    pub function: String,
    path: Option<String>,
    /// `None` without debug information.
    pub line: Option<u32>,
}

impl Scope {
    /// Whether it is neither the language's library nor a crate from a registry.
    pub fn is_own_code(&self) -> bool {
        // A template's name starts with its type, and that of a Rust method with `<`.
        let words = self.function.trim_start_matches('<').split(['(', '<']).next().unwrap_or_default();
        let is_named_so = |name: &&str| words.rsplit(' ').next().is_some_and(|last| last.starts_with(name));
        let is_librarys = match self.path.as_ref().filter(|path| path.contains('/')) {
            Some(path) if path.ends_with(".rs") && path.contains("/registry/src/") => true,
            Some(path) => LIBRARY_FOLDERS.iter().any(|folder| path.contains(folder)),
            None => LIBRARY_NAMES.iter().any(is_named_so),
        };
        !is_librarys && !words.starts_with("operator new") && !words.starts_with("__rust")
    }
}

/// Those at an address, outermost first.
pub fn scopes(binary: &Binary, address: u64) -> Vec<Scope> {
    let physical = binary.function(binary.entry_at(address).unwrap_or(address));
    let scope = |frame: SourceFrame| {
        let function = frame.inlined.unwrap_or_else(|| physical.clone());
        Scope { function: function.name, path: frame.path.or(function.path), line: frame.line }
    };
    binary.frames_at(address).into_iter().map(scope).collect()
}

/// Whether the function at `address`, or one that is inlined there, is the user's own.
pub fn is_own_code(binary: &Binary, address: u64) -> bool {
    scopes(binary, address).iter().any(Scope::is_own_code)
}

/// Names the memory that is allocated at `address` in the module at `module`: after the innermost function of
/// the user's own there, or else the physical one.
pub fn allocation_site(binary: &Binary, module: &Path, address: u64, kind: ObjectKind) -> ObjectName {
    let mut scopes = scopes(binary, address);
    let Scope { function, path, line } =
        scopes.swap_remove(scopes.iter().rposition(Scope::is_own_code).unwrap_or(0));
    let mut name = object_name(kind, function, module, path.as_deref());
    name.line = line.unwrap_or(0);
    name
}
