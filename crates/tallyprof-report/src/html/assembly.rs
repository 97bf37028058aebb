//! The instructions of the costliest functions.

use itertools::Itertools;
use serde::Serialize;

use super::Blocks;
use crate::call_tree::FunctionIndex;
use crate::options::Options;
use crate::query::Query;
use crate::views::asm;

const MOST_FUNCTIONS: usize = 30;
/// Of a longer function, those around the costliest are shown.
const MOST_INSTRUCTIONS: usize = 600;

#[derive(Serialize)]
pub(super) struct Assembly {
    /// Positions among the names: the function, and then those that were inlined into it.
    frames: Vec<usize>,
    page: Blocks,
}

pub(super) fn of(query: &Query<'_, '_>, index: &FunctionIndex<'_>) -> Vec<Assembly> {
    let options = Options { top: Some(MOST_INSTRUCTIONS), ..query.options.clone() };
    let query = query.with(&options, query.metric);
    let listings = asm::costliest(&query, MOST_FUNCTIONS).into_iter().map(|(functions, page)| Assembly {
        frames: functions.into_iter().filter_map(|function| index.find(function)).unique().collect(),
        page: Blocks::of(&page),
    });
    listings.collect()
}
