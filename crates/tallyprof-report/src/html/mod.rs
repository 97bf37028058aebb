//! The web page: its data, in parts that `page/types.d.ts` describes, and the `document` that holds them.

mod assembly;
mod blocks;
mod costs;
mod document;
mod heat;
mod listings;
mod names;
mod plots;
mod report;
mod stacks;
mod timeline;
mod values;

pub(crate) use blocks::{Blocks, ROWS};
pub(crate) use document::Document;
pub(crate) use names::Names;
pub(crate) use plots::{Plot, Runs};
pub(crate) use report::{has_data, report, warning};
pub(crate) use stacks::Stacks;
pub(crate) use values::Text;
