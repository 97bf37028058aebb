//! Hands the runtime and its shared memory to the program.
//!
//! Both are files in memory, named by their paths under `/proc/PID/fd` of the recorder. So nothing
//! is written to a disk, no other user can swap them, and the program inherits no descriptor.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use nix::fcntl::{FcntlArg, OFlag, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use tallyprof_runtime::PRELOAD_IMAGE;

use crate::layout::{self, IMAGE_NAME, PATH_BYTES, PATHS_MARKER};
use crate::sys::shared::SharedMemory;

/// The file is sparse: only what is used takes memory.
const SHARED_BYTES: u64 = 256 << 30;

pub struct Runtime {
    image: File,
    /// Each run's shared memory takes this descriptor's number, which is written in the image.
    shared_slot: OwnedFd,
    folder: PathBuf,
}

pub fn memory_file(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?.into())
}

fn descriptor_folder() -> io::Result<PathBuf> {
    // Not `getpid`, which differs if /proc belongs to an outer namespace.
    let own_pid = fs::read_link("/proc/self").map_err(|_| io::Error::other("/proc is not mounted"))?;
    Ok(Path::new("/proc").join(own_pid).join("fd"))
}

/// The path by which other processes can open one of this one's files.
pub fn path_of_descriptor(descriptor: &impl AsRawFd) -> io::Result<PathBuf> {
    Ok(descriptor_folder()?.join(descriptor.as_raw_fd().to_string()))
}

/// Whether a path that the kernel gives for a mapping or descriptor is that of a runtime.
pub fn is_image(path: &Path) -> bool {
    path.to_string_lossy().strip_prefix("/memfd:").is_some_and(|name| name.starts_with(IMAGE_NAME))
}

/// Checked first, since writing past the limit would kill the recorder.
pub fn shared_bytes() -> io::Result<u64> {
    match getrlimit(Resource::RLIMIT_FSIZE)?.0 {
        ..layout::FIRST_VIEW_BYTES => {
            Err(io::Error::other("files are limited to less than 1 MiB; raise ulimit -f"))
        }
        limit => Ok(limit.min(SHARED_BYTES)),
    }
}

impl Runtime {
    pub fn new() -> io::Result<Runtime> {
        shared_bytes()?;
        let mut runtime = Runtime {
            image: memory_file(IMAGE_NAME)?,
            shared_slot: memory_file("tallyprof-shared")?.into(),
            folder: descriptor_folder()?,
        };
        let mut paths = [[0; PATH_BYTES]; 2];
        for (slot, path) in paths.iter_mut().zip([runtime.path(), runtime.path_of(&runtime.shared_slot)]) {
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

    fn path_of(&self, descriptor: &impl AsRawFd) -> PathBuf {
        self.folder.join(descriptor.as_raw_fd().to_string())
    }

    pub fn image(&self) -> io::Result<File> {
        self.image.try_clone()
    }

    pub fn path(&self) -> PathBuf {
        self.path_of(&self.image)
    }

    /// The program's `LD_PRELOAD`: this runtime, then the user's libraries, but no other runtime.
    pub fn preload_list(&self, inherited: &OsStr) -> OsString {
        let path = self.path();
        let is_runtime = |entry: &[u8]| fs::read_link(OsStr::from_bytes(entry)).is_ok_and(|to| is_image(&to));
        let inherited = inherited.as_bytes().split(|byte| b": ".contains(byte));
        let others = inherited.filter(|entry| !entry.is_empty() && !is_runtime(entry));
        let entries: Vec<_> = [path.as_os_str().as_bytes()].into_iter().chain(others).collect();
        OsString::from_vec(entries.join(&b':'))
    }

    /// Fresh memory for one run, so that a process left over from an earlier run cannot add to it.
    pub fn new_shared_memory(&mut self) -> io::Result<SharedMemory> {
        let (file, bytes) = (memory_file("tallyprof-shared")?, shared_bytes()?);
        file.set_len(bytes)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        nix::unistd::dup3(&file, &mut self.shared_slot, OFlag::O_CLOEXEC)?;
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
