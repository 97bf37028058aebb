//! A function's names.

use std::fmt;

use crate::definition::Kind;
use crate::ids::FunctionId;
use crate::names::Names;

/// A function, an inlined function or a placeholder.
#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub(super) names: &'a Names,
    pub(super) id: FunctionId,
}

impl<'a> Function<'a> {
    /// Tells it from the profile's other functions, and orders them by module, file and name.
    pub fn id(&self) -> FunctionId {
        self.id
    }

    /// The demangled name.
    pub fn name(&self) -> &'a str {
        &self.names.key(self.id).name
    }

    /// Physical, inlined or a placeholder.
    pub fn kind(&self) -> Kind {
        self.names.key(self.id).kind
    }

    /// The file name of its executable or library, with what tells it from another of that name.
    /// A placeholder has none.
    pub fn module(&self) -> Option<&'a str> {
        Some(self.names.module_name(self.names.key(self.id).module?))
    }

    /// The path of its source file: the first by name, if it was built in several folders.
    pub fn file(&self) -> Option<&'a str> {
        self.names.functions[self.id.0 as usize].paths.first().map(|&file| self.names.path(file))
    }

    /// The end of that path, which identifies the function wherever it was built. Empty without a path.
    pub fn file_key(&self) -> &'a str {
        &self.names.key(self.id).file
    }

    /// Its [`Function::file_key`] in a build without debug information, as far as that is known.
    pub fn symbol_key(&self) -> &'a str {
        self.names.functions[self.id.0 as usize].symbol_keys.first().map_or(self.file_key(), String::as_str)
    }

    /// Why some run did not count its instructions, though it counted the rest of its module.
    pub fn why_uncounted(&self) -> Option<&'a str> {
        self.names.functions[self.id.0 as usize].why_uncounted.first().map(String::as_str)
    }

    /// Whether it is the user's own code, and not that of the system or of the language's library.
    pub fn is_own(&self) -> bool {
        self.names.source(self.id).is_own && self.kind() != Kind::Placeholder
    }

    /// Whether the profile keeps its machine code.
    pub fn has_code(&self) -> bool {
        self.names.source(self.id).code.is_some()
    }

    /// For code that is named by its address, the one build in which that name holds.
    pub fn only_build(&self) -> Option<&'a str> {
        Some(self.names.key(self.id).build.as_str()).filter(|build| !build.is_empty())
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.key(self.id).fmt(formatter)
    }
}
