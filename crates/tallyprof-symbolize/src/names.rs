//! Enters modules, functions, files and objects into a profile that is being built.

use std::path::Path;

use tallyprof_profile::{
    Definition, FileId, FunctionId, GraphBuilder, ModuleId, NameTable, ObjectKind, ObjectName, RunBuilder,
    Symbols,
};

/// What keeps the names of a profile that is being built.
pub trait Names {
    /// Names a module. Call it through [`add_module`].
    fn module(&mut self, path: &str, build: &str) -> ModuleId;
    /// Says what its code is named from.
    fn named_from(&mut self, module: ModuleId, symbols: Symbols);
    /// Names a function.
    fn function(&mut self, definition: &Definition<'_>) -> FunctionId;
    /// Names a source file.
    fn file(&mut self, path: &str) -> FileId;
}

macro_rules! forward_names {
    ($($type:ty),*) => {$(
        impl Names for $type {
            fn module(&mut self, path: &str, build: &str) -> ModuleId {
                self.module(path, build)
            }

            fn named_from(&mut self, module: ModuleId, symbols: Symbols) {
                self.named_from(module, symbols);
            }

            fn function(&mut self, definition: &Definition<'_>) -> FunctionId {
                self.function(definition)
            }

            fn file(&mut self, path: &str) -> FileId {
                self.file(path)
            }
        }
    )*};
}

forward_names!(RunBuilder, GraphBuilder, NameTable<'_>);

/// What reports call the module at `path`.
pub fn module_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    // The kernel adds this to the path of a file that was removed while it was mapped.
    name.strip_suffix(" (deleted)").unwrap_or(&name).to_owned()
}

/// Adds the module that was loaded from `path`. `build` is its build ID in hex, another mark of its
/// contents, or empty. Where no file is known, `path` is a name in brackets.
pub fn add_module(path: &Path, build: &str, names: &mut impl Names) -> ModuleId {
    names.module(&path.with_file_name(module_name(path)).to_string_lossy(), build)
}

/// An object that the module at `module` defines or allocates, in the source file `source`.
pub(crate) fn object_name(kind: ObjectKind, name: String, module: &Path, source: Option<&str>) -> ObjectName {
    let mut object = ObjectName::new(kind, name);
    object.module = module_name(module);
    object.file = source.and_then(|path| path.rsplit('/').next()).unwrap_or_default().to_owned();
    object
}
