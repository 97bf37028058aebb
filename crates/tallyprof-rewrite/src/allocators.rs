//! Recognises the functions of an allocator that a module holds.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_runtime::allocator_layout::Signature::{
    self, Calloc, Free, Malloc, Memalign, PosixMemalign, Pvalloc, Realloc, Reallocarray, Strdup, Xallocx,
    Zalloc,
};
use tallyprof_symbols::Binary;

/// Each prefix, with names of which a module must define one from each list for the prefix to be an allocator's.
const FAMILIES: [(&str, [&[&str]; 2]); 5] = [
    ("", [&["malloc"], &["free"]]),
    ("je_", [&["malloc", "mallocx"], &["free", "sdallocx", "dallocx"]]),
    ("_rjem_", [&["malloc", "mallocx"], &["free", "sdallocx", "dallocx"]]),
    ("mi_", [&["malloc", "malloc_aligned"], &["free", "free_size_aligned"]]),
    ("tc_", [&["memalign"], &["free", "free_sized"]]),
];

/// Those that only have one of these prefixes.
const PREFIXED: [(Signature, &str); 7] = [
    (
        Malloc,
        "malloc_small malloc_aligned malloc_aligned_at malloc_skip_new_handler new new_nothrow new_aligned \
              new_aligned_nothrow newarray newarray_nothrow newarray_aligned newarray_aligned_nothrow",
    ),
    (Zalloc, "zalloc zalloc_small zalloc_aligned zalloc_aligned_at"),
    (Calloc, "mallocn new_n calloc_aligned calloc_aligned_at"),
    (Realloc, "realloc_aligned realloc_aligned_at rezalloc rezalloc_aligned new_realloc"),
    (Reallocarray, "reallocn recalloc recalloc_aligned new_reallocn"),
    (
        Free,
        "free_size free_aligned free_size_aligned delete delete_sized delete_nothrow delete_aligned \
            delete_sized_aligned delete_aligned_nothrow",
    ),
    (
        Free,
        "deletearray deletearray_sized deletearray_nothrow deletearray_aligned deletearray_sized_aligned \
            deletearray_aligned_nothrow",
    ),
];
const COMMON: [(Signature, &str); 10] = [
    (Malloc, "malloc valloc mallocx"),
    (Calloc, "calloc"),
    (Memalign, "memalign aligned_alloc"),
    (PosixMemalign, "posix_memalign"),
    (Pvalloc, "pvalloc"),
    (Strdup, "strdup strndup"),
    (Realloc, "realloc rallocx"),
    (Reallocarray, "reallocarray"),
    (Xallocx, "xallocx"),
    (Free, "free cfree free_sized free_aligned_sized dallocx sdallocx"),
];

/// Each `operator new` and `operator delete`, but for those of placement.
fn operator(name: &str) -> Option<Signature> {
    let after = |starts: [&str; 2]| starts.into_iter().find_map(|start| name.strip_prefix(start));
    let sized = after(["_ZdlPv", "_ZdaPv"]).map(|rest| (Free, rest.strip_prefix('m').unwrap_or(rest)));
    let (signature, rest) = after(["_Znwm", "_Znam"]).map(|rest| (Malloc, rest)).or(sized)?;
    matches!(rest.strip_prefix("St11align_val_t").unwrap_or(rest), "" | "RKSt9nothrow_t").then_some(signature)
}

fn signature(name: &str, prefix: &str) -> Option<Signature> {
    let rest = name.strip_prefix(prefix)?;
    let mut all = COMMON.iter().chain(PREFIXED.iter().filter(|_| !prefix.is_empty()));
    all.find(|(_, names)| names.split(' ').any(|it| it == rest)).map(|&(signature, _)| signature)
}

/// By their entries. A program's own `operator new` is left to the `malloc` that it calls. A shared C library has the
/// runtime in front of it.
pub fn find(binary: &Binary) -> BTreeMap<u64, Signature> {
    let marks = FAMILIES
        .iter()
        .flat_map(|(prefix, [names, _])| names.iter().map(move |name| format!("{prefix}{name}")));
    let marks = Vec::from_iter(marks);
    if !binary.defines_any(&Vec::from_iter(marks.iter().map(String::as_str)))
        || binary.is_c_library()
        || (binary.defines_any(&["_dl_allocate_tls"]) && !binary.is_static_program())
    {
        return BTreeMap::new();
    }
    let functions = binary.function_symbols();
    let names = FxHashSet::from_iter(functions.iter().map(|(_, name)| name.as_str()));
    let is_defined =
        |prefix: &str, some: &[&str]| some.iter().any(|it| names.contains(&*format!("{prefix}{it}")));
    // A static program that never frees has no function for that.
    let is_static = binary.is_static_program();
    let families = Vec::from_iter(FAMILIES.iter().filter(|(prefix, [allocating, freeing])| {
        is_defined(prefix, allocating) && (is_defined(prefix, freeing) || (is_static && prefix.is_empty()))
    }));
    let has_own_operators = !is_static || families.iter().any(|(prefix, _)| !prefix.is_empty());
    let of = |name: &str| match name {
        "mmap" | "mmap64" if is_static => Some(Signature::Mmap),
        "munmap" if is_static => Some(Signature::Munmap),
        "mremap" if is_static => Some(Signature::Mremap),
        // The C library's own call `malloc`.
        "strdup" | "strndup" | "reallocarray" if is_static => None,
        _ => families.iter().find_map(|(prefix, _)| {
            signature(name, prefix).or_else(|| operator(name).filter(|_| has_own_operators))
        }),
    };
    functions.iter().filter_map(|(entry, name)| Some((*entry, of(name)?))).collect()
}

/// The entries of the functions that the C library exports, each with whether it is its allocator's.
pub fn of_c_library(binary: &Binary) -> FxHashMap<u64, bool> {
    const NAMES: &str = "malloc free calloc realloc memalign aligned_alloc posix_memalign valloc pvalloc mallopt mallinfo mallinfo2 \
                         malloc_trim malloc_stats malloc_info";
    let mut exported = FxHashMap::default();
    for (entry, name) in binary.function_symbols() {
        *exported.entry(entry).or_default() |= NAMES.split(' ').any(|it| it == name);
    }
    exported
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placement_is_no_allocation() {
        let names = [
            "_Znwm",
            "_ZnamSt11align_val_tRKSt9nothrow_t",
            "_ZdlPvm",
            "_ZdaPvmSt11align_val_t",
            "_ZnwmPv",
            "_ZdlPvS_",
        ];
        assert_eq!(names.map(operator), [Some(Malloc), Some(Malloc), Some(Free), Some(Free), None, None]);
    }
}
