//! The views of accesses to memory: by address, by object, and by contended cache line.

mod accessors;
mod bucket_tables;
pub(crate) mod buckets;
pub(crate) mod heat;
mod objects;
pub(crate) mod regions;
mod sharing;

pub(super) use objects::MAKER as OBJECTS;
pub(super) use regions::MAKER as MEMORY;
pub(super) use sharing::MAKER as SHARING;

use super::suggestions;
use crate::error::Error;
use crate::options::View;
use crate::query::Query;
use crate::table::Page;

/// What the chosen view cannot show as it was asked to.
///
/// # Errors
/// If `--object` does not stand for one object.
pub(crate) fn warnings(query: &Query<'_, '_>) -> Result<Vec<String>, Error> {
    let sources = match (query.options.view, &query.options.object) {
        (_, Some(name)) => heat::sources(query, heat::choose(query, name)?),
        (View::Memory, None) => regions::sources(query),
        _ => Vec::new(),
    };
    Ok(buckets::warnings(query, &sources))
}

/// The top of the objects and of the contended lines, for the summary.
pub(super) fn add_sections<'a>(page: &mut Page<'a>, query: &Query<'a, '_>, rows: usize) {
    if query.figures.memory_runs() == 0 || query.chosen.is_some() {
        return;
    }
    if objects::add_section(page, query, rows) {
        page.next.extend(suggestions::view(query, View::Objects, "the data that is touched"));
    }
    page.next.extend(suggestions::view(query, View::Memory, "accesses by address"));
    if sharing::add_section(page, query, rows) {
        page.next.extend(suggestions::view(query, View::Sharing, "contended cache lines"));
    }
}
