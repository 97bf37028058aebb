//! pprof's `profile.proto`.

mod locations;
mod read;
mod tables;
mod values;
mod wire;
mod write;

pub(crate) use write::write;

use crate::format::{Format, Reader};

pub(crate) static FORMAT: Format = Format {
    name: "pprof",
    description: "A profile in pprof's protobuf",
    recognises: tables::recognises,
    reader: Reader::EachFile(read::read),
};
