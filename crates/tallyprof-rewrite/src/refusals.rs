//! The modules that are left alone as a whole. Each text goes on from the module's path.

use tallyprof_symbols::{Binary, PatchableCode, StartKind};

pub const UNREADABLE: &str = "cannot be read, or is not code for this CPU";
pub const TOO_LARGE: &str = "spans more than a jump can reach (2 GiB, or 128 MiB on aarch64)";
pub const NO_COUNTERS: &str =
    "has more basic blocks than there are counters left (raise ulimit -v, or record less)";
pub const UNWATCHED_CALL: &str =
    "makes a system call that the runtime must see, in a place with no room for a jump";
pub const CALLS_ONLY: &str = "is for a CPU on which only calls can be counted";
pub const CONTRADICTORY: &str = "has a function that starts within an instruction (check its symbols)";

const GO_SECTIONS: [&str; 3] = [".go.buildinfo", ".note.go.buildid", ".gopclntab"];
const HASKELL: &str = "holds Haskell, which keeps data among its code";

const BY_SYMBOL: [(&[&str], &str); 5] = [
    (&["__morestack"], "uses split stacks, which leave no room to count on"),
    (&["stg_upd_frame_info"], HASKELL),
    (&["JVM_GC"], "holds a Java virtual machine, which knows its own faults by their address"),
    (
        &["v8_Default_embedded_blob_code_", "_ZN2v87Isolate10GetCurrentEv"],
        "holds V8, which copies its own code and jumps into it",
    ),
    (&["BORINGSSL_bcm_text_start", "BORINGSSL_integrity_test"], "checks its own code against a checksum"),
];

/// What the headers and symbols of a module show to be in the way of changing its code.
pub fn refusal(binary: &Binary) -> Option<&'static str> {
    check(binary).err()
}

fn check(binary: &Binary) -> Result<(), &'static str> {
    if GO_SECTIONS.iter().any(|name| binary.has_section(name)) {
        return Err("holds Go, whose runtime must know all code that it interrupts");
    }
    if let Some((_, refusal)) = BY_SYMBOL.iter().find(|(names, _)| binary.defines_any(names)) {
        return Err(refusal);
    }
    if binary.has_section("xray_instr_map") {
        return Err("is built for XRay, which patches the same entries");
    }
    if binary.imports_any(&["stg_upd_frame_info"]) {
        return Err(HASKELL);
    }
    if !binary.has_section(".dynamic") && !binary.has_section(".text") {
        return Err("has no section headers to tell its code from its data");
    }
    Ok(())
}

pub fn code_if_safe(binary: &Binary) -> Result<PatchableCode, &'static str> {
    check(binary)?;
    let patchable = binary.patchable_code().ok_or(UNREADABLE)?;
    if patchable.has_text_relocations {
        return Err("has relocations in its code (build it with -fPIC)");
    }
    if binary.has_section(".text")
        && !binary.has_section(".symtab")
        && binary.interpreter().is_some()
        && patchable.ranges.iter().all(|code_range| code_range.start == StartKind::Other)
    {
        return Err("has neither symbols nor unwinding tables to find its functions by");
    }
    Ok(patchable)
}
