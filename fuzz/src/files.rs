//! Paths for the code that reads files.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::sys::memfd::{MFdFlags, memfd_create};

/// A crash leaves nothing of it behind.
pub struct MemoryFile(File);

impl MemoryFile {
    pub fn new(contents: &[u8]) -> MemoryFile {
        let mut file = File::from(memfd_create("input", MFdFlags::empty()).unwrap());
        file.write_all(contents).unwrap();
        MemoryFile(file)
    }

    pub fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

pub fn test_file(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/tallyprof/tests").join(path);
    // Without its program, a reader would refuse every input and find nothing.
    assert!(path.exists(), "{} is gone", path.display());
    path
}
