//! aarch64: call instructions.

use super::flow::{Flow, flow, words};
use crate::arch::call::Call;
use crate::elf::Elf;

/// The addresses of the instructions whose flow is wanted.
pub(crate) fn sites(binary: &Elf, is_wanted: impl Fn(Flow) -> bool) -> Vec<u64> {
    let code =
        binary.code_ranges().filter_map(|it| Some((binary.bytes_at(it.start, it.end - it.start)?, it)));
    let find = |(code, range): (Vec<u8>, std::ops::Range<u64>)| {
        let all = range.step_by(4).zip(words(&code));
        Vec::from_iter(all.filter(|&(address, word)| is_wanted(flow(word, address))).map(|it| it.0))
    };
    code.flat_map(find).collect()
}

/// The call that returns to `end`.
pub(crate) fn call_before(binary: &Elf, end: u64) -> Option<Call> {
    let address = Some(end.wrapping_sub(4)).filter(|it| it % 4 == 0)?;
    match flow(words(&binary.bytes_at(address, 4)?).next()?, address) {
        Flow::Call(target) => Some(Call::Direct(target)),
        flow => (flow == Flow::IndirectCall).then_some(Call::Indirect),
    }
}

/// Where the jumps in `code` lead. That is 0 if it may be anywhere.
pub(crate) fn jumps(code: &[u8], start: u64) -> Vec<u64> {
    let target = |(word, address)| match flow(word, address) {
        Flow::Jump(target) | Flow::Branch(target) => Some(target),
        Flow::IndirectJump(_) => Some(0),
        _ => None,
    };
    words(code).zip((start..=u64::MAX).step_by(4)).filter_map(target).collect()
}

/// Of each `b` and `bl` in `code`, which lies at `start`.
pub(crate) fn branch_targets(code: &[u8], start: u64) -> Vec<u64> {
    let target = |(word, address)| match flow(word, address) {
        Flow::Jump(target) | Flow::Call(target) => Some(target),
        _ => None,
    };
    words(code).zip((start..=u64::MAX).step_by(4)).filter_map(target).collect()
}
