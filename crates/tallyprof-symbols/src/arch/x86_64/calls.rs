//! Finds the calls to given targets.

use super::displaced;
use crate::elf::Elf;

const LONGEST_CALL: u64 = 6;

/// The addresses of `call target` and `call *slot(%rip)`, in no order and perhaps repeated.
///
/// Bytes are matched without decoding: other code would have to spell both the opcode and the
/// exact distance to a target by chance.
pub(crate) fn call_sites(binary: &Elf, targets: &[u64], slots: &[u64]) -> Vec<u64> {
    let mut sites = Vec::new();
    for segment in binary.code_segments() {
        for (distance, code) in binary.source.chunks(segment.offset, segment.size, LONGEST_CALL) {
            for index in memchr::memchr2_iter(0xe8, 0xff, &code) {
                let site = segment.address.wrapping_add(distance + index as u64);
                let (operand, opcode_size, wanted) = match &code[index..] {
                    [0xe8, operand @ ..] => (operand, 1, targets),
                    [0xff, 0x15, operand @ ..] => (operand, 2, slots),
                    _ => continue,
                };
                if displaced(operand, site.wrapping_add(opcode_size)).is_some_and(|to| wanted.contains(&to)) {
                    sites.push(site);
                }
            }
        }
    }
    sites
}
