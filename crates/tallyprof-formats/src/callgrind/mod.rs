//! Callgrind's format, of which cachegrind writes a part.

mod costs;
mod read;
mod write;

use crate::format::{Format, Reader};
pub(crate) use write::write;

pub(crate) static FORMAT: Format = Format {
    name: "callgrind",
    description: "The output of callgrind or cachegrind",
    recognises: read::recognises,
    reader: Reader::EachFile(read::read),
};
