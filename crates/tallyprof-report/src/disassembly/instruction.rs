//! An instruction of any CPU.

use std::ops::Range;

pub(crate) struct Instruction {
    pub addresses: Range<u64>,
    pub text: String,
    pub jumps_to: Option<u64>,
}
