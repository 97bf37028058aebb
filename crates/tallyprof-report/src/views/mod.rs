//! The views. Each makes a dataset for programs and a page for people.

pub(crate) mod about;
mod annotated;
mod counters;
mod functions;
pub(crate) mod graph;
mod lines;
mod loads;
pub(crate) mod members;
pub(crate) mod memory;
pub(crate) mod notes;
pub(crate) mod phases;
mod recorder;
pub(crate) mod runs;
mod suggestions;
mod summary;
pub(crate) mod work;

pub(crate) use memory::doubts;
pub(crate) use summary::brief;

use crate::fields::Key;
use crate::options::View;
use crate::page::Page;
use crate::query::Query;
use crate::table::{Dataset, Extra};

/// Rows of text when `--top` is not given.
const DEFAULT_ROWS: usize = 25;

pub(crate) struct Maker {
    pub name: &'static str,
    pub purpose: &'static str,
    pub has_functions: bool,
    pub keys: fn() -> Vec<Key>,
    pub dataset: for<'a> fn(&Query<'a, '_>) -> Dataset<'a>,
    pub page: for<'a> fn(&Query<'a, '_>) -> Page<'a>,
}

/// The phases and the counters, as far as there are any, for the head of another view.
fn marks_as_extras<'a>(query: &Query<'a, '_>) -> Vec<(&'static str, Extra<'a>)> {
    let tables = [phases::MAKER, counters::MAKER].map(|maker| (maker.name, (maker.dataset)(query).table));
    tables
        .into_iter()
        .filter(|(_, table)| !table.rows.is_empty())
        .map(|(name, it)| (name, Extra::Table(it)))
        .collect()
}

pub(crate) fn maker(view: View) -> Maker {
    match view {
        View::Summary => summary::MAKER,
        View::Functions => functions::MAKER,
        View::Graph => graph::MAKER,
        View::Lines => lines::MAKER,
        View::Threads => members::THREADS,
        View::Ranks => members::RANKS,
        View::Runs => runs::MAKER,
        View::Phases => phases::MAKER,
        View::Counters => counters::MAKER,
        View::Memory => memory::MEMORY,
        View::Objects => memory::OBJECTS,
        View::Sharing => memory::SHARING,
        View::Recorder => recorder::MAKER,
    }
}
