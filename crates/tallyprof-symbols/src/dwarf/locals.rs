//! The variables of a function, and where each is while it runs.

use std::ops::Range;
use std::sync::Arc;

use gimli::{AttributeValue, Expression, Operation, Result, UnitOffset, X86_64};
use rustc_hash::FxHashMap;

use super::debug_info::{DebugInfo, FunctionEntry};
use super::definition::first_text;
use super::types::{TypeLayout, TypedInfo};
use super::unit::Unit;
use super::unit_index::{Entry, code_ranges};
use crate::elf::SectionReader;

/// What is known of a frame's addresses at one instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct FramePosition {
    /// Where its caller's stack pointer was.
    pub top: Option<u64>,
    /// The register.
    pub stack_pointer: Option<u64>,
    /// The register, if it serves as such.
    pub frame_pointer: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Location {
    Register(gimli::Register),
    /// So far from the address in a register, or with none from the top of the frame.
    Memory(Option<gimli::Register>, i64),
}

pub(super) struct Local {
    entry: UnitOffset,
    locations: Vec<(Range<u64>, Location)>,
}

/// Those of a physical function, and of all that are inlined in it. Inner ones come later.
pub(crate) struct Locals {
    unit: Arc<Unit>,
    all: Vec<Local>,
}

/// By the unit and the entry of their function.
#[derive(Default)]
pub(crate) struct LocalsByFunction(FxHashMap<(usize, UnitOffset), Option<Arc<Locals>>>);

/// `base` is that of the function's frame. Only single operations are understood.
fn location(unit: &Unit, expression: Expression<SectionReader>, base: Option<Location>) -> Option<Location> {
    let mut operations = expression.operations(unit.parsed.encoding());
    let location = match (operations.next().ok()??, base) {
        (Operation::Register { register }, _) => Location::Register(register),
        (Operation::CallFrameCFA, _) => Location::Memory(None, 0),
        (Operation::RegisterOffset { register, offset, .. }, _) => Location::Memory(Some(register), offset),
        (Operation::FrameOffset { offset }, Some(Location::Register(base))) => {
            Location::Memory(Some(base), offset)
        }
        (Operation::FrameOffset { offset }, Some(Location::Memory(base, more))) => {
            Location::Memory(base, offset.checked_add(more)?)
        }
        _ => return None,
    };
    operations.next().ok()?.is_none().then_some(location)
}

fn locations(
    unit: &Unit,
    value: AttributeValue<SectionReader>,
    scope: &[Range<u64>],
    base: Option<Location>,
) -> Result<Vec<(Range<u64>, Location)>> {
    if let Some(expression) = value.exprloc_value() {
        let found = location(unit, expression, base);
        return Ok(scope.iter().filter_map(|code| Some((code.clone(), found?))).collect());
    }
    let (mut found, mut list) = (Vec::new(), unit.reader().attr_locations(value)?);
    while let Some(entry) = list.as_mut().map(|list| list.next()).transpose()?.flatten() {
        found.extend(location(unit, entry.data, base).map(|it| (entry.range.begin..entry.range.end, it)));
    }
    Ok(found)
}

impl Locals {
    fn read(unit: &Arc<Unit>, function: UnitOffset) -> Result<Locals> {
        let (mut entries, mut entry, mut all) =
            (unit.parsed.entries_raw(Some(function))?, Entry::null(), Vec::new());
        entries.read_entry(&mut entry)?;
        let base = entry
            .attr_value(gimli::DW_AT_frame_base)
            .and_then(|it| location(unit, it.exprloc_value()?, None));
        // Each with its depth. A nested function is a physical one of its own, and has no code here.
        let mut scopes = vec![(0, Some(code_ranges(unit.reader(), &entry)?))];
        while entries.next_depth() > 0 && !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(shape) = entries.read_abbreviation()? else { continue };
            entries.read_attributes(shape.attributes(), &mut entry.attrs)?;
            scopes.truncate(scopes.partition_point(|scope| scope.0 < depth));
            let Some((_, Some(scope))) = scopes.last() else { continue };
            match (shape.tag(), entry.attr_value(gimli::DW_AT_location)) {
                (gimli::DW_TAG_subprogram, _) => scopes.push((depth, None)),
                (gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine, _) => {
                    let code = code_ranges(unit.reader(), &entry)?;
                    scopes.extend((!code.is_empty()).then_some((depth, Some(code))));
                }
                (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, Some(value)) => {
                    all.push(Local { entry: offset, locations: locations(unit, value, scope, base)? });
                }
                _ => {}
            }
        }
        Ok(Locals { unit: unit.clone(), all })
    }

    pub(super) fn at(&self, code: u64) -> impl Iterator<Item = (&Local, Location)> {
        self.all
            .iter()
            .filter_map(move |it| Some((it, it.locations.iter().find(|(range, _)| range.contains(&code))?.1)))
    }

    /// Its name and its type.
    pub(super) fn describe(&self, info: TypedInfo<'_>, local: &Local) -> Option<(String, Arc<TypeLayout>)> {
        let chain = info.checked(info.entries.chain(&self.unit, local.entry))?;
        Some((first_text(&chain, &[gimli::DW_AT_name]).ok()??, info.type_of(&chain)?))
    }

    /// The outermost variable that holds `address`, with the offset in it.
    pub(super) fn in_frame(
        &self,
        info: TypedInfo<'_>,
        code: u64,
        frame: FramePosition,
        address: u64,
    ) -> Option<(String, Arc<TypeLayout>, u64)> {
        self.at(code).find_map(|(local, location)| {
            let (base, distance) = match location {
                Location::Memory(None, distance) => (frame.top?, distance),
                Location::Memory(Some(X86_64::RSP), distance) => (frame.stack_pointer?, distance),
                Location::Memory(Some(X86_64::RBP), distance) => (frame.frame_pointer?, distance),
                _ => return None,
            };
            let offset = address.checked_sub(base.checked_add_signed(distance)?)?;
            let (name, layout) = self.describe(info, local).filter(|(_, layout)| offset < layout.bytes)?;
            Some((name, layout, offset))
        })
    }

    pub fn name_at(
        &self,
        info: TypedInfo<'_>,
        code: u64,
        frame: FramePosition,
        address: u64,
    ) -> Option<String> {
        let (mut path, layout, offset) = self.in_frame(info, code, frame, address)?;
        layout.name(offset, &mut path);
        Some(path)
    }
}

impl LocalsByFunction {
    pub fn at(&mut self, info: &DebugInfo, code: u64) -> Option<Arc<Locals>> {
        let FunctionEntry { unit, function } = info.find(code, None)?;
        let function = function?;
        let read = || info.checked(Locals::read(&unit, function)).map(Arc::new);
        self.0.entry((Arc::as_ptr(&unit) as usize, function)).or_insert_with(read).clone()
    }
}
