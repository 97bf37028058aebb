//! Finds the accesses of vector intrinsics, for which clang has no hook and no flag.

use iced_x86::{Instruction, OpKind, Register};
use tallyprof_rewrite::decoder;
use tallyprof_runtime::CLANG_MARK;
use tallyprof_symbols::Binary;

const WIDEST_HOOK: usize = 16;

/// A function of a module from clang that moves data in a way that is not counted.
pub fn function_with_unseen_vectors(binary: &Binary) -> Option<String> {
    let code = binary.defines_any(&[CLANG_MARK]).then(|| binary.patchable_code())??;
    let sections = binary.sections();
    let is_data = |instruction: &Instruction| match instruction.memory_base() {
        // Spills. Vector code keeps a frame pointer, since it has to align its stack.
        Register::RSP | Register::RBP => false,
        Register::RIP => {
            let address = instruction.ip_rel_memory_address();
            sections.iter().any(|section| !section.is_constant && section.addresses.contains(&address))
        }
        _ => true,
    };
    let is_unseen = |instruction: Instruction| {
        let is_wide = instruction.memory_size().is_packed() && instruction.memory_size().size() > WIDEST_HOOK;
        (is_wide || instruction.is_vsib())
            && instruction.op_kinds().any(|kind| kind == OpKind::Memory)
            && is_data(&instruction)
    };
    let found =
        code.ranges.iter().find(|part| decoder(&code, part.range.clone()).into_iter().any(is_unseen))?;
    Some(binary.function(found.entry.unwrap_or(found.range.start)).name)
}
