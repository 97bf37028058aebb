//! Sentences and labels that the views of memory share.

use tallyprof_profile::ObjectName;

use crate::query::Query;
use crate::table::Cell;
use crate::units::counted;

pub(super) const NOT_COUNTED: &str = "Accesses to memory were not counted; build the program with `tallyprof instrument`, and `tallyprof record` counts them.";
pub(super) const UNSEEN: &str = "Not all accesses to some data were seen: it is constant, or was used by code that is not instrumented, such as the C library.";

/// A heading that says, if there are several runs, that the figures are for all of them.
pub(super) fn in_all_runs(heading: &str, query: &Query<'_, '_>) -> String {
    match query.figures.memory_runs() {
        0 | 1 => heading.to_owned(),
        runs => format!("{heading} (total of {})", counted(runs, "run")),
    }
}

pub(super) fn if_known(text: &str) -> Cell<'_> {
    Cell::known(Some(text).filter(|text| !text.is_empty()))
}

pub(super) fn label<'a>(object: &ObjectName) -> Cell<'a> {
    Cell::text(object.to_string())
}
