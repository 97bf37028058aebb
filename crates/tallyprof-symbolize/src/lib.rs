//! Turns addresses and a module map into the frames and objects of a profile. The recorder, the emulator
//! and every importer name code and data here, so that their runs merge and compare.
//!
//! An [`AddressSpace`] leads from an address in a process to a file and an offset. Everywhere else, an
//! address is the one that the module's file states.

#![forbid(unsafe_code)]

mod address_space;
mod finder;
mod globals;
mod imported;
mod jit;
mod kernel;
mod later;
mod machine_code;
mod maps;
mod names;
mod own_code;
mod symbolizer;

pub use address_space::{AddressSpace, Mapping};
pub use finder::{BinaryFinder, Download, Search};
pub use globals::{AccessesSeen, Globals};
pub use imported::ImportedModule;
pub use jit::{JitFiles, is_jitdump, jit_function};
pub use kernel::{kernel_function, recorded_kernel, running_kernel};
pub use later::{OtherBuild, name_later};
pub use machine_code::{keep_hot_code, machine_code};
pub use maps::MapsEntry;
pub use names::{Names, add_module, module_name};
pub use own_code::{Scope, accessor, allocation_site, frame_object, is_own_code, scopes};
pub use symbolizer::Symbolizer;
