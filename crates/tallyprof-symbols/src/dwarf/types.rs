//! How types are laid out, as far as naming the field at an offset needs.

use std::cell::RefCell;
use std::fmt::Write;
use std::ops::Deref;
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, Result, UnitOffset};
use rustc_hash::FxHashMap;

use super::debug_info::DebugInfo;
use super::definition::{Entries, UnitEntry};
use super::unit::Unit;
use super::unit_index::Entry;

/// References in a damaged file can form a loop.
const DEEPEST_TYPE: usize = 64;
/// Their one field is how the library holds a value, and means nothing to its user.
const RUST_WRAPPERS: [&str; 5] = ["Atomic", "UnsafeCell<", "Cell<", "MaybeUninit<", "ManuallyDrop<"];
const CPP_WRAPPED: [&str; 7] = ["_M_i", "_M_elems", "_M_impl", "_M_storage", "__a_", "__a_value", "__elems_"];
/// Their bytes hold the type that they are given.
const CPP_BUFFERS: [&str; 2] = ["__aligned_buffer<", "__aligned_membuf<"];

/// By unit and entry.
pub(crate) type Layouts = FxHashMap<(usize, UnitOffset), Arc<TypeLayout>>;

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

fn type_parameter(unit: &Unit, generic: &Entry, name: Option<&str>) -> Option<Entry> {
    let is_named = |it: &Entry| {
        it.attr_value(gimli::DW_AT_name).and_then(|name| unit.text(name).ok()).as_deref() == name
    };
    let mut all = children(unit, generic.offset()).ok()?.into_iter();
    all.find(|it| it.tag() == gimli::DW_TAG_template_type_parameter && (name.is_none() || is_named(it)))
}

/// Debugging information, with the types that have been read from it.
#[derive(Clone, Copy)]
pub(crate) struct TypedInfo<'a> {
    pub info: &'a DebugInfo,
    pub layouts: &'a RefCell<Layouts>,
}

impl Deref for TypedInfo<'_> {
    type Target = DebugInfo;

    fn deref(&self) -> &DebugInfo {
        self.info
    }
}

impl TypedInfo<'_> {
    /// The type of an entry, which one that it completes may state.
    pub(super) fn type_of(&self, chain: &[UnitEntry]) -> Option<Arc<TypeLayout>> {
        let typed = chain.iter().find(|link| link.entry.attr_value(gimli::DW_AT_type).is_some())?;
        Some(self.layout_of(&typed.unit, &typed.entry))
    }

    pub(super) fn layout_of(&self, unit: &Arc<Unit>, entry: &Entry) -> Arc<TypeLayout> {
        TypeReader { entries: &self.entries, layouts: &mut self.layouts.borrow_mut() }.of(unit, entry, 0)
    }

    /// The first type that a generic function or type is given, or the one of this name.
    pub(super) fn type_argument(&self, link: &UnitEntry, name: Option<&str>) -> Option<Arc<TypeLayout>> {
        Some(self.layout_of(&link.unit, &type_parameter(&link.unit, &link.entry, name)?))
    }

    /// What the pointer at `offset` in a value points to.
    pub(super) fn pointee(&self, layout: &TypeLayout, offset: u64) -> Option<Arc<TypeLayout>> {
        match (&layout.parts, layout.part_at(offset)) {
            (Parts::Pointer(unit, entry), _) if offset == 0 => {
                Some(self.layout_of(unit, &unit.parsed.entry(*entry).ok()?))
            }
            (_, part) => part.and_then(|(inner, offset)| self.pointee(inner, offset)),
        }
    }
}

struct TypeReader<'a> {
    entries: &'a Entries,
    layouts: &'a mut Layouts,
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
        let name =
            entry.attr_value(gimli::DW_AT_name).and_then(|name| unit.text(name).ok()).unwrap_or_default();
        if CPP_BUFFERS.iter().any(|it| name.starts_with(it))
            && let Some(content) = type_parameter(unit, &entry, None)
        {
            return Ok(self.of(unit, &content, depth));
        }
        let (bytes, parts) = match entry.tag() {
            // Fortran's descriptor of an array starts with the address of its elements.
            gimli::DW_TAG_array_type if entry.attr_value(gimli::DW_AT_data_location).is_some() => {
                (unit.parsed.encoding().address_size.into(), Parts::Pointer(unit.clone(), offset))
            }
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
            | gimli::DW_TAG_rvalue_reference_type => (
                bytes.unwrap_or(unit.parsed.encoding().address_size.into()),
                Parts::Pointer(unit.clone(), offset),
            ),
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

#[derive(Default)]
pub(crate) struct TypeLayout {
    pub bytes: u64,
    parts: Parts,
}

#[derive(Default)]
enum Parts {
    #[default]
    Nothing,
    Members(Vec<Member>),
    Elements(Array),
    /// What it points to is read only if that is asked for.
    Pointer(Arc<Unit>, UnitOffset),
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
    fn member_at(members: &[Member], offset: u64) -> Option<&Member> {
        let holds = |it: &&Member| offset.checked_sub(it.offset).is_some_and(|rest| rest < it.layout.bytes);
        // Bit fields overlap by their types, so the one that starts last is the one meant.
        members.iter().rev().filter(holds).max_by_key(|it| it.offset)
    }

    /// The member or element at `offset`, and the offset in that.
    fn part_at(&self, offset: u64) -> Option<(&TypeLayout, u64)> {
        match &self.parts {
            Parts::Members(members) => {
                TypeLayout::member_at(members, offset).map(|it| (&*it.layout, offset - it.offset))
            }
            Parts::Elements(array) => Some((&array.element, offset.checked_rem(array.element.bytes)?)),
            Parts::Nothing | Parts::Pointer(..) => None,
        }
    }

    /// Appends the path to the innermost field at `offset`, such as `.rows[3].key`.
    pub fn name(&self, offset: u64, path: &mut String) {
        let Some((inner, rest)) = self.part_at(offset) else { return };
        match &self.parts {
            Parts::Elements(array) => *path += &array.subscripts(offset / array.element.bytes),
            Parts::Members(members) => {
                let named = TypeLayout::member_at(members, offset).filter(|it| !it.name.is_empty());
                named.into_iter().for_each(|member| _ = write!(path, ".{}", member.name));
            }
            Parts::Nothing | Parts::Pointer(..) => {}
        }
        inner.name(rest, path);
    }

    pub fn has_members(&self) -> bool {
        matches!(self.parts, Parts::Members(_))
    }

    /// Whether other data may follow it: a flexible array, or that of a derived class.
    pub fn is_open(&self) -> bool {
        let Parts::Members(members) = &self.parts else { return false };
        let is_open_base = |it: &Member| it.name.is_empty() && it.layout.is_open();
        members
            .iter()
            .any(|it| it.layout.bytes > self.bytes || it.name.starts_with("_vptr") || is_open_base(it))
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
