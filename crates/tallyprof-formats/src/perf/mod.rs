//! The `perf.data` of `perf record`, as a file or in its form for pipes.

mod container;
mod events;
mod read;
mod stacks;
mod tasks;

use crate::error::{Fault, Place};
use crate::format::{Format, Reader};

pub(crate) static FORMAT: Format = Format {
    name: "perf",
    description: "The perf.data of `perf record`",
    recognises: |start| container::MAGICS.iter().any(|magic| start.bytes.starts_with(magic)),
    reader: Reader::EachFile(read::read),
};

fn damaged(place: Place, problem: impl Into<String>) -> Fault {
    Fault::at(place, problem, "copy or record the perf.data again")
}
