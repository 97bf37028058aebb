//! Names, lines, inlined frames and unwinding from ELF and DWARF.
//!
//! A [`Binary`] is one program or library, of any CPU, class and byte order. Addresses are those
//! stated in the file, not those of a process that has loaded it.
//!
//! Opening reads the headers. The rest is read when a question needs it, and no further. What goes
//! wrong then makes answers poorer, and is told by [`Binary::problems`].
//!
//! ```
//! use tallyprof_symbols::Binary;
//!
//! let binary = Binary::open(&std::env::current_exe()?)?;
//! let mut names = binary.entries().into_iter().map(|entry| binary.function(entry).name);
//! assert!(names.any(|name| name == "main"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod arch;
mod binary;
mod calls;
mod code_map;
mod cpu;
mod data_names;
mod debug_files;
mod demangle;
mod dwarf;
mod elf;
mod error;
mod exception_table;
mod frame_tables;
mod function;
mod function_code;
mod jit;
mod kernel;
mod layout;
mod patchable;
mod paths;
mod range_map;
mod symbols;
mod unwind;
mod variables;

pub use arch::aarch64::{Flow as Aarch64Flow, flow as aarch64_flow};
pub use arch::call::Call;
pub use binary::Binary;
pub use code_map::{CodeMap, CodePiece, Image};
pub use cpu::Cpu;
pub use debug_files::{debug_files_by_build_id, debuginfod_caches};
pub use demangle::demangle;
pub use dwarf::{BlockTypes, BlockTyping, FramePosition};
pub use elf::hex;
pub use error::Error;
pub use function::{Function, SourceFrame};
pub use jit::{JitCode, JitName, NotADump};
pub use kernel::KernelSymbols;
pub use patchable::{CodeRange, PatchableCode, StartKind};
pub use paths::distinguishing_tail;
pub use unwind::{FrameLayout, FrameTop, Registers, StackCopy, Step};
pub use variables::Variable;
