//! The patch planner without a program to patch.

use std::ops::Range;
use std::path::Path;

use crate::collect::files::ModuleFiles;
use crate::layout::PlanHead;
use crate::patch::Plan;

const HEAD_WORDS: usize = size_of::<PlanHead>() / size_of::<u64>();

/// A plan, read as the runtime reads it.
#[derive(Default)]
pub struct Patches {
    pub changes: Vec<Change>,
    pub trampoline_bytes: u64,
}

pub struct Change {
    pub addresses: Range<u64>,
    /// The offset in the trampolines that it leads to.
    pub target: Option<u64>,
}

/// What `--calls` would do to the module at `path`.
pub fn plan(path: &Path) -> Patches {
    let file = ModuleFiles::new(path, path, Vec::new()).open_present(path).expect("the file exists");
    let bytes = Plan::make(&file, true).bytes;
    let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let Some((&[origin, count, _, _, trampoline_bytes], changes)) = words.split_first_chunk::<HEAD_WORDS>()
    else {
        return Patches::default();
    };
    let change = |&[address, _, after, bytes]: &[u64; 4]| {
        let end = address.saturating_add(bytes);
        let distance = bytes.checked_sub(4).map(|opcode_bytes| (after >> (8 * opcode_bytes)) as i32);
        let target = distance.map(|distance| end.wrapping_add_signed(distance.into()).wrapping_sub(origin));
        Change { addresses: address..end, target }
    };
    Patches {
        changes: changes.as_chunks().0[..count as usize].iter().map(change).collect(),
        trampoline_bytes,
    }
}
