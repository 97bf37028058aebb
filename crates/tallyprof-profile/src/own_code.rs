//! Tells the user's own code from that of the system and of the language's library.

const SYSTEM_FOLDERS: [&str; 5] = ["/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/libexec/"];
/// The libraries that every program of a language has, wherever they are installed.
const RUNTIME_LIBRARIES: [&str; 18] = [
    "libc.",
    "libc-",
    "libpthread",
    "ld-",
    "librt",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "libgomp",
    "libomp",
    "libiomp",
    "libgfortran",
    "libstd-",
    "libjvm.",
    "libjava.",
    "libjli.",
    "libnode.",
    "libcoreclr.",
];
const LIBRARY_FOLDERS: [&str; 10] = [
    "/usr/include/",
    "/include/c++/",
    "/libstdc++-v3/",
    "/lib/gcc/",
    "/lib/clang/",
    "/rustc/",
    "/rust/deps/",
    "/lib/rustlib/src/",
    "/src/runtime/asm_",
    "/go/pkg/mod/",
];
const LIBRARY_NAMES: [&str; 17] = [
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
    "java.",
    "jdk.",
    "sun.",
];

/// The module of the kernel's functions.
pub const KERNEL_MODULE: &str = "[kernel]";
/// That of code which is made at run time.
pub const JIT_MODULE: &str = "[jit]";

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a file lies where the distribution installs its own.
pub fn is_in_system_folder(path: &str) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Whether a module is the kernel, or a library that every program of its language has.
pub fn is_runtime_library(path: &str) -> bool {
    let name = file_name(path);
    ["[vdso]", KERNEL_MODULE, "node"].contains(&name)
        || (name.contains(".so") && RUNTIME_LIBRARIES.iter().any(|start| name.starts_with(start)))
}

/// Whether none of a module's code is the user's own.
pub fn is_installed(path: &str) -> bool {
    is_runtime_library(path) || (file_name(path).contains(".so") && is_in_system_folder(path))
}

/// Whether code that was made at run time is an interpreter or a stub. A method has a source, or its parameters.
pub fn is_made_for_the_runtime(name: &str, source: Option<&str>) -> bool {
    const STARTS: [&str; 6] =
        ["Interpreter", "Builtin", "BytecodeHandler", "I2C/C2I", "StubRoutines", "RegExp"];
    let is_stub =
        || ["stub", "blob"].iter().any(|word| name.to_lowercase().contains(word)) && !name.contains('(');
    source.is_none() && (STARTS.iter().any(|start| name.starts_with(start)) || is_stub())
}

/// Whether a function of any other module is the user's own, by the path of its source or else by its name.
pub fn is_own(name: &str, source: Option<&str>) -> bool {
    let is_librarys = match source.filter(|path| path.contains(['/', ':'])) {
        Some(path) if path.ends_with(".rs") && path.contains("/registry/src/") => true,
        Some(path) => path.starts_with("node:") || LIBRARY_FOLDERS.iter().any(|folder| path.contains(folder)),
        None => is_named_as_a_librarys(name),
    };
    !is_librarys
        && !name.ends_with("@plt")
        && !["operator new", "operator delete", "__rust"].iter().any(|it| name.starts_with(it))
}

fn is_named_as_a_librarys(name: &str) -> bool {
    // A Rust method starts with `<Type as Trait>`, and a template with the type that it returns.
    let start = name.trim_start_matches('<').split(['(', '<']).next().unwrap_or_default();
    let is_named_so = |word: &str| LIBRARY_NAMES.iter().any(|it| word.starts_with(it));
    match start.split_once(" as ").filter(|_| name.starts_with('<')) {
        Some((receiver, of_trait)) => {
            let receiver = receiver.rsplit([' ', '&', '[']).next().unwrap_or_default();
            is_named_so(of_trait) && (is_named_so(receiver) || !receiver.contains("::"))
        }
        None => start.rsplit(' ').next().is_some_and(is_named_so),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_where_no_source_does() {
        let own = [
            "main",
            "app::run",
            "<app::Key as core::hash::Hash>::hash",
            "<u8 as app::Digit>::value",
            "int solve<int>(std::vector<int>&)",
        ];
        let others = [
            "void std::sort<int*>(int*, int*)",
            "<&T as core::fmt::Debug>::fmt",
            "<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop",
            "memcpy@plt",
            "int java.util.HashMap.hash(java.lang.Object)",
        ];
        assert_eq!(
            (own.map(|it| is_own(it, None)), others.map(|it| is_own(it, None))),
            ([true; 5], [false; 5])
        );
        assert!(
            is_own("std::hash<Key>::operator()", Some("/src/key.h"))
                && !is_own("atoi", Some("/usr/include/stdlib.h"))
        );
    }
}
