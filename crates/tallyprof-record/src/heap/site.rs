//! Finds the line of own code that an allocation is put down to, and tells what the system's libraries keep for themselves.

use rustc_hash::FxHashMap;

use crate::modules::code::Code;
use crate::modules::files::ModuleFile;
use crate::modules::own_code::Scopes;
use crate::modules::space::ModuleAddress;
use crate::samples::unwind::StackLevel;

/// They only pass a block on, so their caller is the allocator's.
const WRAPPERS: [&str; 5] = ["operator new", "__rdl_", "__rust_alloc", "__rust_realloc", "GlobalAlloc>::"];
/// The functions of the C library whose memory is their caller's to free.
const HANDED_OUT: &[&str] = &[
    "strdup",
    "__strdup",
    "strndup",
    "__strndup",
    "wcsdup",
    "asprintf",
    "__asprintf_chk",
    "vasprintf",
    "__vasprintf_chk",
    "getline",
    "getdelim",
    "__getdelim",
    "realpath",
    "canonicalize_file_name",
    "getcwd",
    "get_current_dir_name",
    "scandir",
    "scandir64",
    "glob",
    "glob64",
    "regcomp",
    "opendir",
    "fdopendir",
    "fopen",
    "fopen64",
    "fdopen",
    "popen",
    "open_memstream",
    "fclose",
    "getaddrinfo",
    "getifaddrs",
    "backtrace_symbols",
    "tsearch",
    "newlocale",
    "iconv_open",
    "wordexp",
    "hcreate",
    "hcreate_r",
    "pthread_getattr_np",
    "pthread_attr_setaffinity_np",
    "__sched_cpualloc",
    "sched_cpualloc",
    "sscanf",
    "isoc99_sscanf",
    "__isoc99_sscanf",
    "fscanf",
    "isoc99_fscanf",
    "__isoc99_fscanf",
    "__isoc23_sscanf",
    "__isoc23_fscanf",
    "fmemopen",
    "fopencookie",
    "tmpfile",
    "duplocale",
    "tempnam",
    "if_nameindex",
    "fts_open",
    "fts_read",
    "_obstack_begin",
    "_obstack_newchunk",
    "obstack_begin",
    "obstack_newchunk",
    "posix_spawn_file_actions_addopen",
    "posix_spawn_file_actions_adddup2",
    "posix_spawn_file_actions_addclose",
    "regexec",
    "__getcwd_chk",
    "__realpath_chk",
];
/// Parts of the names of functions whose memory a language's library keeps until the end.
const KEEPERS: &[&str] = &[
    "_doalloc",
    "nss_",
    "resolv_",
    "gconv_find",
    "gconv_load",
    "gconv_lookup",
    "gconv_compare",
    "_nl_",
    "tzset",
    "__tzfile",
    "pthread_create",
    "_dl_",
    "eh_alloc",
    "std::ios_base",
    "std::locale",
    "atexit",
    "__cxa_get_globals",
    "register_printf",
    "_gfortran_st_",
    "_gfortran_transfer_",
    "_gfortran_flush",
    "_gfortran_random",
    "_gfortran_arandom",
    "_gfortrani_init",
    "GOMP_",
    "__kmp",
    "std::io::stdio",
    "stack_overflow",
    "std::thread::current",
    "std::rt::init",
    "thread_local::destructors",
];
/// Rust's library keeps what it has read to name a backtrace, however deep in other crates that is allocated.
const SYMBOL_CACHE: &str = "backtrace_rs::symbolize::";
/// The starts of the names in allocators, whose mappings hold their blocks.
const ALLOCATORS: [&str; 7] = ["je_", "_rjem_", "mi_", "_mi_", "tcmalloc::", "TCMalloc", "MallocExtension"];

/// What is at one address. The names that count are those inside its innermost own function.
#[derive(Clone, Copy, Default)]
struct Place {
    /// A position among its frames.
    own: Option<usize>,
    is_system: bool,
    is_c_library: bool,
    is_loader: bool,
    is_wrapper: bool,
    is_keeper: bool,
    is_allocator: bool,
    hands_out: bool,
    /// Outside its input and output, Fortran's library allocates for the results of its functions.
    makes_results: bool,
    fills_a_cache: bool,
}

fn place(file: &ModuleFile, address: u64) -> Option<Place> {
    let (scopes, module) = (Scopes::at(file, address)?, file.name());
    // musl's loader is its C library too.
    let is_loader = module.starts_with("ld-") && !module.starts_with("ld-musl");
    let physical = &scopes.all[0].0.function;
    let bare = ["__GI_", "_IO_new_", "_IO_", "__"]
        .iter()
        .fold(physical.as_str(), |name, it| name.trim_start_matches(it));
    let holds_an_allocator = file.plan.get().is_some_and(|plan| plan.holds_an_allocator);
    let is_allocators =
        |name: &str| module.contains(".so") || ALLOCATORS.iter().any(|it| name.starts_with(it));
    Some(Place {
        own: scopes.innermost_own(),
        is_system: scopes.is_system,
        is_c_library: is_loader || (scopes.is_system && file.is_c_library()),
        is_loader,
        is_wrapper: WRAPPERS.iter().any(|it| physical.contains(it))
            || bare.trim_start_matches("libc_") == "reallocarray",
        is_keeper: scopes.inner_names().any(|name| KEEPERS.iter().any(|it| name.contains(it))),
        is_allocator: holds_an_allocator && is_allocators(physical),
        fills_a_cache: scopes.all.iter().any(|(scope, _)| scope.function.contains(SYMBOL_CACHE)),
        makes_results: physical.starts_with("_gfortran"),
        hands_out: HANDED_OUT.contains(&bare.trim_start_matches('_')),
    })
}

pub struct Found {
    /// How many of the innermost levels are the allocator's.
    pub wrappers: usize,
    /// The level of the site, and the position among its frames. Without own code, it is the caller of the system's libraries.
    pub site: Option<(ModuleAddress, usize)>,
    /// Whether it is a library's own, and not the program's to free.
    pub is_kept: bool,
}

#[derive(Default)]
pub struct Sites {
    places: FxHashMap<ModuleAddress, Place>,
    /// By file: where it calls one of [`HANDED_OUT`].
    calls: FxHashMap<usize, Vec<u64>>,
}

impl Sites {
    fn place(&mut self, at: ModuleAddress, code: &Code) -> Place {
        let new = || code.file(at).and_then(|file| place(file, at.address)).unwrap_or_default();
        *self.places.entry(at).or_insert_with(new)
    }

    /// `levels` has the innermost first. `is_live` tells whether it matters who is to free it.
    pub fn find(&mut self, levels: &[StackLevel], is_live: bool, code: &Code) -> Found {
        let mut inner = Vec::<(ModuleAddress, Place)>::new();
        for &level in levels {
            let StackLevel::Module(at) = level else { break };
            let place = self.place(at, code);
            inner.push((at, place));
            if place.own.is_some() && !place.is_wrapper && !place.is_allocator {
                break;
            }
        }
        let wrappers =
            inner.iter().take_while(|(_, it)| it.is_wrapper).count().min(levels.len().saturating_sub(1));
        let is_allocators = inner.iter().any(|(_, it)| it.is_allocator);
        inner.retain(|&(at, _)| code.file(at).is_some_and(|file| !file.is_runtime));
        let named = inner.get(wrappers..).unwrap_or_default();
        let own = named.last().and_then(|&(at, place)| Some((at, place.own?)));
        let outside = named.iter().find(|(_, it)| !it.is_system).map(|&(at, _)| (at, 0));
        // The loader runs the constructors of libraries.
        let is_librarys =
            own.is_none() && named.last().is_some_and(|(_, it)| outside.is_none() || it.is_loader);
        let fills_a_cache = |&level: &StackLevel| matches!(level, StackLevel::Module(at) if self.place(at, code).fills_a_cache);
        let is_kept = is_live
            && (levels.iter().any(fills_a_cache)
                || is_librarys
                || is_allocators
                || self.is_kept(named, code));
        Found { wrappers, site: own.or(outside).or(named.first().map(|&(at, _)| (at, 0))), is_kept }
    }

    /// `inner` reaches up to own code.
    fn is_kept(&mut self, inner: &[(ModuleAddress, Place)], code: &Code) -> bool {
        let in_c_library = inner.iter().take_while(|(_, it)| it.is_c_library).count();
        // The loader keeps what it allocates. Further out, it has only called a constructor.
        let below_loader = inner.iter().take_while(|(_, it)| !it.is_loader).count();
        if below_loader < in_c_library || inner[..below_loader].iter().any(|(_, it)| it.is_keeper) {
            return true;
        }
        // In a stripped library, the function that was called may have left by a jump to one without a name.
        in_c_library > 0
            && !inner.iter().any(|(_, it)| it.makes_results)
            && !inner[in_c_library - 1].1.hands_out
            && !inner.get(in_c_library).is_some_and(|&(at, _)| self.calls_one_that_hands_out(at, code))
    }

    fn calls_one_that_hands_out(&mut self, at: ModuleAddress, code: &Code) -> bool {
        /// An address on a stack is that of its call's last byte.
        const BEFORE: [u64; 2] = [4, 5];
        let find = || Some(code.file(at)?.binary().ok()?.calls_of_imports(HANDED_OUT));
        let calls = self.calls.entry(at.file).or_insert_with(|| find().unwrap_or_default());
        BEFORE.iter().any(|bytes| calls.binary_search(&at.address.wrapping_sub(*bytes)).is_ok())
    }
}
