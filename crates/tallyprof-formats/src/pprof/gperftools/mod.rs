//! The CPU and heap profiles of gperftools. Both are stacks of addresses followed by the process's mappings, and are
//! read by way of the pprof profile that says the same.

mod cpu;
mod heap;
mod stacks;

use prost::Message;
use tallyprof_profile::Profile;

use crate::error::Fault;
use crate::format::{Context, Format, Reader};
use crate::input::Input;

pub(crate) static FORMAT: Format = Format {
    name: "gperftools",
    description: "A CPU or heap profile of gperftools",
    recognises: |start| cpu::recognises(start) || heap::recognises(start),
    reader: Reader::EachFile(read),
};

fn read(input: &mut Input, context: &Context<'_>) -> Result<Profile, Fault> {
    input.refuse_endless_expansion();
    let stacks = match cpu::recognises(&input.start()) {
        true => cpu::read(&input.read_all(super::LIMIT_MIB)?)?,
        false => heap::read(input)?,
    };
    super::decode(&stacks.finish()?.encode_to_vec(), context)
}
