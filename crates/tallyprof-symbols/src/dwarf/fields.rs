//! Finds the variables that have an address, and reads their types.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, Operation, Result, UnitOffset};
use rustc_hash::FxHashMap;

use super::debug_info::DebugInfo;
use super::definition::{Entries, first_text};
use super::unit::Unit;
use super::unit_index::Entry;

/// References in a damaged file can form a loop.
const DEEPEST_TYPE: usize = 64;
/// Their one field is how the library holds a value, and means nothing to its user.
const RUST_WRAPPERS: [&str; 5] = ["Atomic", "UnsafeCell<", "Cell<", "MaybeUninit<", "ManuallyDrop<"];
const CPP_WRAPPED: [&str; 5] = ["_M_i", "_M_elems", "__a_", "__a_value", "__elems_"];

struct StaticVariable {
    unit: Arc<Unit>,
    entry: UnitOffset,
    /// The symbol is then the block's, and the variable is one of its fields.
    is_in_common_block: bool,
}

#[derive(Default)]
pub(crate) struct Fields {
    by_address: BTreeMap<u64, StaticVariable>,
    /// By unit and entry.
    layouts: RefCell<FxHashMap<(usize, UnitOffset), Arc<TypeLayout>>>,
}

fn number(entry: &Entry, attribute: DwAt) -> Option<i64> {
    match entry.attr_value(attribute)? {
        AttributeValue::Sdata(value) => Some(value),
        other => other.udata_value().map(u64::cast_signed),
    }
}

fn children(unit: &Unit, parent: UnitOffset) -> Result<Vec<Entry>> {
    let (mut tree, mut entries) = (unit.parsed.entries_tree(Some(parent))?, Vec::new());
    let mut children = tree.root()?.children();
    while let Some(child) = children.next()? {
        entries.push(child.entry().clone());
    }
    Ok(entries)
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

    pub fn at(&self, info: &DebugInfo, address: u64) -> Option<String> {
        let (&start, variable) = self.by_address.range(..=address).next_back()?;
        let chain = info.checked(info.entries.chain(&variable.unit, variable.entry))?;
        let typed = chain.iter().find(|link| link.entry.attr_value(gimli::DW_AT_type).is_some())?;
        let layouts = &mut *self.layouts.borrow_mut();
        let layout = TypeReader { entries: &info.entries, layouts }.of(&typed.unit, &typed.entry, 0);
        let own_name = || first_text(&chain, &[gimli::DW_AT_name]).ok()?;
        let mut path = variable.is_in_common_block.then(own_name).flatten().unwrap_or_default();
        layout.name(Some(address - start).filter(|&offset| offset < layout.bytes)?, &mut path);
        Some(path.trim_start_matches('.').to_owned()).filter(|path| !path.is_empty())
    }
}

struct TypeReader<'a> {
    entries: &'a Entries,
    layouts: &'a mut FxHashMap<(usize, UnitOffset), Arc<TypeLayout>>,
}

impl TypeReader<'_> {
    /// The layout of an entry's type. One that cannot be read, as from a type unit, has no size.
    fn of(&mut self, unit: &Arc<Unit>, entry: &Entry, depth: usize) -> Arc<TypeLayout> {
        let reference = entry.attr_value(gimli::DW_AT_type).filter(|_| depth < DEEPEST_TYPE);
        let found = reference.and_then(|it| self.entries.follow(unit, it).ok());
        let Some((unit, offset)) = found else { return Arc::default() };
        let key = (Arc::as_ptr(&unit) as usize, offset);
        if !self.layouts.contains_key(&key) {
            self.layouts.insert(key, Arc::default());
            let layout = self.read(&unit, offset, depth + 1).unwrap_or_default();
            self.layouts.insert(key, layout);
        }
        self.layouts[&key].clone()
    }

    fn read(&mut self, unit: &Arc<Unit>, offset: UnitOffset, depth: usize) -> Result<Arc<TypeLayout>> {
        let entry = unit.parsed.entry(offset)?;
        let bytes = number(&entry, gimli::DW_AT_byte_size).map(i64::cast_unsigned);
        let (bytes, parts) = match entry.tag() {
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                (bytes.unwrap_or(0), Parts::Members(self.members(unit, &entry, depth)?))
            }
            gimli::DW_TAG_array_type => {
                let array = self.array(unit, &entry, depth)?;
                let lengths = array.dimensions.iter().map(|&(_, length)| length);
                (lengths.fold(array.element.bytes, u64::saturating_mul), Parts::Elements(array))
            }
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => {
                (bytes.unwrap_or(unit.parsed.encoding().address_size.into()), Parts::Nothing)
            }
            _ => match bytes {
                Some(bytes) => (bytes, Parts::Nothing),
                None => return Ok(self.of(unit, &entry, depth)),
            },
        };
        Ok(Arc::new(TypeLayout { bytes, parts }))
    }

    fn members(&mut self, unit: &Arc<Unit>, holder: &Entry, depth: usize) -> Result<Vec<Member>> {
        let name =
            |entry: &Entry| entry.attr_value(gimli::DW_AT_name).map_or(Ok(String::new()), |it| unit.text(it));
        let is_stored = |entry: &Entry| {
            matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
                && entry.attr_value(gimli::DW_AT_declaration).is_none()
        };
        let (holder_name, mut members) = (name(holder)?, Vec::new());
        let is_wrapper = RUST_WRAPPERS.iter().any(|wrapper| holder_name.starts_with(wrapper));
        for entry in children(unit, holder.offset())?.into_iter().filter(is_stored) {
            let bit_field = || number(&entry, gimli::DW_AT_data_bit_offset).map(|bits| bits / 8);
            let offset = number(&entry, gimli::DW_AT_data_member_location).or_else(bit_field).unwrap_or(0);
            let name = match name(&entry)? {
                name if CPP_WRAPPED.contains(&name.as_str()) => String::new(),
                name if is_wrapper && matches!(name.as_str(), "v" | "p" | "value") => String::new(),
                // A field of a Rust tuple.
                name => {
                    name.strip_prefix("__").filter(|it| it.parse::<u32>().is_ok()).unwrap_or(&name).to_owned()
                }
            };
            let layout = self.of(unit, &entry, depth);
            members.push(Member { offset: offset.cast_unsigned(), name, layout });
        }
        // An empty base class has a size, and lies on top of a real field.
        members.retain(
            |it| !matches!(&it.layout.parts, Parts::Members(inner) if inner.is_empty() && it.name.is_empty()),
        );
        Ok(members)
    }

    fn array(&mut self, unit: &Arc<Unit>, entry: &Entry, depth: usize) -> Result<Array> {
        let language = unit.parsed.entry(unit.parsed.header.root_offset())?.attr_value(gimli::DW_AT_language);
        let is_fortran =
            matches!(language, Some(AttributeValue::Language(it)) if it.default_lower_bound() == Some(1));
        let dimension = |range: &Entry| {
            let first = number(range, gimli::DW_AT_lower_bound).unwrap_or(is_fortran.into());
            let by_bound =
                || Some(number(range, gimli::DW_AT_upper_bound)?.wrapping_sub(first).wrapping_add(1));
            (first, number(range, gimli::DW_AT_count).or_else(by_bound).map_or(u64::MAX, i64::cast_unsigned))
        };
        let ranges = children(unit, entry.offset())?;
        let dimensions =
            ranges.iter().filter(|it| it.tag() == gimli::DW_TAG_subrange_type).map(dimension).collect();
        Ok(Array { element: self.of(unit, entry, depth), dimensions, is_fortran })
    }
}

/// How a type is laid out, as far as naming the field at an offset needs.
#[derive(Default)]
struct TypeLayout {
    bytes: u64,
    parts: Parts,
}

#[derive(Default)]
enum Parts {
    #[default]
    Nothing,
    Members(Vec<Member>),
    Elements(Array),
}

struct Member {
    offset: u64,
    /// Empty for a base class, an anonymous union, or the inside of a library's wrapper.
    name: String,
    layout: Arc<TypeLayout>,
}

struct Array {
    element: Arc<TypeLayout>,
    /// The first index and the length of each, as the source lists them.
    dimensions: Vec<(i64, u64)>,
    /// Fortran's arrays vary fastest in their first index.
    is_fortran: bool,
}

impl TypeLayout {
    /// Appends the path to the innermost field at `offset`, such as `.rows[3].key`.
    fn name(&self, offset: u64, path: &mut String) {
        match &self.parts {
            Parts::Nothing => {}
            Parts::Members(members) => {
                let holds =
                    |it: &&Member| offset.checked_sub(it.offset).is_some_and(|rest| rest < it.layout.bytes);
                // Bit fields overlap by their types, so the one that starts last is the one meant.
                let Some(member) = members.iter().rev().filter(holds).max_by_key(|it| it.offset) else {
                    return;
                };
                if !member.name.is_empty() {
                    let _ = write!(path, ".{}", member.name);
                }
                member.layout.name(offset - member.offset, path);
            }
            Parts::Elements(array) => {
                let Some(index) = offset.checked_div(array.element.bytes) else { return };
                *path += &array.subscripts(index);
                array.element.name(offset % array.element.bytes, path);
            }
        }
    }
}

impl Array {
    fn subscripts(&self, mut index: u64) -> String {
        let mut dimensions = self.dimensions.clone();
        if !self.is_fortran {
            dimensions.reverse();
        }
        let subscript = |(position, &(first, length)): (usize, &(i64, u64))| {
            let length = if position + 1 == dimensions.len() { u64::MAX } else { length.max(1) };
            let place = index % length;
            index /= length;
            (i128::from(first) + i128::from(place)).to_string()
        };
        let mut subscripts: Vec<_> = dimensions.iter().enumerate().map(subscript).collect();
        if self.is_fortran {
            return format!("({})", subscripts.join(","));
        }
        subscripts.reverse();
        format!("[{}]", subscripts.join("]["))
    }
}
