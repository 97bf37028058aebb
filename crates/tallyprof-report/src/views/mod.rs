//! The views. Each makes a dataset for programs and a page for people.

pub(crate) mod about;
mod annotated;
pub(crate) mod asm;
mod counters;
pub(crate) mod functions;
pub(crate) mod graph;
pub(crate) mod heap;
mod lines;
mod loads;
pub(crate) mod members;
pub(crate) mod memory;
pub(crate) mod notes;
pub(crate) mod own;
pub(crate) mod phases;
mod recorder;
pub(crate) mod runs;
mod suggestions;
mod summary;
pub(crate) mod tasks;
pub(crate) mod waits;

pub(crate) use summary::brief;

use crate::options::View;
use crate::query::Maker;

pub(crate) fn maker(view: View) -> Maker {
    match view {
        View::Summary => summary::MAKER,
        View::Functions => functions::MAKER,
        View::Graph => graph::MAKER,
        View::Lines => lines::MAKER,
        View::Asm => asm::MAKER,
        View::Threads => members::THREADS,
        View::Ranks => members::RANKS,
        View::Tasks => tasks::MAKER,
        View::Waits => waits::MAKER,
        View::Heap => heap::MAKER,
        View::Runs => runs::MAKER,
        View::Phases => phases::MAKER,
        View::Counters => counters::MAKER,
        View::Memory => memory::MEMORY,
        View::Objects => memory::OBJECTS,
        View::Sharing => memory::SHARING,
        View::Recorder => recorder::MAKER,
    }
}
