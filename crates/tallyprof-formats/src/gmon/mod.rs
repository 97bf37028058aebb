//! gmon.out: a histogram of program counters, and counts of calls by address.

mod data;
mod export;
mod fit;
mod import;
mod parse;
mod word_format;
mod write;

pub(crate) use data::{Bin, Gmon, GmonSum, HOOKS};
pub(crate) use export::export;
pub(crate) use fit::GmonReader;
pub(crate) use write::to_bytes;

use crate::format::{Format, Reader};

pub(crate) static FORMAT: Format = Format {
    name: "gmon",
    description: "gprof's gmon.out, tagged or BSD; needs --exe",
    recognises: word_format::recognises,
    reader: Reader::Batched(import::start),
};
