//! Passes over the entries of a unit: where its functions and inlined calls are, and which scopes enclose what.

use std::ops::Range;

use gimli::{AttributeValue, DebuggingInformationEntry, DwTag, Result, UnitOffset, UnitRef};

use crate::elf::{Elf, SectionReader};
use crate::range_map::RangeMap;

pub(super) type Entry = DebuggingInformationEntry<SectionReader>;

pub(super) struct UnitIndex {
    functions: RangeMap<UnitOffset>,
    /// In the order of their entries.
    scopes: Vec<Scope>,
}

/// An entry whose name qualifies those of its descendants.
struct Scope {
    entry: UnitOffset,
    end: UnitOffset,
    parent: Option<usize>,
}

impl UnitIndex {
    pub fn read(unit: UnitRef<'_, SectionReader>, dwarf_file: &Elf) -> Result<UnitIndex> {
        let mut functions = Vec::new();
        let mut scopes: Vec<Scope> = Vec::new();
        let mut open: Vec<(isize, usize)> = Vec::new();
        let mut entry = Entry::null();
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            while let Some((_, closed)) = open.pop_if(|(open_depth, _)| *open_depth >= depth) {
                scopes[closed].end = offset;
            }
            let Some(shape) = entries.read_abbreviation()? else { continue };
            if shape.has_children() && is_scope(shape.tag()) {
                let parent = open.last().map(|&(_, parent)| parent);
                open.push((depth, scopes.len()));
                scopes.push(Scope { entry: offset, end: UnitOffset(usize::MAX), parent });
            }
            let is_code = |spec: &gimli::AttributeSpecification| {
                matches!(spec.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges)
            };
            if shape.tag() == gimli::DW_TAG_subprogram && shape.attributes().iter().any(is_code) {
                entries.read_attributes(shape.attributes(), &mut entry.attrs)?;
                let live =
                    code_ranges(unit, &entry)?.into_iter().filter(|range| dwarf_file.is_live_code(range));
                functions.extend(live.map(|range| (range, offset)));
            } else {
                entries.skip_attributes(shape.attributes())?;
            }
        }
        Ok(UnitIndex { functions: RangeMap::new(functions), scopes })
    }

    pub fn functions_at(&self, address: u64) -> impl Iterator<Item = UnitOffset> {
        self.functions.holding(address).map(|&(_, function)| function)
    }

    /// The innermost scope around `entry`.
    pub fn scope_of(&self, entry: UnitOffset) -> Option<UnitOffset> {
        let latest = self.scopes[..self.scopes.partition_point(|scope| scope.entry < entry)].last();
        std::iter::successors(latest, |scope| Some(&self.scopes[scope.parent?]))
            .find(|scope| entry < scope.end)
            .map(|scope| scope.entry)
    }
}

fn is_scope(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_namespace
            | gimli::DW_TAG_module
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_structure_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
            | gimli::DW_TAG_subprogram
    )
}

/// The code of an entry. Unlike `gimli`'s own, this takes in its stride the highest address, with
/// which linkers mark discarded code.
pub(super) fn code_ranges(unit: UnitRef<'_, SectionReader>, entry: &Entry) -> Result<Vec<Range<u64>>> {
    let mut ranges = Vec::new();
    if let Some(value) = entry.attr_value(gimli::DW_AT_ranges) {
        if let Some(mut list) = unit.attr_ranges(value)? {
            while let Some(range) = list.next()? {
                ranges.push(range.begin..range.end);
            }
        }
    } else if let Some(low) = entry.attr_value(gimli::DW_AT_low_pc)
        && let Some(high) = entry.attr_value(gimli::DW_AT_high_pc)
        && let Some(start) = unit.attr_address(low)?
    {
        let end = match high {
            AttributeValue::Udata(size) => start.checked_add(size),
            address => unit.attr_address(address)?,
        };
        ranges.extend(end.map(|end| start..end));
    }
    Ok(ranges)
}

/// The calls that were inlined into one physical function.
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
