//! What every view has.

use crate::fields::Key;
use crate::page::Page;
use crate::query::Query;
use crate::table::Dataset;

/// Rows of text when `--top` is not given.
pub(super) const DEFAULT_ROWS: usize = 25;

pub(crate) struct Maker {
    pub keys: fn(&Query<'_, '_>) -> Vec<Key>,
    pub dataset: for<'a> fn(&Query<'a, '_>) -> Dataset<'a>,
    pub page: for<'a> fn(&Query<'a, '_>) -> Page<'a>,
}
