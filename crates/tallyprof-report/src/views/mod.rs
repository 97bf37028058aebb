//! The views. Each makes a dataset for programs and a page for people.

mod annotated;
mod functions;
mod graph;
mod lines;
mod members;
mod memory;
mod notes;
mod recorder;
mod runs;
mod suggestions;
mod summary;
mod work;

pub(crate) use memory::doubts;
pub(crate) use summary::brief;

use crate::fields::Key;
use crate::options::View;
use crate::page::Page;
use crate::query::Query;
use crate::table::Dataset;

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

pub(crate) fn maker(view: View) -> Maker {
    match view {
        View::Summary => summary::MAKER,
        View::Functions => functions::MAKER,
        View::Graph => graph::MAKER,
        View::Lines => lines::MAKER,
        View::Threads => members::THREADS,
        View::Ranks => members::RANKS,
        View::Runs => runs::MAKER,
        View::Memory => memory::MEMORY,
        View::Objects => memory::OBJECTS,
        View::Sharing => memory::SHARING,
        View::Recorder => recorder::MAKER,
    }
}
