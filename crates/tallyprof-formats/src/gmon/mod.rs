//! gmon.out: a histogram of program counters, and counts of calls by address.

mod data;
mod export;
mod fit;
mod import;
mod layout;
mod parse;
mod write;

pub(crate) use data::{Bin, Gmon, Sum};
pub(crate) use export::export;
pub(crate) use fit::Target;
pub(crate) use write::to_bytes;

use crate::format::{Format, Reader};

pub(crate) static FORMAT: Format = Format {
    name: "gmon",
    description: "gprof's gmon.out, tagged or BSD; needs --exe",
    recognises: layout::recognises,
    reader: Reader::Batched(import::start),
};

/// The routines that count calls, where they are linked into the program.
pub(crate) const HOOKS: [&str; 8] = [
    "mcount",
    "_mcount",
    "__mcount",
    "__mcount_internal",
    "_gprof_mcount",
    "__mcleanup",
    "__fentry__",
    "__gnu_mcount_nc",
];
