//! What is said beside instructions, or in their place.

use tallyprof_profile::{Detail, Kind};

use crate::query::Query;
use crate::table::Page;

pub(super) fn absence(query: &Query<'_, '_>) -> &'static str {
    let mut wanted =
        query.functions().filter(|it| it.kind() != Kind::Placeholder).filter_map(|it| it.module());
    let is_merged =
        wanted.any(|module| query.figures.modules().any(|(name, builds)| name == module && builds.len() > 1));
    match is_merged {
        true => "Several builds are merged here, and their addresses differ; report on one of them.",
        false => {
            "No cost is known by instruction here; `tallyprof record` samples them, and counts them with --instructions."
        }
    }
}

pub(super) fn explain(page: &mut Page<'_>, query: &Query<'_, '_>) {
    if query.line_metric.is_of_execution() && query.line_metric.detail == Detail::Stacks {
        page.note("A sample often falls on the instruction after the one that took the time.");
    }
}
