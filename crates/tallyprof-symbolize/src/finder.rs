//! Finds the binaries and debug files that a profile or another tool's file refers to.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tallyprof_symbols::{Binary, debug_files_by_build_id, debuginfod_caches};

/// How many files of the debug folders are looked into for their build IDs.
const MOST_FILES: usize = 20_000;

/// A binary, or what is wrong with it.
pub(crate) type Found = Rc<Result<Binary, &'static str>>;

/// Asks debuginfod's servers for the `debuginfo` or the `executable` of a build ID, and puts it in the cache. The last
/// argument is the module's path.
pub type Download = fn(kind: &str, build_id: &str, path: &str);

/// Where to look, besides the path that was recorded and the system's places.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Search {
    /// The program that the user named, which is tried first.
    pub exe: Option<PathBuf>,
    /// Folders of debug files, or of binaries that are not stripped.
    pub debug_folders: Vec<PathBuf>,
    /// The last resort, if it is allowed.
    pub download: Option<Download>,
}

/// Keeps what it has found, so that many files of one program read its DWARF once.
#[derive(Debug)]
pub struct BinaryFinder {
    pub(crate) search: Search,
    /// By path and build ID.
    binaries: RefCell<FxHashMap<(String, String), Found>>,
    symbols: RefCell<FxHashMap<(String, String), Found>>,
    /// The files in the debug folders, by their builds.
    in_folders: OnceCell<FxHashMap<String, Vec<PathBuf>>>,
}

impl BinaryFinder {
    /// One that has found nothing yet.
    pub fn new(search: Search) -> BinaryFinder {
        BinaryFinder {
            search,
            binaries: RefCell::default(),
            symbols: RefCell::default(),
            in_folders: OnceCell::new(),
        }
    }

    /// The binary itself, with its code. `build` is empty if it is not known.
    pub(crate) fn binary(&self, path: &str, build: &str) -> Found {
        let mut known = self.binaries.borrow_mut();
        let search = || {
            let mut found = self.find(path, build);
            if found.is_err() && self.download("executable", build, path) {
                found = self.find(path, build);
            }
            // Its debug file is looked for when that is first needed.
            if found.as_ref().is_ok_and(|it| self.search.download.is_some() && !it.duplicate().has_lines()) {
                self.download("debuginfo", build, path);
            }
            Rc::new(found)
        };
        Rc::clone(known.entry((path.to_owned(), build.to_owned())).or_insert_with(search))
    }

    /// The file that tells the most of a build's names, which may be a debug file without code.
    pub(crate) fn symbols(&self, path: &str, build: &str) -> Found {
        let best = || {
            let files = debug_files_by_build_id(build, &self.search.debug_folders)
                .into_iter()
                .chain(self.in_folders(build));
            let all = self
                .find(path, build)
                .into_iter()
                .chain(files.filter_map(|file| self.open(&file, build).ok()));
            all.min_by_key(|binary| (!binary.has_lines(), binary.is_stripped()))
        };
        let search = || {
            let found = best();
            let is_downloaded =
                !found.as_ref().is_some_and(Binary::has_lines) && self.download("debuginfo", build, path);
            Rc::new(if is_downloaded { best() } else { found }.ok_or("cannot be read"))
        };
        Rc::clone(self.symbols.borrow_mut().entry((path.to_owned(), build.to_owned())).or_insert_with(search))
    }

    fn download(&self, kind: &str, build: &str, path: &str) -> bool {
        self.search
            .download
            .filter(|_| is_build_id(build) && path.starts_with('/'))
            .map(|download| download(kind, build, path))
            .is_some()
    }

    fn find(&self, path: &str, build: &str) -> Result<Binary, &'static str> {
        let exe = self
            .search
            .exe
            .iter()
            .filter(|exe| !build.is_empty() || exe.file_name() == Path::new(path).file_name());
        let own = Some(PathBuf::from(path)).filter(|path| path.is_absolute());
        let in_folders = std::iter::once_with(|| self.in_folders(build)).flatten();
        let mut cause = "cannot be read";
        for candidate in exe.cloned().chain(own.clone()).chain(in_folders).chain(copies(build)) {
            match self.open(&candidate, build) {
                Ok(binary) if binary.has_code() => return Ok(binary),
                Err(problem) if Some(candidate) == own => cause = problem,
                _ => {}
            }
        }
        Err(cause)
    }

    fn open(&self, path: &Path, build: &str) -> Result<Binary, &'static str> {
        let binary = path.is_file().then(|| Binary::open(path).ok()).flatten().ok_or("cannot be read")?;
        // Old files pad a short ID with zeros.
        let padding = build.strip_prefix(&binary.identity());
        let is_it = build.is_empty() || padding.is_some_and(|rest| rest.bytes().all(|digit| digit == b'0'));
        is_it
            .then(|| binary.with_debug_folders(self.search.debug_folders.clone()))
            .ok_or("is another build now")
    }

    fn in_folders(&self, build: &str) -> Vec<PathBuf> {
        let index = self.in_folders.get_or_init(|| {
            let mut index = FxHashMap::<String, Vec<PathBuf>>::default();
            let all = self
                .search
                .debug_folders
                .iter()
                .flat_map(|folder| walkdir::WalkDir::new(folder).max_depth(3).sort_by_file_name());
            let files = all
                .flatten()
                .map(walkdir::DirEntry::into_path)
                .filter(|path| path.is_file() && path.extension().is_none_or(|it| it != "o"));
            for path in files.take(MOST_FILES) {
                Binary::open(&path)
                    .into_iter()
                    .for_each(|binary| index.entry(binary.identity()).or_default().push(path.clone()));
            }
            index
        });
        index.get(build).cloned().unwrap_or_default()
    }
}

fn is_build_id(build: &str) -> bool {
    build.len() > 2 && build.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// Where `perf record` keeps what it has sampled.
pub(crate) fn perfs_folder(build_id: &str) -> Option<PathBuf> {
    let home = std::env::home_dir().filter(|_| is_build_id(build_id))?;
    Some(home.join(".debug/.build-id").join(&build_id[..2]).join(&build_id[2..]))
}

fn copies(build_id: &str) -> impl Iterator<Item = PathBuf> {
    let perfs =
        perfs_folder(build_id).into_iter().flat_map(|folder| [folder.join("elf"), folder.join("vdso")]);
    perfs.chain(
        debuginfod_caches()
            .filter(|_| is_build_id(build_id))
            .map(move |cache| cache.join(build_id).join("executable")),
    )
}
