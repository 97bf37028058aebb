//! Files that this process and the program both know.
//!
//! What is handed to the program is in memory, and named by its path under `/proc/PID/fd` of this process.
//! So nothing is written to a disk, no other user can swap it, and the program inherits no descriptor.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, OFlag, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};

/// The least size of a [`SharedFile`].
pub const FEWEST_SHARED_BYTES: u64 = 1 << 20;
/// The file is sparse: only what is used takes memory.
const MOST_SHARED_BYTES: u64 = 16 << 40;

/// Where other processes find this one's descriptors.
pub fn descriptor_folder() -> io::Result<PathBuf> {
    // Not `getpid`, which differs if /proc belongs to an outer namespace.
    let own_pid = fs::read_link("/proc/self").map_err(|_| io::Error::other("/proc is not mounted"))?;
    Ok(Path::new("/proc").join(own_pid).join("fd"))
}

/// An empty file in memory, and the path by which other processes can open it while this one has it open.
pub fn memory_file(name: &str) -> io::Result<(File, PathBuf)> {
    let file = memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?;
    let path = descriptor_folder()?.join(file.as_raw_fd().to_string());
    Ok((file.into(), path))
}

/// The memory that a program counts in. It is new for each run, so that a process left over from an
/// earlier one cannot add to it.
pub struct SharedFile {
    /// The same for all runs.
    pub path: PathBuf,
    name: &'static str,
    descriptor: OwnedFd,
    bytes: u64,
}

impl SharedFile {
    /// Make it before writing to any file in memory: it checks `ulimit -f`, and a write past that would be fatal.
    pub fn new(name: &'static str) -> io::Result<SharedFile> {
        let bytes = getrlimit(Resource::RLIMIT_FSIZE)?.0.min(MOST_SHARED_BYTES);
        if bytes < FEWEST_SHARED_BYTES {
            return Err(io::Error::other("files are limited to less than 1 MiB; raise ulimit -f"));
        }
        let (file, path) = memory_file(name)?;
        Ok(SharedFile { path, name, descriptor: file.into(), bytes })
    }

    /// Puts a file of zeros at the path, whose size nobody can change. Returns it, and that size.
    pub fn renew(&mut self) -> io::Result<(File, u64)> {
        let (file, _) = memory_file(self.name)?;
        file.set_len(self.bytes)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW))?;
        nix::unistd::dup3(&file, &mut self.descriptor, OFlag::O_CLOEXEC)?;
        Ok((file, self.bytes))
    }
}

/// What the program saw of a file when it loaded it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileIdentity {
    /// 0 if it is not known.
    pub inode: u64,
    /// Perf does not give it.
    pub modified_ns: Option<u64>,
}

impl FileIdentity {
    /// As the file is now.
    pub fn of(file: &Metadata) -> FileIdentity {
        let modified_ns =
            (file.mtime() as u64).wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec() as u64);
        FileIdentity { inode: file.ino(), modified_ns: Some(modified_ns) }
    }

    /// Whether `found` is that file, as far as is known.
    pub fn matches(self, found: FileIdentity) -> bool {
        match self.modified_ns {
            Some(_) => self == found,
            // An overlay file system changes the upper bits.
            None => self.inode as u32 == found.inode as u32,
        }
    }
}
