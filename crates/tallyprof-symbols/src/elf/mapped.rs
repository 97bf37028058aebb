//! Holds on to a file by a mapping, where descriptors are getting scarce.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock};

use memmap2::{MmapOptions, MmapRaw};
use nix::sys::resource::{Resource, getrlimit, rlim_t};

/// Left to the rest of the process, as well as half of all.
const SPARE_DESCRIPTORS: rlim_t = 32;
/// Half of the usual `vm.max_map_count`.
const MOST_MAPPINGS: usize = 32 << 10;

/// Reading through this fails where the file has been cut short, and touching the mapping would be SIGBUS.
static OWN_MEMORY: LazyLock<Option<Arc<File>>> =
    LazyLock::new(|| File::open("/proc/self/mem").ok().map(Arc::new));

pub(super) struct Mapped {
    mapping: MmapRaw,
    memory: Arc<File>,
}

impl Mapped {
    /// `None` if the file had better stay open.
    pub fn instead_of(file: &File, size: u64) -> Option<Mapped> {
        // The kernel gives out the lowest number that is free, so all below this one are taken.
        let (taken, (limit, _)) = (file.as_raw_fd() as rlim_t, getrlimit(Resource::RLIMIT_NOFILE).ok()?);
        if taken + SPARE_DESCRIPTORS < limit / 2 {
            return None;
        }
        Mapped::new(file, size)
    }

    fn new(file: &File, size: u64) -> Option<Mapped> {
        let memory = OWN_MEMORY.clone().filter(|shared| Arc::strong_count(shared) < MOST_MAPPINGS)?;
        Some(Mapped {
            mapping: MmapOptions::new().len(size.try_into().ok()?).map_raw_read_only(file).ok()?,
            memory,
        })
    }

    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.mapping.len() as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.memory.read_exact_at(buffer, self.mapping.as_ptr().addr() as u64 + offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_when_it_is_closed_and_gone_and_fails_when_it_is_cut_short() {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(b"end", 200_000).unwrap();
        let [whole, cut] = [(); 2].map(|()| Mapped::new(&file, 200_003).unwrap());
        let mut bytes = [0; 3];
        whole.read_exact_at(&mut bytes, 200_000).unwrap();
        assert_eq!(&bytes, b"end");
        assert!(whole.read_exact_at(&mut bytes, 200_001).is_err());
        file.set_len(10).unwrap();
        drop(file);
        assert!(cut.read_exact_at(&mut bytes, 200_000).is_err());
        cut.read_exact_at(&mut bytes, 0).unwrap();
        assert_eq!(bytes, [0; 3]);
    }
}
