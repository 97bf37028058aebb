//! Compiles the programs in `tests/programs`, and checks the answers that follow from their source.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod binaries;
mod damage;
mod debug_files;
mod demangling;
#[allow(dead_code)]
#[path = "../../../tallyprof/tests/harness/folder.rs"]
mod folder;
mod functions;
mod languages;
mod linkage;
mod unwinding;
