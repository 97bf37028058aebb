//! Tells which of the functions at an address are the user's own.

use tallyprof_symbolize::{Scope, scopes};

use super::files::ModuleFile;

/// Wherever they are installed.
const SYSTEM_LIBRARIES: [&str; 12] = [
    "libc.",
    "libc-",
    "libpthread",
    "ld-",
    "librt",
    "libstdc++",
    "libc++",
    "libgomp",
    "libomp",
    "libiomp",
    "libgfortran",
    "libstd-",
];
/// The starts of the C library's names, for a program that has it linked in and has no lines to tell by.
const C_LIBRARY: [&str; 14] = [
    "pthread_",
    "sem_",
    "clock_nanosleep",
    "nanosleep",
    "usleep",
    "start_thread",
    "clone",
    "do_system",
    "new_do_write",
    "do_futex",
    "gomp_",
    "GOMP_",
    "epoll_",
    "posix_spawn",
];
const C_FUNCTIONS: [&str; 22] = [
    "sleep",
    "pause",
    "read",
    "write",
    "poll",
    "ppoll",
    "select",
    "pselect",
    "recv",
    "send",
    "accept",
    "connect",
    "fsync",
    "fdatasync",
    "wait",
    "wait4",
    "waitpid",
    "system",
    "syscall",
    "fread",
    "fgets",
    "flock",
];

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
        let is_library = name.contains(".so");
        let is_system =
            file.is_vdso() || SYSTEM_LIBRARIES.iter().any(|start| is_library && name.starts_with(start));
        let is_static = !is_library && binary.interpreter().is_none();
        let is_installed = is_system || (is_library && file.is_the_systems());
        let is_own = |scope: &Scope| {
            let name = scope.function.as_str();
            let is_the_c_librarys = || {
                binary.has_section(".debug_info")
                    || C_FUNCTIONS.contains(&name)
                    || C_LIBRARY.iter().any(|it| name.starts_with(it))
            };
            let is_linked_in =
                scope.line.is_none() && (name.starts_with('_') || (is_static && is_the_c_librarys()));
            !is_installed && !is_linked_in && scope.is_own_code()
        };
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
