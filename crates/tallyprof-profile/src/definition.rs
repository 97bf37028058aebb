//! How a collector describes a function.

use crate::ids::ModuleId;

/// In what sense something is a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Machine code with an entry of its own.
    Physical,
    /// All the inlined copies of one source function in a module.
    Inlined,
    /// A [`Placeholder`].
    Placeholder,
}

impl Kind {
    pub(crate) const ALL: [Kind; 3] = [Kind::Physical, Kind::Inlined, Kind::Placeholder];
}

/// Stands in a stack or an arc where no function of the program can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placeholder {
    /// The callers that could not be found.
    Truncated,
    /// The callers that were left out of a stored stack, to bound memory.
    Pruned,
    /// Code outside any module.
    Unknown,
    /// The kernel, where the caller is not known: it starts or ends a program, or the sampler may not see it.
    Kernel,
    /// CPU time that no sample stands for.
    Unsampled,
    /// The profiler's hooks.
    Overhead,
}

impl Placeholder {
    /// The name that reports show.
    pub fn name(self) -> &'static str {
        match self {
            Placeholder::Truncated => "[truncated]",
            Placeholder::Pruned => "[pruned]",
            Placeholder::Unknown => "[unknown]",
            Placeholder::Kernel => "[kernel]",
            Placeholder::Unsampled => "[unsampled]",
            Placeholder::Overhead => "[profiler overhead]",
        }
    }
}

/// A function as its module describes it.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    pub(crate) module: ModuleId,
    pub(crate) kind: Kind,
    pub(crate) name: &'a str,
    pub(crate) file_key: &'a str,
    pub(crate) path: Option<&'a str>,
    pub(crate) symbol_key: Option<&'a str>,
    pub(crate) build: &'a str,
    pub(crate) entry: Option<u64>,
    pub(crate) is_linked_in: bool,
}

impl<'a> Definition<'a> {
    /// A function with an entry of its own. The name is demangled and has no hash.
    pub fn physical(module: ModuleId, name: &'a str) -> Self {
        Definition {
            module,
            kind: Kind::Physical,
            name,
            file_key: "",
            path: None,
            symbol_key: None,
            build: "",
            entry: None,
            is_linked_in: false,
        }
    }

    /// A function that was inlined into others.
    pub fn inlined(module: ModuleId, name: &'a str) -> Self {
        Definition { kind: Kind::Inlined, ..Definition::physical(module, name) }
    }

    /// Adds the source file. Only `key`, the end of the path, identifies the function, so that
    /// builds from different folders merge. An empty `path` is none.
    pub fn in_file(self, path: &'a str, key: &'a str) -> Self {
        Definition { path: Some(path).filter(|path| !path.is_empty()), file_key: key, ..self }
    }

    /// Adds the file key that the function has in a build without debug information.
    pub fn without_dwarf(self, key: &'a str) -> Self {
        Definition { symbol_key: Some(key), ..self }
    }

    /// Adds the address at which a physical function starts in its module's file.
    pub fn starting_at(self, entry: u64) -> Self {
        Definition { entry: Some(entry), ..self }
    }

    /// Says whether it came from the system's static libraries, which its name need not show.
    pub fn linked_in(self, is_linked_in: bool) -> Self {
        Definition { is_linked_in, ..self }
    }

    /// Ties the function to one build, for code that is named by its address.
    pub fn only_in_build(self, build: &'a str) -> Self {
        Definition { build, ..self }
    }
}
