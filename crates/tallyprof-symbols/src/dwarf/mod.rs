//! Lines, inlined calls and defining files from DWARF.
//!
//! Only the units that hold an address asked about are parsed. Every stack passes through the C
//! library, whose thousands of compressed units would otherwise cost more than a short recording.

mod definition;
mod fields;
mod inlines;
mod lines;
mod outline;
mod shape;
mod split;
mod unit;

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use gimli::{Result, UnitOffset, UnitType};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::debug_files::{DebugFolders, needs_supplement};
use crate::demangle::stable_symbol;
use crate::elf::{Elf, Window};
use crate::range_map::RangeMap;
pub(crate) use definition::Definition;
use split::SplitFiles;
use unit::{Home, Unit, Units};

type Dwarf = gimli::Dwarf<Window>;

/// A position within one function, which is the physical one unless `inlined`.
pub(crate) struct Place {
    pub inlined: Option<Definition>,
    pub path: Option<String>,
    pub line: Option<u32>,
}

pub(crate) struct DebugInfo {
    holder: Arc<Elf>,
    units: Units,
    supplement: Option<Units>,
    split_files: SplitFiles,
    /// The offsets of units, by the code that `.debug_aranges` lists for them.
    listed: RangeMap<usize>,
    /// The same for the other units: clang lists none.
    unlisted: OnceCell<RangeMap<usize>>,
    /// For the offset of a unit, the unit with its entries: itself, unless it is a skeleton.
    full_units: RefCell<FxHashMap<usize, Option<Arc<Unit>>>>,
    fields: OnceCell<RefCell<fields::Fields>>,
}

/// The unit that covers an address, and the entry of the function there, if it has one.
struct Found {
    unit: Arc<Unit>,
    function: Option<UnitOffset>,
}

impl DebugInfo {
    pub fn new(binary: &Arc<Elf>, holder: &Arc<Elf>, folders: &DebugFolders) -> Option<DebugInfo> {
        if !holder.has_dwarf() {
            return None;
        }
        let mut dwarf = sections(holder, |id| Some(id.name()));
        if needs_supplement(holder) {
            dwarf.set_sup(sections(&folders.supplement(holder)?, |id| Some(id.name())));
        }
        Some(DebugInfo {
            holder: holder.clone(),
            supplement: dwarf.sup.clone().map(|dwarf| Units::new(dwarf, Home::Supplement)),
            split_files: SplitFiles::new(binary.clone(), folders.clone()),
            // The units themselves tell the same, only more slowly.
            listed: listed_ranges(&dwarf, holder).unwrap_or_default(),
            units: Units::new(Arc::new(dwarf), Home::Main),
            unlisted: OnceCell::new(),
            full_units: RefCell::default(),
            fields: OnceCell::new(),
        })
    }

    /// The definition of the physical function at `entry`, whose symbol is `symbol`.
    pub fn definition(&self, entry: u64, symbol: Option<&str>) -> Option<Definition> {
        let Found { unit, function } = self.find(entry, symbol)?;
        let mut definition = match function {
            Some(function) => self.checked(self.define(&unit, function))?,
            None => Definition::default(),
        };
        // Assembly, OpenMP bodies and bare line tables declare no file, so the entry's own line must
        // tell. A skeleton cannot say whether that line is the function's own.
        if definition.path.is_none() && !unit.is_skeleton() {
            definition.path = self.places(entry, symbol)?.into_iter().next()?.path;
        }
        Some(definition)
    }

    /// Outermost first, and never empty.
    pub fn places(&self, address: u64, symbol: Option<&str>) -> Option<Vec<Place>> {
        let found = self.find(address, symbol)?;
        self.checked(self.read_places(&found, address))
    }

    fn read_places(&self, Found { unit, function }: &Found, address: u64) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        let mut inlined = None;
        if let Some(function) = *function {
            for call in unit.inlined_calls(function)?.around(address) {
                let path = call.file.map(|file| unit.path(file)).transpose()?.flatten();
                places.push(Place { inlined: inlined.take(), path, line: call.line });
                match self.checked(self.define(unit, call.entry)) {
                    Some(definition) => inlined = Some(definition),
                    None => return Ok(places),
                }
            }
        }
        let row = unit.lines(&self.holder)?.row_at(address);
        let path = row.map(|row| unit.path(row.file.into())).transpose()?.flatten();
        places.push(Place { inlined, path, line: row.and_then(|row| row.line).map(u32::from) });
        Ok(places)
    }

    fn find(&self, address: u64, symbol: Option<&str>) -> Option<Found> {
        let mut offsets: Vec<usize> = self.listed.holding(address).map(|&(_, unit)| unit).collect();
        if offsets.is_empty() {
            let unlisted = self.unlisted.get_or_init(|| self.unlisted_ranges());
            offsets.extend(unlisted.holding(address).map(|&(_, unit)| unit));
        }
        // Of the copies of a C++ inline function, linkers keep the first.
        offsets.sort_unstable();
        let mut fallback: Option<Found> = None;
        for unit in offsets.iter().filter_map(|&offset| self.full_unit(offset)) {
            let Some(outline) = self.checked(unit.outline(&self.holder)) else { continue };
            let functions: Vec<_> = outline.functions_at(address).collect();
            let is_alone = offsets.len() == 1 && functions.len() == 1;
            // Where identical functions were folded, several claim the address.
            let chosen =
                functions.iter().find(|&&function| is_alone || self.has_symbol(&unit, function, symbol));
            if let Some(&function) = chosen {
                return Some(Found { unit, function: Some(function) });
            }
            if fallback.as_ref().is_none_or(|found| found.function.is_none() && !functions.is_empty()) {
                fallback = Some(Found { unit, function: functions.first().copied() });
            }
        }
        fallback
    }

    fn has_symbol(&self, unit: &Arc<Unit>, function: UnitOffset, symbol: Option<&str>) -> bool {
        let own =
            self.define(unit, function).ok().and_then(|definition| definition.symbol.or(definition.name));
        own.zip(symbol).is_some_and(|(own, symbol)| stable_symbol(&own) == stable_symbol(symbol))
    }

    fn full_unit(&self, offset: usize) -> Option<Arc<Unit>> {
        let load = || {
            let unit = self.checked(self.units.starting_at(offset))?;
            Some(self.split_files.unit_of(&unit).map_or(unit, Arc::new))
        };
        self.full_units.borrow_mut().entry(offset).or_insert_with(load).clone()
    }

    fn unlisted_ranges(&self) -> RangeMap<usize> {
        let listed: FxHashSet<usize> = self.listed.items().iter().map(|&(_, unit)| unit).collect();
        let dwarf = &self.units.dwarf;
        let mut ranges = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = self.checked(headers.next()).flatten() {
            let offset = header.offset().0;
            if listed.contains(&offset)
                || !matches!(header.type_(), UnitType::Compilation | UnitType::Skeleton(_))
            {
                continue;
            }
            let code = dwarf.unit(header).and_then(|unit| {
                outline::code_ranges(unit.unit_ref(dwarf), &unit.entry(unit.header.root_offset())?)
            });
            let live =
                self.checked(code).into_iter().flatten().filter(|range| self.holder.is_live_code(range));
            ranges.extend(live.map(|range| (range, offset)));
        }
        RangeMap::new(ranges)
    }

    fn checked<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|_| self.holder.source.report_damage("debugging information")).ok()
    }
}

fn sections(file: &Elf, name: impl Fn(gimli::SectionId) -> Option<&'static str>) -> Dwarf {
    let load = |id| {
        Ok::<_, std::convert::Infallible>(name(id).map_or_else(|| file.no_window(), |name| file.window(name)))
    };
    let Ok(dwarf) = Dwarf::load(load);
    dwarf
}

fn listed_ranges(dwarf: &Dwarf, holder: &Elf) -> Result<RangeMap<usize>> {
    let mut ranges = Vec::new();
    let mut headers = dwarf.debug_aranges.headers();
    while let Some(header) = headers.next()? {
        let mut entries = header.entries();
        while let Some(entry) = entries.next_raw()? {
            let range = entry.address()..entry.address().saturating_add(entry.length());
            if holder.is_live_code(&range) {
                ranges.push((range, header.debug_info_offset().0));
            }
        }
    }
    Ok(RangeMap::new(ranges))
}
