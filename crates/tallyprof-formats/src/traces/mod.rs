//! What simulators write: traces of every access to memory, and or1ksim's trace of calls.

mod calls;
mod chunks;
mod din;
mod lackey;
pub mod mprofile;
mod naming;
mod or1ksim;
mod profile;
mod singles;
mod tally;
mod text;
mod window;

use self::or1ksim::ByteOrder;
use crate::format::{Format, Reader};

pub(crate) static OR1KSIM: Format = Format {
    name: "or1ksim",
    description: "or1ksim's sim.mprofile",
    recognises: or1ksim::recognises,
    reader: Reader::EachFile(|input, context| or1ksim::read(input, context, None)),
};

pub(crate) static OR1KSIM_LE: Format = Format {
    name: "or1ksim-le",
    description: "The same, known to be from a little-endian host",
    recognises: |_| false,
    reader: Reader::EachFile(|input, context| or1ksim::read(input, context, Some(ByteOrder::Little))),
};

pub(crate) static OR1KSIM_BE: Format = Format {
    name: "or1ksim-be",
    description: "The same, known to be from a big-endian host",
    recognises: |_| false,
    reader: Reader::EachFile(|input, context| or1ksim::read(input, context, Some(ByteOrder::Big))),
};

pub(crate) static OR1KSIM_CALLS: Format = Format {
    name: "or1ksim-profile",
    description: "or1ksim's sim.profile",
    recognises: calls::recognises,
    reader: Reader::EachFile(calls::read),
};

pub(crate) static LACKEY: Format = Format {
    name: "lackey",
    description: "Valgrind's --tool=lackey --trace-mem=yes",
    recognises: lackey::recognises,
    reader: Reader::EachFile(lackey::read),
};

pub(crate) static DIN: Format = Format {
    name: "din",
    description: "Dinero's din, classic or extended",
    recognises: din::recognises,
    reader: Reader::EachFile(din::read),
};
