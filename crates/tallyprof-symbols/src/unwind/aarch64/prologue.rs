//! Reads from a function's start how far below its frame pointer it keeps its stack pointer.

use super::look_ahead::{FRAME_POINTER, SP, follow};
use crate::arch::aarch64::{Flow, flow, words};
use crate::cpu::Cpu::Aarch64;
use crate::unwind::path::Path;

/// At least so many bytes lie between the two. Aligning the stack and `alloca` add more.
pub(crate) fn least_frame_bytes(code: &[u8]) -> u64 {
    let (mut path, mut least) = (Path::new(Aarch64, 0), None);
    for word in words(code) {
        if least.is_some() && flow(word, 0) != Flow::Next {
            break;
        }
        follow(&mut path, word);
        if let [Some((SP, frame)), Some((SP, top))] = [FRAME_POINTER, SP].map(|it| path.registers[it].sum()) {
            least = least.max(u64::try_from(frame.wrapping_sub(top)).ok());
        }
    }
    least.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locals_count_up_to_the_first_branch() {
        // sub sp, sp, #48; stp x29, x30, [sp, #32]; add x29, sp, #32
        let set = [0xd100_c3ff_u32, 0xa902_7bfd, 0x9100_83fd];
        let (sub_4096, call) = ([0xd140_07ff], [0x9400_0000]);
        let least = |parts: &[&[u32]]| {
            least_frame_bytes(&Vec::from_iter(parts.concat().into_iter().flat_map(u32::to_le_bytes)))
        };
        assert_eq!(least(&[&set]), 32);
        assert_eq!(least(&[&set, &sub_4096, &call, &sub_4096]), 4128);
        assert_eq!(least(&[&sub_4096]), 0);
    }
}
