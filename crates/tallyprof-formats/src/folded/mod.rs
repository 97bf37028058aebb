//! Folded stacks, as flame graph tools use them: a line is `outer;inner;innermost COUNT`.

mod counts;
mod read;
mod write;

pub use counts::check_folded_units;
pub(crate) use write::write;

use crate::format::{Format, Reader};

pub(crate) static FORMAT: Format = Format {
    name: "folded",
    description: "Folded stacks, as for flame graphs",
    recognises: read::recognises,
    reader: Reader::EachFile(read::read),
};
