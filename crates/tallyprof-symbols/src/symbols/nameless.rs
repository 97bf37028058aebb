//! The functions of a stripped musl, which has no unwinding tables to tell them by.

use std::ops::Range;

use super::labels::{Labels, SymbolRange};
use crate::arch::plt::Plt;
use crate::arch::x86_64::functions;
use crate::elf::Elf;
use crate::frame_tables::FrameTables;

/// `named` are the pieces that have symbols.
pub(super) fn pieces(
    binary: &Elf,
    labels: &Labels,
    named: &[(Range<u64>, SymbolRange)],
    frames: &FrameTables,
) -> Vec<(Range<u64>, SymbolRange)> {
    let is_stripped =
        binary.is_x86_64() && labels.tables[0].symbols.is_empty() && binary.section(".text").is_some();
    let is_library = is_stripped && labels.tables[1].defines_any(&["_dl_debug_addr"]);
    if !(is_library || (is_stripped && binary.is_static_musl())) {
        return Vec::new();
    }
    let framed = frames.starts().filter_map(|start| frames.extent_at(start));
    let mut known = Vec::from_iter(named.iter().map(|(range, _)| range.clone()).chain(framed));
    known.sort_unstable_by_key(|range| range.start);
    let mut gaps = Vec::new();
    for Range { mut start, end } in binary.code_ranges().filter(|it| !Plt::holds(binary, it.start)) {
        for next in known.iter().filter(|it| it.start < end).chain([&(end..end)]) {
            gaps.extend(Some(start..next.start).filter(|gap| !gap.is_empty()));
            start = start.max(next.end);
        }
    }
    let piece = |range: Range<u64>| {
        (range.clone(), SymbolRange { entry: range.start, is_callable: true, labels: 0..0 })
    };
    functions::find(binary, gaps.into_iter(), is_library).into_iter().map(piece).collect()
}
