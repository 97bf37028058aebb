//! The name and file of a function, gathered from the entries that describe it between them.

use std::sync::Arc;

use gimli::{AttributeValue, Error, Result, UnitOffset};

use super::unit::{FileKind, Unit, Units};
use super::unit_index::{Entry, file_index};
use crate::demangle::split_rust_hash;
use crate::elf::{Elf, SectionReader};

/// References in a damaged file can form a loop.
const MOST_LINKS: usize = 16;
const MOST_SCOPES: usize = 32;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct DwarfFunction {
    /// The linkage name.
    pub symbol: Option<String>,
    /// The qualified name, if there is no linkage name.
    pub name: Option<String>,
    pub path: Option<String>,
    /// Such as `<u32>`, if the linkage name has only a hash for them.
    pub type_arguments: Option<String>,
}

/// An entry, with the unit that gives meaning to its attributes.
pub(super) struct UnitEntry {
    pub unit: Arc<Unit>,
    pub entry: Entry,
}

/// The units that an entry may refer to.
pub(super) struct Entries {
    pub dwarf_file: Arc<Elf>,
    pub units: Units,
    pub supplement: Option<Units>,
}

impl Entries {
    pub fn define(&self, unit: &Arc<Unit>, function: UnitOffset) -> Result<DwarfFunction> {
        let chain = self.chain(unit, function)?;
        let symbol = first_text(&chain, &[gimli::DW_AT_linkage_name, gimli::DW_AT_MIPS_linkage_name])?;
        let file =
            chain.iter().find_map(|link| Some((link, file_index(&link.entry, gimli::DW_AT_decl_file)?)));
        let path = file.map(|(link, file)| link.unit.path(file)).transpose()?.flatten();
        let short_name = symbol
            .as_deref()
            .and_then(split_rust_hash)
            .map(|_| first_text(&chain, &[gimli::DW_AT_name]))
            .transpose()?
            .flatten();
        let type_arguments = short_name.and_then(|name| Some(name[name.find('<')?..].to_owned()));
        let name = if symbol.is_none() { self.qualified_name(chain)? } else { None };
        Ok(DwarfFunction { symbol, name, path, type_arguments })
    }

    /// An entry and those that it completes: the abstract function, then its declaration.
    pub fn chain(&self, unit: &Arc<Unit>, offset: UnitOffset) -> Result<Vec<UnitEntry>> {
        let mut chain = Vec::new();
        let mut next = Some((unit.clone(), offset));
        while let Some((unit, offset)) = next.take().filter(|_| chain.len() < MOST_LINKS) {
            let entry = unit.parsed.entry(offset)?;
            let reference = entry
                .attr_value(gimli::DW_AT_abstract_origin)
                .or_else(|| entry.attr_value(gimli::DW_AT_specification));
            next = reference.map(|reference| self.follow(&unit, reference)).transpose()?;
            chain.push(UnitEntry { unit, entry });
        }
        Ok(chain)
    }

    pub fn follow(
        &self,
        from: &Arc<Unit>,
        reference: AttributeValue<SectionReader>,
    ) -> Result<(Arc<Unit>, UnitOffset)> {
        let (units, offset) = match (reference, &from.file_kind) {
            (AttributeValue::UnitRef(offset), _) => return Ok((from.clone(), offset)),
            (AttributeValue::DebugInfoRef(offset), _)
                if let Some(own) = offset.to_unit_offset(&from.parsed.header) =>
            {
                return Ok((from.clone(), own));
            }
            (AttributeValue::DebugInfoRef(offset), FileKind::Main) => (Some(&self.units), offset),
            (AttributeValue::DebugInfoRef(offset), FileKind::Supplement)
            | (AttributeValue::DebugInfoRefSup(offset), FileKind::Main) => (self.supplement.as_ref(), offset),
            _ => return Err(Error::UnsupportedOffset),
        };
        units.ok_or(Error::UnsupportedOffset)?.entry_at(offset)
    }

    fn qualified_name(&self, mut chain: Vec<UnitEntry>) -> Result<Option<String>> {
        let Some(mut name) = first_text(&chain, &[gimli::DW_AT_name])? else { return Ok(None) };
        for _ in 0..MOST_SCOPES {
            let Some(UnitEntry { unit, entry }) = chain.pop() else { break };
            let Some(scope) = unit.index(&self.dwarf_file)?.scope_of(entry.offset()) else { break };
            chain = self.chain(&unit, scope)?;
            let unnamed = match chain[0].entry.tag() {
                gimli::DW_TAG_namespace => "(anonymous namespace)",
                _ => "{unnamed}",
            };
            let own = first_text(&chain, &[gimli::DW_AT_name])?;
            name = format!("{}::{name}", own.as_deref().unwrap_or(unnamed));
        }
        Ok(Some(name))
    }
}

pub(super) fn first_text(chain: &[UnitEntry], attributes: &[gimli::DwAt]) -> Result<Option<String>> {
    let text = |link: &UnitEntry| {
        let value = attributes.iter().find_map(|&attribute| link.entry.attr_value(attribute))?;
        Some(link.unit.text(value))
    };
    Ok(chain.iter().find_map(text).transpose()?.filter(|text| !text.is_empty()))
}
