//! The `perf.data` of `perf record`, as a file or in its form for pipes.

mod container;
mod events;
mod processes;
mod read;
mod stacks;

use crate::format::{Format, Reader};

pub(crate) static FORMAT: Format = Format {
    name: "perf",
    description: "The perf.data of `perf record`",
    recognises: |start| container::MAGICS.iter().any(|magic| start.bytes.starts_with(magic)),
    reader: Reader::EachFile(read::read),
};
