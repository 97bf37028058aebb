//! Which modules `--calls` patches.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::modules::files::ModuleFile;
use crate::options::Options;

pub struct PatchSelection {
    pub is_wanted: bool,
    libraries: Vec<Library>,
}

/// What the user named with `--calls-in`.
struct Library {
    name: PathBuf,
    real_path: Option<PathBuf>,
    was_loaded: AtomicBool,
}

impl Library {
    fn is(&self, path: &Path) -> bool {
        let (file, name) =
            (path.file_name().unwrap_or_default().to_string_lossy(), self.name.to_string_lossy());
        let ending =
            [file.strip_prefix(&*name), file.strip_prefix("lib").and_then(|it| it.strip_prefix(&*name))];
        let is_version = |it: &str| it.strip_prefix('-').is_some_and(|it| it.starts_with(char::is_numeric));
        ending.into_iter().flatten().any(|it| it.is_empty() || it.starts_with('.') || is_version(it))
            || self.real_path.as_ref().is_some_and(|real| path.starts_with(real))
    }
}

impl PatchSelection {
    pub fn new(options: &Options) -> PatchSelection {
        let library = |name: &PathBuf| Library {
            name: name.clone(),
            real_path: name.to_string_lossy().contains('/').then(|| name.canonicalize().ok()).flatten(),
            was_loaded: AtomicBool::new(false),
        };
        let libraries: Vec<_> = options.calls_in.iter().map(library).collect();
        PatchSelection { is_wanted: options.calls || !libraries.is_empty(), libraries }
    }

    /// `loaded_as` is the path before links were followed.
    pub fn includes(&self, file: &ModuleFile, loaded_as: &Path, is_program: bool) -> bool {
        // The loader runs the patching, and the kernel's code cannot be changed.
        let is_loader = || file.binary().is_ok_and(|binary| binary.defines_any(&["_dl_allocate_tls"]));
        if !self.is_wanted || file.is_runtime || file.is_vdso() {
            return false;
        }
        let naming: Vec<_> =
            self.libraries.iter().filter(|it| it.is(&file.path) || it.is(loaded_as)).collect();
        let is_included = (is_program || !naming.is_empty() || !file.is_the_systems()) && !is_loader();
        naming.iter().filter(|_| is_included).for_each(|library| library.was_loaded.store(true, Relaxed));
        is_included
    }

    pub fn never_loaded(&self) -> impl Iterator<Item = &Path> {
        self.libraries
            .iter()
            .filter(|library| !library.was_loaded.load(Relaxed))
            .map(|library| &*library.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_goes_by_any_whole_part_of_its_name() {
        let matches = |name: &str, file: &str| {
            Library { name: name.into(), real_path: None, was_loaded: false.into() }.is(Path::new(file))
        };
        for name in ["z", "libz", "libz.so", "libz.so.1", "libz.so.1.2.13"] {
            assert!(
                matches(name, "/usr/lib/libz.so.1.2.13") && !matches(name, "/usr/lib/libzstd.so.1"),
                "{name}"
            );
        }
        assert!(matches("libm", "/lib/libm-2.28.so") && !matches("libm", "/lib/libm-tools.so"));
    }
}
