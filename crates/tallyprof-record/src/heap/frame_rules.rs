//! The rules by which the runtime follows its own stack.

use tallyprof_runtime::frame_layout::{CHUNK_BYTES, FrameRule, Top};
use tallyprof_symbols::{FrameLayout, FrameTop};

use crate::modules::files::ModuleFile;

fn rule(layout: FrameLayout) -> FrameRule {
    let top = match layout.top {
        FrameTop::Unknown => Top::Unknown,
        FrameTop::Outermost => Top::Outermost,
        FrameTop::AboveStackPointer => Top::AboveStackPointer,
        FrameTop::AboveFramePointer => Top::AboveFramePointer,
        FrameTop::Saved => Top::Saved,
    };
    FrameRule::new(top, layout.distance, [layout.return_slot, layout.frame_pointer_slot])
        .unwrap_or(FrameRule::only(Top::Unknown))
}

/// The answer about the chunk that starts at `first`.
pub fn chunk(file: &ModuleFile, first: u64) -> Vec<u8> {
    let layouts =
        file.unwinding().map(|binary| binary.frame_layouts(first..first.saturating_add(CHUNK_BYTES)));
    let row = |(start, layout): (u64, Option<FrameLayout>)| {
        layout.map_or(FrameRule::only(Top::Unlisted), rule).row((start - first) as u16)
    };
    let rows = Vec::from_iter(layouts.into_iter().flatten().map(row));
    [file.index as u64, rows.len() as u64].into_iter().chain(rows).flat_map(u64::to_ne_bytes).collect()
}

pub fn of_call(file: &ModuleFile, address: u64) -> u64 {
    file.unwinding().map_or(FrameRule::only(Top::Unknown), |binary| rule(binary.frame_layout(address))).row(0)
}
