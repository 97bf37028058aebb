//! Units of DWARF, each parsed on first use and kept with what has been learnt from it.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{AttributeValue, DebugInfoOffset, Error, Result, UnitOffset, UnitRef};
use rustc_hash::FxHashMap;

use super::Dwarf;
use super::inlines::InlinedCalls;
use super::lines::Lines;
use super::outline::Outline;
use crate::elf::{Elf, Window};
use crate::error::lock;
use crate::paths;

/// The file that a unit is in, which decides what its references mean.
#[derive(Clone)]
pub(super) enum Home {
    Main,
    Supplement,
    /// A `.dwo` or `.dwp` file. The line table stays with the skeleton in the main file.
    Split {
        skeleton: Arc<Unit>,
    },
}

pub(super) struct Unit {
    pub dwarf: Arc<Dwarf>,
    pub parsed: gimli::Unit<Window>,
    pub home: Home,
    outline: OnceLock<Result<Outline>>,
    lines: OnceLock<Result<Lines>>,
    paths: Mutex<FxHashMap<u64, Option<String>>>,
    inlined_calls: Mutex<FxHashMap<UnitOffset, Result<Arc<InlinedCalls>>>>,
}

impl Unit {
    pub fn new(dwarf: Arc<Dwarf>, parsed: gimli::Unit<Window>, home: Home) -> Unit {
        let (outline, lines, paths, inlined_calls) = Default::default();
        Unit { dwarf, parsed, home, outline, lines, paths, inlined_calls }
    }

    pub fn reader(&self) -> UnitRef<'_, Window> {
        self.parsed.unit_ref(&self.dwarf)
    }

    pub fn is_skeleton(&self) -> bool {
        self.parsed.dwo_id.is_some() && matches!(self.home, Home::Main)
    }

    pub fn text(&self, value: AttributeValue<Window>) -> Result<String> {
        self.reader().attr_string(value)?.text()
    }

    pub fn outline(&self, holder: &Elf) -> Result<&Outline> {
        self.outline.get_or_init(|| Outline::read(self.reader(), holder)).as_ref().map_err(|error| *error)
    }

    pub fn lines(&self, holder: &Elf) -> Result<&Lines> {
        let read = || Lines::read(self.line_owner().parsed.line_program.clone(), holder);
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
        let build_folder = self.parsed.comp_dir.as_ref().map(Window::text).transpose()?;
        // Folder 0 repeats the build folder, which may be relative.
        let folder = file.directory(header).filter(|_| file.directory_index() > 0 || build_folder.is_none());
        let folder = folder.map(|folder| self.text(folder)).transpose()?.unwrap_or_default();
        Ok(Some(paths::join(&[&build_folder.unwrap_or_default(), &folder, &self.text(file.path_name())?])))
    }

    fn line_owner(&self) -> &Unit {
        match &self.home {
            Home::Split { skeleton } => skeleton,
            _ => self,
        }
    }
}

/// The units of one file.
pub(super) struct Units {
    pub dwarf: Arc<Dwarf>,
    home: Home,
    parsed: RefCell<FxHashMap<usize, Result<Arc<Unit>>>>,
    /// Where the units end, as far as references have led.
    ends: RefCell<Vec<usize>>,
}

impl Units {
    pub fn new(dwarf: Arc<Dwarf>, home: Home) -> Units {
        Units { dwarf, home, parsed: RefCell::default(), ends: RefCell::default() }
    }

    pub fn starting_at(&self, offset: usize) -> Result<Arc<Unit>> {
        let parse = || {
            let parsed = self.dwarf.unit(self.dwarf.unit_header(DebugInfoOffset(offset))?)?;
            Ok(Arc::new(Unit::new(self.dwarf.clone(), parsed, self.home.clone())))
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
