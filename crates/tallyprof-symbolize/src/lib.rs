//! Turns addresses and a module map into the frames and objects of a profile. The recorder, the emulator
//! and every importer name code and data here, so that their runs merge and compare.
//!
//! An [`AddressSpace`] leads from an address in a process to a file and an offset. Everywhere else, an
//! address is the one that the module's file states.

#![forbid(unsafe_code)]

mod address_space;
mod globals;
mod imported;
mod names;
mod own_code;
mod symbolizer;

pub use address_space::{AddressSpace, Mapping};
pub use globals::{AccessesSeen, Globals};
pub use imported::{BinaryFinder, ImportedModule};
pub use names::{Names, add_module, module_name};
pub use own_code::{Scope, allocation_site, is_own_code, scopes};
pub use symbolizer::Symbolizer;
