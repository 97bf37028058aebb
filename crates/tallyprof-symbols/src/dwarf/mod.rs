//! Lines, inlined calls and defining files from DWARF.
//!
//! Only the units that hold an address asked about are parsed. Every stack passes through the C
//! library, whose thousands of compressed units would otherwise cost more than a short recording.

mod debug_info;
mod definition;
mod fields;
mod split;
mod unit;
mod unit_index;

pub(crate) use debug_info::DebugInfo;
pub(crate) use definition::DwarfFunction;
pub(crate) use fields::Fields;
