//! Finds the programs and libraries that another tool's file refers to, and names their code.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tallyprof_globals::Namer;
use tallyprof_profile::{Definition, Fact, Frame, FunctionId, ModuleId, RunBuilder};
use tallyprof_symbols::Binary;

use crate::context::Context;
use crate::naming::base_name;

/// A binary, or what is wrong with it.
type Found = Rc<Result<Binary, &'static str>>;

/// By path and build ID. Many files of one program read its DWARF once.
#[derive(Default)]
pub(crate) struct Binaries(RefCell<FxHashMap<(String, String), Found>>);

/// A module of one run.
pub(crate) struct Module {
    pub id: ModuleId,
    path: String,
    build: String,
    found: Found,
    is_unchecked: bool,
    /// By entry.
    functions: FxHashMap<u64, FunctionId>,
}

impl Module {
    /// `build_id` is in hex, or empty.
    pub fn open(path: &str, build_id: &str, context: &Context<'_>, run: &mut RunBuilder) -> Module {
        let mut known = context.binaries.0.borrow_mut();
        let search = || Rc::new(find(path, build_id, context.options.exe.as_deref()));
        let found = Rc::clone(known.entry((path.to_owned(), build_id.to_owned())).or_insert_with(search));
        let build = (*found).as_ref().map_or(build_id.to_owned(), Binary::identity);
        let id = run.module(base_name(path), &build);
        Module {
            id,
            path: path.to_owned(),
            build,
            found,
            is_unchecked: build_id.is_empty(),
            functions: FxHashMap::default(),
        }
    }

    pub fn binary(&self) -> Option<&Binary> {
        (*self.found).as_ref().ok()
    }

    /// The physical function at an offset in the file, then those inlined there.
    pub fn frames(&mut self, offset: u64, run: &mut RunBuilder) -> Box<[Frame]> {
        let binary = (*self.found).as_ref().ok();
        let Some((binary, address)) = binary.and_then(|it| Some((it, it.address_of_offset(offset)?))) else {
            let name = format!("[{}]", base_name(&self.path).trim_matches(['[', ']']));
            return [run.function(&Definition::physical(self.id, &name)).into()].into();
        };
        let namer = Namer { binary, module: self.id, build: &self.build };
        let entry = binary.entry_at(address).unwrap_or(address);
        let physical = *self.functions.entry(entry).or_insert_with(|| namer.physical(entry, run));
        namer.frames(physical, address, run)
    }

    /// Says what could not be read.
    pub fn finish(&self, run: &mut RunBuilder) {
        let problems = match &*self.found {
            Ok(binary) if self.is_unchecked => {
                let doubt = format!(
                    "no build ID was recorded for {}, so its names are wrong if it has been rebuilt since; \
                     perf records one unless it writes to a pipe or is given -B",
                    self.path
                );
                binary.problems().into_iter().chain([doubt]).collect()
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
