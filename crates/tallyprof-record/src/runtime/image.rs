//! Hands the runtime and its shared memory to the program.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit};
use tallyprof_launch::files::{FEWEST_SHARED_BYTES, SharedFile, memory_file};
use tallyprof_runtime::PRELOAD_IMAGE;

use crate::layout::{self, IMAGE_NAME, PATH_BYTES, PATHS_MARKER};
use crate::sys::shared::SharedMemory;

const _: () = assert!(layout::FIRST_VIEW_BYTES <= FEWEST_SHARED_BYTES);

pub struct Runtime {
    pub image: File,
    pub path: PathBuf,
    /// Its path is written in the image.
    shared: SharedFile,
}

/// Whether a path that the kernel gives for a mapping or descriptor is that of a runtime.
pub fn is_image(path: &Path) -> bool {
    path.to_string_lossy().strip_prefix("/memfd:").is_some_and(|name| name.starts_with(IMAGE_NAME))
}

impl Runtime {
    pub fn new() -> io::Result<Runtime> {
        let shared = SharedFile::new("tallyprof-shared")?;
        let (image, path) = memory_file(IMAGE_NAME)?;
        let mut runtime = Runtime { image, path, shared };
        let mut paths = [[0; PATH_BYTES]; 2];
        for (slot, path) in paths.iter_mut().zip([&runtime.path, &runtime.shared.path]) {
            slot.as_mut_slice().write_all(path.as_os_str().as_bytes())?;
        }
        let mut image = PRELOAD_IMAGE.to_vec();
        let marker =
            memchr::memmem::find(PRELOAD_IMAGE, &PATHS_MARKER).expect("the runtime has room for its paths");
        image[marker..][..2 * PATH_BYTES].copy_from_slice(paths.as_flattened());
        runtime.image.write_all(&image)?;
        let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_WRITE;
        fcntl(&runtime.image, FcntlArg::F_ADD_SEALS(seals))?;
        Ok(runtime)
    }

    /// The program's `LD_PRELOAD`: this runtime, then the user's libraries, but no other runtime.
    pub fn preload_list(&self) -> OsString {
        let inherited = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        let is_runtime = |entry: &[u8]| fs::read_link(OsStr::from_bytes(entry)).is_ok_and(|to| is_image(&to));
        let inherited = inherited.as_bytes().split(|byte| b": ".contains(byte));
        let others = inherited.filter(|entry| !entry.is_empty() && !is_runtime(entry));
        let entries: Vec<_> = [self.path.as_os_str().as_bytes()].into_iter().chain(others).collect();
        OsString::from_vec(entries.join(&b':'))
    }

    /// For one run.
    pub fn new_shared_memory(&mut self) -> io::Result<SharedMemory> {
        let (file, bytes) = self.shared.renew()?;
        let memory = SharedMemory::new(file)?;
        let header = memory.header();
        header.file_bytes.store(bytes, Relaxed);
        header.top.store(layout::HEADER_BYTES, Relaxed);
        header.pid_namespace.store(fs::metadata("/proc/self/ns/pid").map_or(0, |it| it.ino()), Relaxed);
        header.address_space_bytes.store(getrlimit(Resource::RLIMIT_AS)?.0, Relaxed);
        header.recorder_filters.store(layout::seccomp_filters(&fs::read("/proc/self/status")?), Relaxed);
        Ok(memory)
    }
}
