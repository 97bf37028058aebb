//! Units of DWARF, each parsed on first use and kept with what has been learnt from it.

use std::cell::RefCell;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{AttributeValue, DebugInfoOffset, Error, Result, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use super::unit_index::{InlinedCalls, UnitIndex};
use crate::elf::{Elf, SectionReader};
use crate::error::lock;
use crate::paths;
use crate::range_map::RangeMap;

pub(super) type Dwarf = gimli::Dwarf<SectionReader>;

/// The file that a unit is in, which decides what its references mean.
#[derive(Clone)]
pub(super) enum FileKind {
    Main,
    Supplement,
    /// A `.dwo` or `.dwp` file. The line table stays with the skeleton in the main file.
    Split {
        skeleton: Arc<Unit>,
    },
}

pub(super) struct Unit {
    pub dwarf: Arc<Dwarf>,
    pub parsed: gimli::Unit<SectionReader>,
    pub file_kind: FileKind,
    index: OnceLock<Result<UnitIndex>>,
    lines: OnceLock<Result<LineTable>>,
    paths: Mutex<FxHashMap<u64, Option<String>>>,
    inlined_calls: Mutex<FxHashMap<UnitOffset, Result<Arc<InlinedCalls>>>>,
}

impl Unit {
    pub fn new(dwarf: Arc<Dwarf>, parsed: gimli::Unit<SectionReader>, file_kind: FileKind) -> Unit {
        let (index, lines, paths, inlined_calls) = Default::default();
        Unit { dwarf, parsed, file_kind, index, lines, paths, inlined_calls }
    }

    pub fn reader(&self) -> UnitRef<'_, SectionReader> {
        self.parsed.unit_ref(&self.dwarf)
    }

    pub fn is_skeleton(&self) -> bool {
        self.parsed.dwo_id.is_some() && matches!(self.file_kind, FileKind::Main)
    }

    pub fn text(&self, value: AttributeValue<SectionReader>) -> Result<String> {
        self.reader().attr_string(value)?.text()
    }

    pub fn index(&self, dwarf_file: &Elf) -> Result<&UnitIndex> {
        self.index.get_or_init(|| UnitIndex::read(self.reader(), dwarf_file)).as_ref().map_err(|error| *error)
    }

    pub fn lines(&self, dwarf_file: &Elf) -> Result<&LineTable> {
        let read = || LineTable::read(self.line_owner(), dwarf_file);
        self.lines.get_or_init(read).as_ref().map_err(|error| *error)
    }

    pub fn inlined_calls(&self, function: UnitOffset) -> Result<Arc<InlinedCalls>> {
        let read = || InlinedCalls::read(self.reader(), function).map(Arc::new);
        lock(&self.inlined_calls).entry(function).or_insert_with(read).clone()
    }

    /// The path of the file that has this index in the line table.
    pub fn path(&self, file: u64) -> Result<Option<String>> {
        let mut paths = lock(&self.paths);
        if let Some(path) = paths.get(&file) {
            return Ok(path.clone());
        }
        let path = self.line_owner().read_path(file)?;
        paths.insert(file, path.clone());
        Ok(path)
    }

    fn read_path(&self, index: u64) -> Result<Option<String>> {
        let Some(header) = self.parsed.line_program.as_ref().map(|program| program.header()) else {
            return Ok(None);
        };
        let Some(file) = header.file(index).filter(|_| index > 0 || header.version() >= 5) else {
            return Ok(None);
        };
        let build_folder = self.parsed.comp_dir.as_ref().map(SectionReader::text).transpose()?;
        // Folder 0 repeats the build folder, which may be relative.
        let folder = file.directory(header).filter(|_| file.directory_index() > 0 || build_folder.is_none());
        let folder = folder.map(|folder| self.text(folder)).transpose()?.unwrap_or_default();
        Ok(Some(paths::join(&[&build_folder.unwrap_or_default(), &folder, &self.text(file.path_name())?])))
    }

    fn line_owner(&self) -> &Unit {
        match &self.file_kind {
            FileKind::Split { skeleton } => skeleton,
            _ => self,
        }
    }
}

/// The units of one file.
pub(super) struct Units {
    pub dwarf: Arc<Dwarf>,
    file_kind: FileKind,
    parsed: RefCell<FxHashMap<usize, Result<Arc<Unit>>>>,
    /// Where the units end, as far as references have led.
    ends: RefCell<Vec<usize>>,
}

impl Units {
    pub fn new(dwarf: Arc<Dwarf>, file_kind: FileKind) -> Units {
        Units { dwarf, file_kind, parsed: RefCell::default(), ends: RefCell::default() }
    }

    pub fn starting_at(&self, offset: usize) -> Result<Arc<Unit>> {
        let parse = || {
            let parsed = self.dwarf.unit(self.dwarf.unit_header(DebugInfoOffset(offset))?)?;
            Ok(Arc::new(Unit::new(self.dwarf.clone(), parsed, self.file_kind.clone())))
        };
        self.parsed.borrow_mut().entry(offset).or_insert_with(parse).clone()
    }

    pub fn entry_at(&self, offset: DebugInfoOffset) -> Result<(Arc<Unit>, UnitOffset)> {
        let mut ends = self.ends.borrow_mut();
        while let start = ends.last().copied().unwrap_or(0)
            && start <= offset.0
        {
            ends.push(start + self.dwarf.unit_header(DebugInfoOffset(start))?.length_including_self());
        }
        let start = ends[..ends.partition_point(|&end| end <= offset.0)].last().copied().unwrap_or(0);
        let unit = self.starting_at(start)?;
        let entry =
            offset.to_unit_offset(&unit.parsed.header).ok_or(Error::NoEntryAtGivenOffset(offset.0 as u64))?;
        Ok((unit, entry))
    }
}

pub(super) fn sections(file: &Elf, name: impl Fn(gimli::SectionId) -> Option<&'static str>) -> Dwarf {
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, std::convert::Infallible>(file.optional_reader(name(id))));
    dwarf
}

/// Sequences of rows, each sorted by address.
#[derive(Default)]
pub(super) struct LineTable(RangeMap<Vec<LineRow>>);

#[derive(Clone, Copy)]
pub(super) struct LineRow {
    address: u64,
    pub file: u32,
    pub line: Option<NonZeroU32>,
}

impl LineTable {
    fn read(unit: &Unit, dwarf_file: &Elf) -> Result<LineTable> {
        let Some(program) = unit.parsed.line_program.clone() else { return Ok(LineTable::default()) };
        let mut sequences = Vec::new();
        let mut sequence: Vec<LineRow> = Vec::new();
        let mut rows = program.rows();
        while let Some((_, row)) = rows.next_row()? {
            let address = row.address();
            if row.end_sequence() {
                let range = sequence.first().map_or(address, |first| first.address)..address;
                if dwarf_file.is_live_code(&range) {
                    sequences.push((range, sequence.clone()));
                }
                sequence.clear();
                continue;
            }
            // Of several rows at one address, only the last covers any code.
            sequence.pop_if(|last| last.address == address);
            let line = row.line().and_then(|line| line.try_into().ok());
            sequence.push(LineRow { address, file: row.file_index().try_into().unwrap_or(u32::MAX), line });
        }
        Ok(LineTable(RangeMap::new(sequences)))
    }

    /// The addresses in `code` at which another line begins.
    pub fn line_starts(&self, code: &std::ops::Range<u64>) -> Vec<u64> {
        let rows = self.0.holding(code.start).next().map_or(&[][..], |(_, rows)| rows);
        let from = rows.partition_point(|row| row.address <= code.start).saturating_sub(1);
        let inside = rows[from..].array_windows().take_while(|[_, row]| row.address < code.end);
        inside
            .filter(|[last, row]| (last.file, last.line) != (row.file, row.line))
            .map(|[_, row]| row.address)
            .collect()
    }

    pub fn row_at(&self, address: u64) -> Option<LineRow> {
        let (_, rows) = self.0.holding(address).next()?;
        rows[..rows.partition_point(|row| row.address <= address)].last().copied()
    }
}
