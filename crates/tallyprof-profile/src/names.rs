//! What things are called. Everything else in a profile refers to these tables by index.

use std::collections::BTreeSet;

use tallyprof_stats::Merge;

use crate::Map;

/// An executable or a library, within one profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub(crate) u32);

/// A function, within one profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub(crate) u32);

/// A source file, within one profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub(crate) u32);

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
    module: ModuleId,
    kind: Kind,
    name: &'a str,
    file_key: &'a str,
    path: Option<&'a str>,
    symbol_key: Option<&'a str>,
    build: &'a str,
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

    /// Ties the function to one build, for code that is named by its address.
    pub fn only_in_build(self, build: &'a str) -> Self {
        Definition { build, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FunctionKey {
    pub module: Option<ModuleId>,
    pub kind: Kind,
    pub file: String,
    pub name: String,
    pub build: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Module {
    pub builds: BTreeSet<String>,
    pub is_command: bool,
}

impl Merge for Module {
    fn merge(&mut self, other: &Self) {
        self.builds.merge(&other.builds);
        self.is_command |= other.is_command;
    }
}

/// What is known of a function's source, beside its key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    /// The full paths under which it was seen.
    pub paths: BTreeSet<FileId>,
    /// Its file keys in builds without debug information, sorted. Empty unless such information named it.
    pub symbol_keys: Vec<String>,
}

impl Source {
    pub fn add_symbol_key(&mut self, key: &str) {
        if let Err(place) = self.symbol_keys.binary_search_by(|known| known.as_str().cmp(key)) {
            self.symbol_keys.insert(place, key.to_owned());
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub modules: Map<String, Module>,
    pub files: Map<String, ()>,
    pub functions: Map<FunctionKey, Source>,
}

/// Returns the index of `key` in `table`, adding it if it is new, and its value.
fn intern<'t, K, Q, V>(table: &'t mut Map<K, V>, key: &Q) -> (u32, &'t mut V)
where
    Q: ToOwned<Owned = K> + indexmap::Equivalent<K> + std::hash::Hash + ?Sized,
    K: std::hash::Hash + Eq,
    V: Default,
{
    let index = table.get_index_of(key).unwrap_or_else(|| table.insert_full(key.to_owned(), V::default()).0);
    (index as u32, &mut table[index])
}

impl Names {
    pub fn module(&mut self, name: &str) -> (ModuleId, &mut Module) {
        let (index, module) = intern(&mut self.modules, name);
        (ModuleId(index), module)
    }

    pub fn file(&mut self, path: &str) -> FileId {
        FileId(intern(&mut self.files, path).0)
    }

    fn function<'k>(
        &mut self,
        key: &FunctionKey,
        paths: impl IntoIterator<Item = FileId>,
        symbol_keys: impl IntoIterator<Item = &'k str>,
    ) -> FunctionId {
        let (index, source) = intern(&mut self.functions, key);
        source.paths.extend(paths);
        symbol_keys.into_iter().for_each(|key| source.add_symbol_key(key));
        FunctionId(index)
    }

    pub fn define(&mut self, definition: &Definition<'_>) -> FunctionId {
        let key = FunctionKey {
            module: Some(definition.module),
            kind: definition.kind,
            file: definition.file_key.to_owned(),
            name: definition.name.to_owned(),
            build: definition.build.to_owned(),
        };
        let path = definition.path.map(|path| self.file(path));
        self.function(&key, path, definition.symbol_key)
    }

    pub fn placeholder(&mut self, placeholder: Placeholder) -> FunctionId {
        let key = FunctionKey {
            module: None,
            kind: Kind::Placeholder,
            file: String::new(),
            name: placeholder.name().to_owned(),
            build: String::new(),
        };
        self.function(&key, None, None)
    }

    pub fn key(&self, function: FunctionId) -> &FunctionKey {
        self.functions.get_index(function.0 as usize).expect("the ID belongs to another profile").0
    }

    pub fn module_name(&self, module: ModuleId) -> &str {
        self.modules.get_index(module.0 as usize).expect("the ID belongs to another profile").0
    }

    pub fn path(&self, file: FileId) -> &str {
        self.files.get_index(file.0 as usize).expect("the ID belongs to another profile").0
    }

    /// The module whose being counted decides, by default, whether this function was.
    pub fn counting_module(&self, function: FunctionId) -> Option<ModuleId> {
        let key = self.key(function);
        key.module.filter(|_| key.kind == Kind::Physical)
    }

    /// Adds the names of `other`, and returns where each went.
    pub fn absorb(&mut self, other: &Names) -> Renaming {
        let mut renaming = Renaming::default();
        for (name, module) in &other.modules {
            let (id, ours) = self.module(name);
            ours.merge(module);
            renaming.modules.push(id);
        }
        renaming.files = other.files.keys().map(|path| self.file(path)).collect();
        for (key, source) in &other.functions {
            let key = FunctionKey { module: key.module.map(|module| renaming.module(module)), ..key.clone() };
            let paths = source.paths.iter().map(|&path| renaming.file(path));
            let id = self.function(&key, paths, source.symbol_keys.iter().map(String::as_str));
            renaming.functions.push(id);
        }
        renaming
    }

    /// The same names, each table sorted. Absorbing `self` into them gives the canonical indices.
    pub fn sorted(&self) -> Names {
        let mut sorted =
            Names { modules: self.modules.clone(), files: self.files.clone(), functions: Map::default() };
        sorted.modules.sort_unstable_keys();
        sorted.files.sort_unstable_keys();
        sorted.absorb(self);
        sorted.functions.sort_unstable_keys();
        sorted
    }
}

/// From the indices of one profile to those of another.
#[derive(Default)]
pub(crate) struct Renaming {
    modules: Vec<ModuleId>,
    files: Vec<FileId>,
    functions: Vec<FunctionId>,
}

impl Renaming {
    /// Within one profile: the first function of each pair becomes the second.
    pub fn joining(names: &Names, pairs: &[(FunctionId, FunctionId)]) -> Renaming {
        let mut functions: Vec<_> = (0..names.functions.len() as u32).map(FunctionId).collect();
        pairs.iter().for_each(|&(from, to)| functions[from.0 as usize] = to);
        let modules = (0..names.modules.len() as u32).map(ModuleId).collect();
        Renaming { modules, files: (0..names.files.len() as u32).map(FileId).collect(), functions }
    }

    pub fn module(&self, module: ModuleId) -> ModuleId {
        self.modules[module.0 as usize]
    }

    pub fn file(&self, file: FileId) -> FileId {
        self.files[file.0 as usize]
    }

    pub fn function(&self, function: FunctionId) -> FunctionId {
        self.functions[function.0 as usize]
    }
}
