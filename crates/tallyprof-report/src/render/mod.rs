//! The renderers. Each draws any table.

pub(crate) mod csv;
pub(crate) mod json;
pub(crate) mod markdown;
pub(crate) mod text;

mod layout;
mod shorten;
