//! The web page: its data, in parts that `page/types.d.ts` describes, and the `document` that holds them.

mod blocks;
mod costs;
mod document;
mod heat;
mod listings;
mod names;
mod phases;
mod report;
mod runs;
mod stacks;
mod values;

pub(crate) use blocks::Blocks;
pub(crate) use document::{Document, Head};
pub(crate) use names::Names;
pub(crate) use report::{doubt, report};
pub(crate) use runs::{Plot, Runs};
pub(crate) use stacks::Stacks;
pub(crate) use values::Text;

/// The most rows of a table without `--top`. The table of functions has them all.
pub(crate) const ROWS: usize = 5_000;
