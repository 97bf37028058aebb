//! Finds the variables that have an address.

use std::collections::BTreeMap;
use std::sync::Arc;

use gimli::{Operation, Result, UnitOffset};

use super::debug_info::DebugInfo;
use super::definition::first_text;
use super::types::{TypeLayout, TypedInfo};
use super::unit::Unit;
use super::unit_index::Entry;

struct StaticVariable {
    unit: Arc<Unit>,
    entry: UnitOffset,
    /// The symbol is then the block's, and the variable is one of its fields.
    is_in_common_block: bool,
}

#[derive(Default)]
pub(crate) struct Fields {
    by_address: BTreeMap<u64, StaticVariable>,
}

fn static_address(unit: &Unit, entry: &Entry) -> Option<u64> {
    let mut operations =
        entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?.operations(unit.parsed.encoding());
    let address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => unit.reader().address(index).ok()?,
        _ => return None,
    };
    match operations.next().ok()? {
        None => Some(address),
        Some(Operation::PlusConstant { value }) => address.checked_add(value),
        Some(_) => None,
    }
}

fn find_variables(unit: &Arc<Unit>, by_address: &mut BTreeMap<u64, StaticVariable>) -> Result<()> {
    let (mut entries, mut entry) = (unit.parsed.entries_raw(None)?, Entry::null());
    let mut common_block = None;
    while !entries.is_empty() {
        let (offset, depth) = (entries.next_offset(), entries.next_depth());
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        common_block = common_block.filter(|&block| block < depth);
        if abbreviation.tag() == gimli::DW_TAG_common_block {
            common_block = Some(depth);
        }
        if abbreviation.tag() != gimli::DW_TAG_variable {
            entries.skip_attributes(abbreviation.attributes())?;
            continue;
        }
        entries.read_attributes(abbreviation.attributes(), &mut entry.attrs)?;
        if let Some(address) = static_address(unit, &entry) {
            let is_in_common_block = common_block.is_some();
            let variable = StaticVariable { unit: unit.clone(), entry: offset, is_in_common_block };
            by_address.entry(address).or_insert(variable);
        }
    }
    Ok(())
}

impl Fields {
    /// Reads every unit.
    pub fn read(info: &DebugInfo) -> Fields {
        let (mut fields, mut headers) = (Fields::default(), info.entries.units.dwarf.units());
        while let Some(header) = info.checked(headers.next()).flatten() {
            if let Some(unit) = info.full_unit(header.offset().0) {
                info.checked(find_variables(&unit, &mut fields.by_address));
            }
        }
        fields
    }

    /// The type of the variable that holds `address`, the offset in it, and what its fields' names start with.
    pub(super) fn variable_at(
        &self,
        info: TypedInfo<'_>,
        address: u64,
    ) -> Option<(Arc<TypeLayout>, u64, String)> {
        let (&start, variable) = self.by_address.range(..=address).next_back()?;
        let chain = info.checked(info.entries.chain(&variable.unit, variable.entry))?;
        let layout = info.type_of(&chain).filter(|layout| address - start < layout.bytes)?;
        let own_name = || first_text(&chain, &[gimli::DW_AT_name]).ok()?;
        Some((
            layout,
            address - start,
            variable.is_in_common_block.then(own_name).flatten().unwrap_or_default(),
        ))
    }

    pub fn at(&self, info: TypedInfo<'_>, address: u64) -> Option<String> {
        let (layout, offset, mut path) = self.variable_at(info, address)?;
        layout.name(offset, &mut path);
        Some(path.trim_start_matches('.').to_owned()).filter(|path| !path.is_empty())
    }
}
