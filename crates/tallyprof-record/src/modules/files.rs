//! Opens each file that the program runs code from, at once, since it may soon be deleted or replaced.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustc_hash::FxHashMap;
use tallyprof_launch::files::FileIdentity;
use tallyprof_launch::procfs;
use tallyprof_profile::own_code::is_in_system_folder;
use tallyprof_rewrite::Plan;
use tallyprof_symbolize::{MapsEntry, module_name};
use tallyprof_symbols::Binary;

use crate::ids::Pid;
use crate::runtime::image;

const VDSO: &str = "[vdso]";
const SPARE_DESCRIPTORS: usize = 8;

pub struct ModuleFile {
    /// Unique among one recorder's files, and small.
    pub index: usize,
    pub path: PathBuf,
    pub is_runtime: bool,
    pub is_command: bool,
    /// Made when a process first asks for it.
    pub plan: OnceLock<Plan>,
    binary: Result<Mutex<Binary>, String>,
    unwinding: Option<Mutex<Binary>>,
}

impl ModuleFile {
    pub fn name(&self) -> String {
        module_name(&self.path)
    }

    pub fn is_the_systems(&self) -> bool {
        is_in_system_folder(&self.path.to_string_lossy())
    }

    pub fn is_c_library(&self) -> bool {
        ["libc.", "libc-", "libpthread", "ld-musl"].iter().any(|it| self.name().starts_with(it))
    }

    pub fn is_vdso(&self) -> bool {
        self.path == Path::new(VDSO)
    }

    /// The contents again, for a program that waits: the analyser may keep the others for long.
    pub fn unwinding(&self) -> Option<MutexGuard<'_, Binary>> {
        Some(self.unwinding.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The contents, or why they cannot be read.
    pub fn binary(&self) -> Result<MutexGuard<'_, Binary>, &str> {
        let binary = self.binary.as_ref().map_err(String::as_str)?;
        Ok(binary.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

#[derive(Default)]
pub struct ModuleFiles {
    runtime_path: PathBuf,
    command: Option<(u64, FileIdentity)>,
    debug_folders: Vec<PathBuf>,
    /// By device and identity, so that every path to a file leads to the same entry.
    opened: FxHashMap<(u64, FileIdentity), Arc<ModuleFile>>,
    asked: FxHashMap<(PathBuf, FileIdentity), Arc<ModuleFile>>,
    /// By real path and inode, for when perf tells of a file that has been deleted since the runtime did.
    latest: FxHashMap<(PathBuf, u32), Arc<ModuleFile>>,
    vdso: Option<Arc<ModuleFile>>,
    count: usize,
}

impl ModuleFiles {
    pub fn new(runtime_path: &Path, command: &Path, debug_folders: Vec<PathBuf>) -> ModuleFiles {
        let command = fs::metadata(command).ok().map(|file| (file.dev(), FileIdentity::of(&file)));
        ModuleFiles { runtime_path: runtime_path.into(), command, debug_folders, ..ModuleFiles::default() }
    }

    /// `None` for memory that no file is behind.
    pub fn open(&mut self, pid: Pid, path: &Path, identity: FileIdentity) -> Option<Arc<ModuleFile>> {
        if identity.inode == 0 && (path == VDSO || path.ends_with("linux-vdso.so.1")) {
            return Some(self.vdso());
        }
        if identity.inode == 0 && identity.modified_ns.is_none() {
            return None;
        }
        // A seccomp filter has kept the runtime from looking at the file.
        if identity.inode == 0
            && let Some(file) = self.candidates(pid, path).iter().take(2).find_map(|it| self.open_present(it))
        {
            return Some(file);
        }
        let question = (path.to_owned(), identity);
        // Without the time, the file may have been rewritten in place since it was last asked for.
        if let Some(known) = self.asked.get(&question).filter(|_| identity.modified_ns.is_some()) {
            return Some(Arc::clone(known));
        }
        let found =
            self.candidates(pid, path).into_iter().find_map(|path| self.open_if_same(&path, identity));
        let latest = || self.latest.get(&(path.to_owned(), identity.inode as u32)).cloned();
        let found = found.or_else(|| identity.modified_ns.is_none().then(latest)?);
        let file = found.or_else(|| self.asked.get(&question).cloned()).unwrap_or_else(|| {
            let cause =
                File::open(path).map_or_else(|error| error.to_string(), |_| "it was replaced".to_owned());
            self.add(path.to_owned(), false, Err(cause))
        });
        self.asked.insert(question, Arc::clone(&file));
        Some(file)
    }

    /// The file of a running process's code, even if an upgrade has since replaced it.
    pub fn open_mapped(&mut self, pid: Pid, region: &MapsEntry) -> Option<Arc<ModuleFile>> {
        let identity = FileIdentity { inode: region.inode, modified_ns: None };
        // Only root can follow this link.
        let link = procfs::folder(pid).join(format!("map_files/{:x}-{:x}", region.start, region.end));
        self.open_if_same(&link, identity).or_else(|| self.open(pid, &region.path, identity))
    }

    /// The file that is at `path` now.
    pub fn open_present(&mut self, path: &Path) -> Option<Arc<ModuleFile>> {
        self.open_if_same(path, FileIdentity::of(&fs::metadata(path).ok()?))
    }

    fn candidates(&self, pid: Pid, path: &Path) -> Vec<PathBuf> {
        let process = procfs::folder(pid);
        if image::is_image(path) {
            return vec![self.runtime_path.clone()];
        }
        if let Ok(own) = path.strip_prefix("/proc/self") {
            return vec![process.join(own)];
        }
        if path.as_os_str().as_encoded_bytes().starts_with(b"/memfd:") {
            let descriptors =
                fs::read_dir(process.join("fd")).into_iter().flatten().flatten().map(|it| it.path());
            let is_it =
                |link: &PathBuf| fs::read_link(link).is_ok_and(|it| module_name(&it) == module_name(path));
            return descriptors.filter(is_it).chain([process.join("exe")]).collect();
        }
        let in_its_root = process.join("root").join(path.strip_prefix("/").unwrap_or(path));
        vec![path.to_owned(), in_its_root, process.join("exe")]
    }

    fn open_if_same(&mut self, path: &Path, wanted: FileIdentity) -> Option<Arc<ModuleFile>> {
        let key_of = |found: Metadata| {
            let identity = FileIdentity::of(&found);
            (found.is_file() && wanted.matches(identity)).then(|| (found.dev(), identity))
        };
        if let Some(known) = self.opened.get(&key_of(fs::metadata(path).ok()?)?) {
            return Some(Arc::clone(known));
        }
        // The path may name something else by now, even a pipe.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        let key = key_of(file.metadata().ok()?)?;
        let real_path =
            fs::canonicalize(path).or_else(|_| fs::read_link(path)).unwrap_or_else(|_| path.to_owned());
        let binary = Binary::from_file(file, &real_path).map_err(|error| error.to_string());
        let module = self.add(real_path, self.command == Some(key), binary);
        self.latest.insert((module.path.clone(), key.1.inode as u32), Arc::clone(&module));
        self.opened.insert(key, Arc::clone(&module));
        Some(module)
    }

    fn vdso(&mut self) -> Arc<ModuleFile> {
        let known = self.vdso.take().unwrap_or_else(|| {
            let bytes = own_vdso().map_err(|error| error.to_string());
            let parse = |bytes| Binary::from_bytes(bytes, Path::new(VDSO)).map_err(|error| error.to_string());
            self.add(VDSO.into(), false, bytes.and_then(parse))
        });
        Arc::clone(self.vdso.insert(known))
    }

    fn add(&mut self, path: PathBuf, is_command: bool, binary: Result<Binary, String>) -> Arc<ModuleFile> {
        let binary = binary.map(|binary| binary.with_debug_folders(self.debug_folders.clone()));
        let (unwinding, binary) =
            (binary.as_ref().ok().map(|it| Mutex::new(it.duplicate())), binary.map(Mutex::new));
        let (index, is_runtime) = (self.count, image::is_image(&path));
        self.count += 1;
        Arc::new(ModuleFile { index, path, is_runtime, is_command, plan: OnceLock::new(), binary, unwinding })
    }
}

/// Fails unless there are descriptors to spare for what is opened while the program runs.
pub fn check_spare_descriptors() -> io::Result<()> {
    let spares = (0..SPARE_DESCRIPTORS).map(|_| io::stderr().as_fd().try_clone_to_owned());
    spares.collect::<io::Result<Vec<_>>>().map(drop)
}

/// Modules stay open while descriptors are plenty, and perf takes some too.
pub fn raise_descriptor_limit() {
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
}

/// The kernel gives every 64-bit process the same.
fn own_vdso() -> io::Result<Vec<u8>> {
    let code = MapsEntry::code_in(Path::new("/proc/self"))?;
    let MapsEntry { start, end, .. } =
        code.into_iter().find(|it| it.path == Path::new(VDSO)).ok_or(io::ErrorKind::NotFound)?;
    let mut bytes = vec![0; (end - start) as usize];
    File::open("/proc/self/mem")?.read_exact_at(&mut bytes, start)?;
    Ok(bytes)
}
