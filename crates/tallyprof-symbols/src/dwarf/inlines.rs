//! The calls that were inlined into one physical function.

use gimli::{AttributeValue, Result, UnitOffset, UnitRef};

use super::unit_index::{Entry, code_ranges};
use crate::elf::SectionReader;
use crate::range_map::RangeMap;

pub(super) struct InlinedCalls {
    /// Callers come before their callees.
    calls: Vec<InlinedCall>,
    by_address: RangeMap<usize>,
}

pub(super) struct InlinedCall {
    pub entry: UnitOffset,
    pub file: Option<u64>,
    pub line: Option<u32>,
    caller: Option<usize>,
}

impl InlinedCalls {
    pub fn read(unit: UnitRef<'_, SectionReader>, function: UnitOffset) -> Result<InlinedCalls> {
        let (mut calls, mut ranges) = (Vec::new(), Vec::new());
        let mut open: Vec<(isize, usize)> = Vec::new();
        // A nested function, such as an OpenMP body, is a physical one with calls of its own.
        let mut nested_function_depth = None;
        let mut entry = Entry::null();
        let mut entries = unit.entries_raw(Some(function))?;
        entries.read_entry(&mut entry)?;
        while entries.next_depth() > 0 && !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(shape) = entries.read_abbreviation()? else { continue };
            nested_function_depth = nested_function_depth
                .filter(|&nested| nested < depth)
                .or((shape.tag() == gimli::DW_TAG_subprogram).then_some(depth));
            open.truncate(open.partition_point(|&(open_depth, _)| open_depth < depth));
            if shape.tag() != gimli::DW_TAG_inlined_subroutine || nested_function_depth.is_some() {
                entries.skip_attributes(shape.attributes())?;
                continue;
            }
            entries.read_attributes(shape.attributes(), &mut entry.attrs)?;
            ranges.extend(code_ranges(unit, &entry)?.into_iter().map(|range| (range, calls.len())));
            let line =
                entry.attr(gimli::DW_AT_call_line).and_then(|line| line.udata_value()?.try_into().ok());
            let caller = open.last().map(|&(_, caller)| caller);
            open.push((depth, calls.len()));
            let file = file_index(&entry, gimli::DW_AT_call_file);
            calls.push(InlinedCall { entry: offset, file, line: line.filter(|&line| line > 0), caller });
        }
        Ok(InlinedCalls { calls, by_address: RangeMap::new(ranges) })
    }

    /// The calls in progress at `address`, outermost first.
    pub fn around(&self, address: u64) -> Vec<&InlinedCall> {
        let innermost = self.by_address.holding(address).map(|&(_, call)| call).max();
        let chain = std::iter::successors(innermost, |&call| self.calls[call].caller);
        let mut calls: Vec<_> = chain.map(|call| &self.calls[call]).collect();
        calls.reverse();
        calls
    }
}

pub(super) fn file_index(entry: &Entry, attribute: gimli::DwAt) -> Option<u64> {
    match entry.attr_value(attribute)? {
        AttributeValue::FileIndex(index) => Some(index),
        _ => None,
    }
}
