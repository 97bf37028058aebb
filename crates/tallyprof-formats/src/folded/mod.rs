//! Folded stacks, as flame graph tools use them: a line is `outer;inner;innermost COUNT`.

mod read;

use crate::format::{Format, Reader};

pub(crate) static FORMAT: Format = Format {
    name: "folded",
    description: "Folded stacks, as for flame graphs",
    recognises: read::recognises,
    reader: Reader::EachFile(read::read),
};
