//! Lines, inlined calls and defining files from DWARF.
//!
//! Only the units that hold an address asked about are parsed. Every stack passes through the C
//! library, whose thousands of compressed units would otherwise cost more than a short recording.

mod blocks;
mod debug_info;
mod definition;
mod fields;
mod locals;
mod split;
mod types;
mod unit;
mod unit_index;

pub use blocks::{BlockTypes, BlockTyping};
pub(crate) use debug_info::DebugInfo;
pub(crate) use definition::DwarfFunction;
pub(crate) use fields::Fields;
pub use locals::FramePosition;
pub(crate) use locals::LocalsByFunction;
pub(crate) use types::{Layouts, TypedInfo};
