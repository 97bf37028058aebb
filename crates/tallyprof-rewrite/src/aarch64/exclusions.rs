//! Finds the functions that run too early to count.

use rustc_hash::FxHashSet;
use tallyprof_symbols::{Aarch64Flow as Flow, PatchableCode, aarch64_flow as flow};

use super::encoding::instructions;

/// The entries of resolvers, and of all that they call directly.
pub fn run_by_loader(code: &PatchableCode) -> FxHashSet<u64> {
    let (mut found, mut left) = (FxHashSet::default(), code.resolvers.clone());
    while let Some(address) = left.pop() {
        let function = code.ranges.get(code.ranges.partition_point(|it| it.range.end <= address));
        if let Some(function) =
            function.filter(|it| it.range.contains(&address) && found.insert(it.range.start))
        {
            left.extend(instructions(code, &function.range).filter_map(|(at, word)| match flow(word, at) {
                Flow::Call(target) | Flow::Jump(target) => Some(target),
                _ => None,
            }));
        }
    }
    found
}
