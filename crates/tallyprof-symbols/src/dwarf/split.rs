//! Finds the entries that `-gsplit-dwarf` left in `.dwo` files, or that were packed into a `.dwp`.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{DwarfPackage, SectionId};

use super::unit::{Dwarf, FileKind, Unit, sections};
use crate::debug_files::DebugFolders;
use crate::elf::{Elf, FileBytes, SectionReader};

pub(super) struct SplitFiles {
    binary: Arc<Elf>,
    folders: DebugFolders,
    packages: OnceCell<Vec<DwarfPackage<SectionReader>>>,
    /// One sentence is enough when a whole build folder is gone.
    has_complained: Cell<bool>,
}

impl SplitFiles {
    pub fn new(binary: Arc<Elf>, folders: DebugFolders) -> SplitFiles {
        SplitFiles { binary, folders, packages: OnceCell::new(), has_complained: Cell::new(false) }
    }

    /// The unit that `skeleton` stands for. `None` if it is no skeleton, or after reporting a problem.
    pub fn unit_of(&self, skeleton: &Arc<Unit>) -> Option<Unit> {
        let id = skeleton.parsed.dwo_id?;
        let name = skeleton.parsed.dwo_name().ok().flatten().and_then(|name| skeleton.text(name).ok());
        let name = PathBuf::from(name.unwrap_or_default());
        let packed =
            self.packages().iter().filter_map(|package| package.find_cu(id, &skeleton.dwarf).ok()?);
        let build_folder = skeleton.parsed.comp_dir.as_ref().and_then(|folder| folder.text().ok());
        let as_built = Path::new(&build_folder.unwrap_or_default()).join(&name);
        let paths = std::iter::once(as_built).chain(self.folders.beside(&self.binary, &name));
        let loose = paths.filter_map(|path| self.read_dwo(&path, &skeleton.dwarf));
        let unit = packed.chain(loose).find_map(|dwarf| matching_unit(dwarf, skeleton));
        if unit.is_none() && !self.has_complained.replace(true) {
            self.binary.source.problems.report(format!(
                "{} needs {}, which is missing or from another build, so inlined functions are not told \
                 apart. Rebuild it, or name the folder of its .dwo or .dwp files with --debug-dir.",
                self.binary.source.path.display(),
                name.display()
            ));
        }
        unit
    }

    fn packages(&self) -> &[DwarfPackage<SectionReader>] {
        self.packages.get_or_init(|| {
            let name = Path::new(self.binary.source.path.file_name().unwrap_or_default())
                .with_added_extension("dwp");
            let read = |path: PathBuf| {
                let file = self.open(&path)?;
                let reader = |id: SectionId| gimli::Result::Ok(file.optional_reader(id.dwo_name()));
                DwarfPackage::load(reader, file.optional_reader(None)).ok()
            };
            self.folders.beside(&self.binary, &name).into_iter().filter_map(read).collect()
        })
    }

    /// Read whole, because a program can have more of them than a process may keep open.
    fn read_dwo(&self, path: &Path, parent: &Dwarf) -> Option<Dwarf> {
        let on_disk = self.open(path)?.source;
        let copy = FileBytes::from_bytes(on_disk.read(0, on_disk.size)?, path, on_disk.problems.clone());
        let mut dwarf = sections(&Elf::new(copy).ok()?, SectionId::dwo_name);
        dwarf.make_dwo(parent);
        Some(dwarf)
    }

    fn open(&self, path: &Path) -> Option<Elf> {
        FileBytes::open(path, self.binary.source.problems.clone()).and_then(Elf::new).ok()
    }
}

fn matching_unit(dwarf: Dwarf, skeleton: &Arc<Unit>) -> Option<Unit> {
    let mut headers = dwarf.units();
    let mut parsed = std::iter::from_fn(|| headers.next().ok()?)
        .filter_map(|header| dwarf.unit(header).ok())
        .find(|unit| unit.dwo_id == skeleton.parsed.dwo_id)?;
    parsed.copy_relocated_attributes(&skeleton.parsed);
    Some(Unit::new(Arc::new(dwarf), parsed, FileKind::Split { skeleton: skeleton.clone() }))
}
