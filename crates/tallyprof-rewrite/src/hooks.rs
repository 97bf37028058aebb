//! Recognises the hooks that a compiler has put into a module.

use rustc_hash::FxHashSet;
use tallyprof_symbols::Binary;

/// What code from `-pg` calls.
pub const CALL_HOOKS: [&str; 3] = ["mcount", "_mcount", "__fentry__"];

/// How the memory hooks' names go on after `Annotate`, with which a program's own may begin too.
const ANNOTATIONS: [&str; 7] =
    ["Happens", "BenignRace", "NewMemory", "ThreadName", "RWLock", "EnableRaceDetection", "Ignore"];

/// The entries of the functions that were compiled with `-pg`.
pub fn hooked_functions(binary: &Binary) -> FxHashSet<u64> {
    match binary.imports_any(&CALL_HOOKS) {
        true => binary.callers_of_imports(&CALL_HOOKS).into_iter().collect(),
        false => FxHashSet::default(),
    }
}

/// Whether the module was built with `tallyprof instrument`.
pub fn has_memory_hooks(binary: &Binary) -> bool {
    binary.has_section(".note.tallyprof")
}

/// Whether `tallyprof instrument` links in a function of this name.
pub fn is_memory_hook(name: &str) -> bool {
    let is_annotation = |rest: &str| ANNOTATIONS.iter().any(|start| rest.starts_with(start));
    name.starts_with("__tsan_")
        || ["__wrap_memcpy", "__wrap_memmove", "__wrap_memset"].contains(&name)
        || name.strip_prefix("Annotate").is_some_and(is_annotation)
}

/// The entries of the hooks that were linked into a module. Reads no DWARF.
pub fn memory_hooks(binary: &Binary) -> FxHashSet<u64> {
    let pieces = if has_memory_hooks(binary) { binary.code_map().pieces } else { Vec::new() };
    let hooks = pieces.iter().filter(|piece| piece.symbol.as_deref().is_some_and(is_memory_hook));
    hooks.map(|piece| piece.entry).collect()
}
