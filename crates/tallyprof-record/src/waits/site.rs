//! Finds the line of the user's own code that a wait is put down to, and the lock that it is for.

use rustc_hash::FxHashMap;
use tallyprof_profile::{Frame, RunBuilder};
use tallyprof_symbolize::{Scope, scopes};
use tallyprof_symbols::Variable;

use super::reason::Hint;
use crate::modules::code::{Code, CodeRole};
use crate::modules::files::ModuleFile;
use crate::modules::space::{ModuleAddress, Space};
use crate::samples::unwind::StackLevel;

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

/// What is at one address.
#[derive(Clone, Copy, Default)]
struct Place {
    /// How many of its frames are own code, and the position of the innermost.
    own_frames: usize,
    innermost: usize,
    /// Of the frames inside that, or of all.
    hint: Option<Hint>,
    is_system: bool,
}

/// Where a stack leaves the user's own code.
pub struct Found {
    /// Without own code: the caller of the system's libraries, or else the innermost function.
    pub frame: Option<Frame>,
    pub own_frames: usize,
    pub hint: Option<Hint>,
}

#[derive(Default)]
pub struct Sites {
    places: FxHashMap<ModuleAddress, Place>,
    /// By file. Its sections, and once one of them is waited in, its variables.
    sections: FxHashMap<usize, Vec<Variable>>,
    variables: FxHashMap<usize, Vec<Variable>>,
}

fn place(file: &ModuleFile, address: u64) -> Option<Place> {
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
    let scopes = scopes(&binary, address);
    let innermost = scopes.iter().rposition(is_own);
    let inner = &scopes[innermost.map_or(0, |own| own + 1)..];
    Some(Place {
        own_frames: scopes.iter().filter(|scope| is_own(scope)).count(),
        innermost: innermost.unwrap_or(0),
        hint: inner.iter().filter_map(|scope| Hint::of(&scope.function)).min(),
        is_system,
    })
}

impl Sites {
    /// `levels` has the innermost first.
    pub fn find(&mut self, levels: &[StackLevel], code: &mut Code, run: &mut RunBuilder) -> Found {
        let (mut own, mut outside, mut innermost) = (None, None, None);
        let (mut own_frames, mut hint) = (0, None::<Hint>);
        for &level in levels {
            let StackLevel::Module(at) = level else { continue };
            let new = || code.file(at).and_then(|file| place(file, at.address)).unwrap_or_default();
            let place = *self.places.entry(at).or_insert_with(new);
            let CodeRole::Program(frames) = code.role(at, run) else { continue };
            let frame = frames.get(place.innermost).copied();
            if own.is_none() {
                hint = hint.into_iter().chain(place.hint).min();
            }
            own = own.or(frame.filter(|_| place.own_frames > 0));
            outside = outside.or(frame.filter(|_| !place.is_system));
            innermost = innermost.or(frame);
            own_frames += place.own_frames;
        }
        Found { frame: own.or(outside).or(innermost), own_frames, hint }
    }

    /// `None` unless a module's own data lies at this address of the process.
    pub fn locate(&mut self, address: u64, space: &Space) -> Option<ModuleAddress> {
        let mapping = space.modules.before(address)?;
        let file = mapping.file.as_ref().filter(|file| !file.is_runtime)?;
        let binary = file.binary().ok()?;
        // A mapping starts on a page, which may be before its segment does.
        let (offset, stated) = [0, (mapping.end - mapping.start).min(4096) - 1]
            .into_iter()
            .find_map(|step| Some((step, binary.address_of_offset(mapping.file_offset + step)?)))?;
        let address = stated.wrapping_add(address - mapping.start).wrapping_sub(offset);
        let sections = self.sections.entry(file.index).or_insert_with(|| binary.sections());
        sections
            .iter()
            .any(|it| it.addresses.contains(&address))
            .then_some(ModuleAddress { file: file.index, address })
    }

    pub fn variable(&mut self, at: ModuleAddress, code: &Code) -> Option<&str> {
        let binary = code.file(at)?.binary().ok()?;
        let variables = self.variables.entry(at.file).or_insert_with(|| binary.variables());
        let last_started = variables.partition_point(|it| it.addresses.start <= at.address).checked_sub(1)?;
        Some(&variables[last_started])
            .filter(|it| it.addresses.contains(&at.address))
            .map(|it| it.name.as_str())
    }
}
