//! The renderers. Each draws any table, or in `svg` any flame graph.

pub(crate) mod cells;
pub(crate) mod csv;
pub(crate) mod json;
mod layout;
pub(crate) mod markdown;
pub(crate) mod svg;
pub(crate) mod text;
