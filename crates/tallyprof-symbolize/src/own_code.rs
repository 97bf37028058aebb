//! Tells the user's own code from that of the language's library, also where one is inlined in the other.

use std::path::Path;

use tallyprof_profile::{Accessor, ObjectKind, ObjectName, own_code};
use tallyprof_symbols::{Binary, SourceFrame};

use crate::names::object_name;

/// The starts of the C library's names, for a program that has it linked in and has no lines to tell by.
const C_LIBRARY: [&str; 17] = [
    "fillin_rpath",
    "decompose_rpath",
    "expand_dynamic_string_token",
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

/// Whether a function that has no lines came from the system's static libraries.
pub(crate) fn is_from_c_library(binary: &Binary, module: &str, name: &str) -> bool {
    let is_static = !module.contains(".so") && binary.interpreter().is_none();
    let is_named_so = || C_FUNCTIONS.contains(&name) || C_LIBRARY.iter().any(|it| name.starts_with(it));
    name.starts_with('_') || (is_static && (binary.has_lines() || is_named_so()))
}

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
        own_code::is_own(&self.function, self.path.as_deref())
    }

    /// Whether it came from the system's static libraries into the module that has this name.
    pub fn is_linked_in(&self, binary: &Binary, module: &str) -> bool {
        self.line.is_none() && is_from_c_library(binary, module, &self.function)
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

/// The innermost function of the user's own at `address`, or else the physical one.
fn innermost_own(binary: &Binary, address: u64) -> Scope {
    let mut scopes = scopes(binary, address);
    scopes.swap_remove(scopes.iter().rposition(Scope::is_own_code).unwrap_or(0))
}

/// Names the memory that is allocated at `address` in the module at `module`, after the user's own code there.
pub fn allocation_site(binary: &Binary, module: &Path, address: u64, kind: ObjectKind) -> ObjectName {
    let Scope { function, path, line } = innermost_own(binary, address);
    let mut name = object_name(kind, function, module, path.as_deref());
    name.line = line.unwrap_or(0);
    name
}

/// Names the instruction at `address` likewise.
pub fn accessor(binary: &Binary, address: u64) -> Accessor {
    let ObjectName { name, file, line, .. } =
        allocation_site(binary, Path::new(""), address, ObjectKind::Heap);
    Accessor { function: name, file, line }
}

/// Names a part of the frames of the function at `entry`. `describe` is given the function's name.
pub fn frame_object(
    binary: &Binary,
    module: &Path,
    entry: u64,
    describe: impl Fn(&str) -> String,
) -> ObjectName {
    let function = binary.function(entry);
    object_name(ObjectKind::Stack, describe(&function.name), module, function.path.as_deref())
}
