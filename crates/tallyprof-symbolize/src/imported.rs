//! Finds the programs and libraries that another tool's file refers to, and names their code.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tallyprof_profile::{Fact, Frame, ModuleId, RunBuilder};
use tallyprof_symbols::Binary;

use crate::symbolizer::Symbolizer;

/// A binary, or what is wrong with it.
type Found = Rc<Result<Binary, &'static str>>;

/// Keeps what it has found, so that many files of one program read its DWARF once.
#[derive(Debug)]
pub struct BinaryFinder {
    exe: Option<PathBuf>,
    /// By path and build ID.
    found: RefCell<FxHashMap<(String, String), Found>>,
}

impl BinaryFinder {
    /// `exe` is the program that the user named, which is tried first.
    pub fn new(exe: Option<PathBuf>) -> BinaryFinder {
        BinaryFinder { exe, found: RefCell::default() }
    }

    /// Adds a module to `run`, found or not. `build_id` is in hex, or empty.
    pub fn open(&self, path: &str, build_id: &str, run: &mut RunBuilder) -> ImportedModule {
        let mut known = self.found.borrow_mut();
        let search = || Rc::new(find(path, build_id, self.exe.as_deref()));
        let found = Rc::clone(known.entry((path.to_owned(), build_id.to_owned())).or_insert_with(search));
        let build = (*found).as_ref().map_or(build_id.to_owned(), Binary::identity);
        let symbolizer = Symbolizer::new(Path::new(path), &build, run);
        ImportedModule { symbolizer, path: path.to_owned(), found, is_unchecked: build_id.is_empty() }
    }
}

/// A module of one imported run.
#[derive(Debug)]
pub struct ImportedModule {
    symbolizer: Symbolizer,
    path: String,
    found: Found,
    is_unchecked: bool,
}

impl ImportedModule {
    /// Its ID in the profile.
    pub fn id(&self) -> ModuleId {
        self.symbolizer.module()
    }

    /// `None` if the build that was profiled was not found.
    pub fn binary(&self) -> Option<&Binary> {
        (*self.found).as_ref().ok()
    }

    /// The physical function at an offset in the file, then those inlined there.
    pub fn frames(&mut self, offset: u64, run: &mut RunBuilder) -> Box<[Frame]> {
        match (*self.found).as_ref().ok().and_then(|it| Some((it, it.address_of_offset(offset)?))) {
            Some((binary, address)) => self.symbolizer.frames_at(binary, address, run),
            None => [self.symbolizer.whole_module(run).into()].into(),
        }
    }

    /// Says what could not be read.
    pub fn finish(&self, run: &mut RunBuilder) {
        let problems = match &*self.found {
            Ok(binary) if self.is_unchecked => {
                let warning = format!(
                    "no build ID was recorded for {}, so its names are wrong if it has been rebuilt since",
                    self.path
                );
                binary.problems().into_iter().chain([warning]).collect()
            }
            Ok(binary) => binary.problems(),
            Err(_) if self.path.starts_with('[') => Vec::new(),
            Err(cause) => vec![format!(
                "{} {cause}, so all its code is one row; put the profiled build there, or give it with --exe",
                self.path
            )],
        };
        problems.iter().for_each(|problem| run.fact(Fact::Warning, problem));
    }
}

fn find(path: &str, build_id: &str, exe: Option<&Path>) -> Result<Binary, &'static str> {
    let exe = exe.filter(|exe| !build_id.is_empty() || exe.file_name() == Path::new(path).file_name());
    let own = Some(Path::new(path)).filter(|path| path.is_absolute());
    let candidates = exe.into_iter().chain(own).map(Path::to_owned).chain(perfs_copies(build_id));
    let mut cause = "cannot be read";
    for candidate in candidates.filter(|path| path.is_file()) {
        let Ok(binary) = Binary::open(&candidate) else { continue };
        // Old files pad a short ID with zeros.
        let padding = build_id.strip_prefix(&binary.identity());
        if build_id.is_empty() || padding.is_some_and(|rest| rest.bytes().all(|digit| digit == b'0')) {
            return Ok(binary);
        }
        if Some(candidate.as_path()) == own {
            cause = "is another build now";
        }
    }
    Err(cause)
}

/// `perf record` keeps a copy of each binary that it sampled.
fn perfs_copies(build_id: &str) -> Vec<PathBuf> {
    let is_id = build_id.len() > 2 && build_id.bytes().all(|digit| digit.is_ascii_hexdigit());
    let Some(home) = std::env::home_dir().filter(|_| is_id) else { return Vec::new() };
    let folder = home.join(".debug/.build-id").join(&build_id[..2]).join(&build_id[2..]);
    vec![folder.join("elf"), folder.join("vdso")]
}
