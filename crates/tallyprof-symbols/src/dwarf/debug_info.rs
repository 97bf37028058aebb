//! Finds the unit and the function at an address, and reads what they say of it.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use gimli::{Result, UnitOffset, UnitType};
use rustc_hash::{FxHashMap, FxHashSet};

use super::definition::{DwarfFunction, Entries};
use super::split::SplitFiles;
use super::unit::{Dwarf, FileKind, Unit, Units, sections};
use super::unit_index::code_ranges;
use crate::debug_files::{DebugFolders, needs_supplement};
use crate::demangle::stable_symbol;
use crate::elf::Elf;
use crate::range_map::RangeMap;

/// A position within one function, which is the physical one unless `inlined`.
pub(crate) struct DwarfFrame {
    pub inlined: Option<DwarfFunction>,
    pub path: Option<String>,
    pub line: Option<u32>,
}

/// An address, with the file and the line that begin there.
pub(crate) type LineStart = (u64, Option<(String, u32)>);

pub(crate) struct DebugInfo {
    pub(super) entries: Entries,
    split_files: SplitFiles,
    /// The offsets of units, by the code that `.debug_aranges` lists for them.
    listed: RangeMap<usize>,
    /// The same for the other units: clang lists none.
    unlisted: OnceCell<RangeMap<usize>>,
    /// For the offset of a unit, the unit with its entries: itself, unless it is a skeleton.
    full_units: RefCell<FxHashMap<usize, Option<Arc<Unit>>>>,
}

/// The unit that covers an address, and the entry of the function there, if it has one.
pub(super) struct FunctionEntry {
    pub unit: Arc<Unit>,
    pub function: Option<UnitOffset>,
}

impl DebugInfo {
    pub fn new(binary: &Arc<Elf>, dwarf_file: &Arc<Elf>, folders: &DebugFolders) -> Option<DebugInfo> {
        if !dwarf_file.has_dwarf() {
            return None;
        }
        let mut dwarf = sections(dwarf_file, |id| Some(id.name()));
        if needs_supplement(dwarf_file) {
            dwarf.set_sup(sections(&folders.supplement(dwarf_file)?, |id| Some(id.name())));
        }
        Some(DebugInfo {
            split_files: SplitFiles::new(binary.clone(), folders.clone()),
            // The units themselves tell the same, only more slowly.
            listed: listed_ranges(&dwarf, dwarf_file).unwrap_or_default(),
            entries: Entries {
                dwarf_file: dwarf_file.clone(),
                supplement: dwarf.sup.clone().map(|dwarf| Units::new(dwarf, FileKind::Supplement)),
                units: Units::new(Arc::new(dwarf), FileKind::Main),
            },
            unlisted: OnceCell::new(),
            full_units: RefCell::default(),
        })
    }

    /// The definition of the physical function at `entry`, whose symbol is `symbol`.
    pub fn definition(&self, entry: u64, symbol: Option<&str>) -> Option<DwarfFunction> {
        let FunctionEntry { unit, function } = self.find(entry, symbol)?;
        let mut definition = match function {
            Some(function) => self.checked(self.entries.define(&unit, function))?,
            None => DwarfFunction::default(),
        };
        // Assembly, OpenMP bodies and bare line tables declare no file, so the entry's own line must
        // tell. A skeleton cannot say whether that line is the function's own.
        if definition.path.is_none() && !unit.is_skeleton() {
            definition.path = self.frames(entry, symbol)?.into_iter().next()?.path;
        }
        Some(definition)
    }

    /// Outermost first, and never empty.
    pub fn frames(&self, address: u64, symbol: Option<&str>) -> Option<Vec<DwarfFrame>> {
        let found = self.find(address, symbol)?;
        self.checked(self.read_frames(&found, address))
    }

    pub fn line_starts(&self, code: &std::ops::Range<u64>) -> Option<Vec<u64>> {
        let unit = self.find(code.start, None)?.unit;
        Some(self.checked(unit.lines(&self.entries.dwarf_file))?.line_starts(code))
    }

    pub fn lines_in(&self, code: &std::ops::Range<u64>) -> Option<Vec<LineStart>> {
        let unit = self.find(code.start, None)?.unit;
        let table = self.checked(unit.lines(&self.entries.dwarf_file))?;
        let place = |address| {
            let row = table.row_at(address)?;
            Some((unit.path(row.file.into()).ok()??, row.line?.into()))
        };
        Some(
            [code.start]
                .into_iter()
                .chain(table.line_starts(code))
                .map(|start| (start, place(start)))
                .collect(),
        )
    }

    fn read_frames(&self, found: &FunctionEntry, address: u64) -> Result<Vec<DwarfFrame>> {
        let FunctionEntry { unit, function } = found;
        let mut frames = Vec::new();
        let mut inlined = None;
        if let Some(function) = *function {
            for call in unit.inlined_calls(function)?.around(address) {
                let path = call.file.map(|file| unit.path(file)).transpose()?.flatten();
                frames.push(DwarfFrame { inlined: inlined.take(), path, line: call.line });
                match self.checked(self.entries.define(unit, call.entry)) {
                    Some(definition) => inlined = Some(definition),
                    None => return Ok(frames),
                }
            }
        }
        let row = unit.lines(&self.entries.dwarf_file)?.row_at(address);
        let path = row.map(|row| unit.path(row.file.into())).transpose()?.flatten();
        frames.push(DwarfFrame { inlined, path, line: row.and_then(|row| row.line).map(u32::from) });
        Ok(frames)
    }

    pub(super) fn find(&self, address: u64, symbol: Option<&str>) -> Option<FunctionEntry> {
        let mut offsets: Vec<usize> = self.listed.holding(address).map(|&(_, unit)| unit).collect();
        if offsets.is_empty() {
            let unlisted = self.unlisted.get_or_init(|| self.unlisted_ranges());
            offsets.extend(unlisted.holding(address).map(|&(_, unit)| unit));
        }
        // Of the copies of a C++ inline function, linkers keep the first.
        offsets.sort_unstable();
        let mut fallback: Option<FunctionEntry> = None;
        for unit in offsets.iter().filter_map(|&offset| self.full_unit(offset)) {
            let Some(index) = self.checked(unit.index(&self.entries.dwarf_file)) else { continue };
            let functions: Vec<_> = index.functions_at(address).collect();
            let is_alone = offsets.len() == 1 && functions.len() == 1;
            // Where identical functions were folded, several claim the address.
            let chosen =
                functions.iter().find(|&&function| is_alone || self.has_symbol(&unit, function, symbol));
            if let Some(&function) = chosen {
                return Some(FunctionEntry { unit, function: Some(function) });
            }
            if fallback.as_ref().is_none_or(|found| found.function.is_none() && !functions.is_empty()) {
                fallback = Some(FunctionEntry { unit, function: functions.first().copied() });
            }
        }
        fallback
    }

    fn has_symbol(&self, unit: &Arc<Unit>, function: UnitOffset, symbol: Option<&str>) -> bool {
        let own = self.entries.define(unit, function).ok().and_then(|it| it.symbol.or(it.name));
        own.zip(symbol).is_some_and(|(own, symbol)| stable_symbol(&own) == stable_symbol(symbol))
    }

    pub(super) fn full_unit(&self, offset: usize) -> Option<Arc<Unit>> {
        let load = || {
            let unit = self.checked(self.entries.units.starting_at(offset))?;
            Some(self.split_files.unit_of(&unit).map_or(unit, Arc::new))
        };
        self.full_units.borrow_mut().entry(offset).or_insert_with(load).clone()
    }

    fn unlisted_ranges(&self) -> RangeMap<usize> {
        let listed: FxHashSet<usize> = self.listed.items().iter().map(|&(_, unit)| unit).collect();
        let dwarf = &self.entries.units.dwarf;
        let mut ranges = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = self.checked(headers.next()).flatten() {
            let offset = header.offset().0;
            let has_code = matches!(header.type_(), UnitType::Compilation | UnitType::Skeleton(_));
            if !has_code || listed.contains(&offset) {
                continue;
            }
            let code = dwarf
                .unit(header)
                .and_then(|unit| code_ranges(unit.unit_ref(dwarf), &unit.entry(unit.header.root_offset())?));
            let code = self.checked(code).into_iter().flatten();
            let live = code.filter(|range| self.entries.dwarf_file.is_live_code(range));
            ranges.extend(live.map(|range| (range, offset)));
        }
        RangeMap::new(ranges)
    }

    pub(super) fn checked<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|_| self.entries.dwarf_file.source.report_damage("debugging information")).ok()
    }
}

fn listed_ranges(dwarf: &Dwarf, dwarf_file: &Elf) -> Result<RangeMap<usize>> {
    let mut ranges = Vec::new();
    let mut headers = dwarf.debug_aranges.headers();
    while let Some(header) = headers.next()? {
        let mut entries = header.entries();
        while let Some(entry) = entries.next_raw()? {
            let range = entry.address()..entry.address().saturating_add(entry.length());
            if dwarf_file.is_live_code(&range) {
                ranges.push((range, header.debug_info_offset().0));
            }
        }
    }
    Ok(RangeMap::new(ranges))
}
