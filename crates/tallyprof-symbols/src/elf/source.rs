//! The bytes of a file, read by position and only while the file is what it was when opened.

use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use memmap2::{MmapOptions, MmapRaw};
use nix::sys::resource::{Resource, getrlimit, rlim_t};

use crate::error::{Error, Problems};

pub(crate) struct FileBytes {
    pub path: PathBuf,
    pub size: u64,
    pub problems: Problems,
    content: Content,
    unreadable: AtomicBool,
}

enum Content {
    File(File, Metadata),
    Mapped(Mapped, Metadata),
    Memory(Vec<u8>),
}

impl FileBytes {
    pub fn open(path: &Path, problems: Problems) -> Result<FileBytes, Error> {
        let failed = |cause| Error::Io(path.into(), cause);
        // Opening a FIFO would wait for ever.
        if !path.metadata().map_err(failed)?.is_file() {
            return Err(Error::NotElf(path.into()));
        }
        FileBytes::from_file(File::open(path).map_err(failed)?, path, problems)
    }

    pub fn from_file(file: File, path: &Path, problems: Problems) -> Result<FileBytes, Error> {
        let metadata = file.metadata().map_err(|cause| Error::Io(path.into(), cause))?;
        let size = metadata.len();
        let content = match Mapped::instead_of(&file, size) {
            Some(mapped) => Content::Mapped(mapped, metadata),
            None => Content::File(file, metadata),
        };
        Ok(FileBytes { path: path.into(), size, problems, content, unreadable: false.into() })
    }

    pub fn from_bytes(bytes: Vec<u8>, path: &Path, problems: Problems) -> FileBytes {
        let (size, content) = (bytes.len() as u64, Content::Memory(bytes));
        FileBytes { path: path.into(), size, problems, content, unreadable: false.into() }
    }

    pub fn holds(&self, offset: u64, size: u64) -> bool {
        offset.checked_add(size).is_some_and(|end| end <= self.size)
    }

    /// A failure has been reported as a problem.
    pub fn read(&self, offset: u64, size: u64) -> Option<Vec<u8>> {
        if !self.holds(offset, size) {
            self.report_damage("layout");
            return None;
        }
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        self.fill(offset, &mut bytes).map_err(|cause| self.report_unreadable(cause)).ok()?;
        Some(bytes)
    }

    /// The bytes in pieces of a modest size, each with its distance from `offset`. Every piece
    /// also holds the first `overlap` bytes of the next.
    pub fn chunks(&self, offset: u64, size: u64, overlap: u64) -> impl Iterator<Item = (u64, Vec<u8>)> {
        const CHUNK: u64 = 1 << 18;
        (0..size).step_by(CHUNK as usize).map_while(move |done| {
            Some((done, self.read(offset.checked_add(done)?, (size - done).min(CHUNK + overlap))?))
        })
    }

    pub fn report_damage(&self, part: &str) {
        // A failed read looks like damage to whoever asked for it, and has its own sentence.
        if !self.unreadable.load(Ordering::Relaxed) {
            self.problems.report(format!(
                "{} has damage in its {part}, so some names, lines or callers are missing. \
                 Rebuild or reinstall it.",
                self.path.display()
            ));
        }
    }

    fn report_unreadable(&self, cause: impl Display) {
        self.unreadable.store(true, Ordering::Relaxed);
        self.problems.report(format!(
            "{} could not be read ({cause}), so some names, lines or callers are missing. \
             Record again, and leave the file as it is until the recording ends.",
            self.path.display()
        ));
    }

    fn fill(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        // Checked afterwards, so that a write during the read is noticed too.
        let (outcome, at_first, now) = match &self.content {
            Content::Memory(bytes) => {
                return io::Read::read_exact(&mut &bytes[offset.min(self.size) as usize..], buffer);
            }
            Content::File(file, at_first) => {
                (file.read_exact_at(buffer, offset), at_first, Some(file.metadata()?))
            }
            Content::Mapped(mapped, at_first) => {
                let is_same_file =
                    |now: &Metadata| (now.dev(), now.ino()) == (at_first.dev(), at_first.ino());
                let outcome = mapped.read_exact_at(buffer, offset);
                (outcome, at_first, self.path.metadata().ok().filter(is_same_file))
            }
        };
        if now.is_some_and(|now| now.len() != self.size || now.modified().ok() != at_first.modified().ok()) {
            return Err(io::Error::other("it changed while in use"));
        }
        outcome
    }
}

/// Lets `object` read the headers.
pub(super) struct HeaderReader<'a> {
    pub source: &'a FileBytes,
    pub position: u64,
}

impl object::ReadCacheOps for HeaderReader<'_> {
    fn len(&mut self) -> Result<u64, ()> {
        Ok(self.source.size)
    }

    fn seek(&mut self, position: u64) -> Result<u64, ()> {
        self.position = position;
        Ok(position)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ()> {
        let count = self.source.size.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        self.read_exact(&mut buffer[..count]).map(|()| count)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ()> {
        self.source.fill(self.position, buffer).map_err(drop)?;
        self.position += buffer.len() as u64;
        Ok(())
    }
}

/// Left to the rest of the process, as well as half of all.
const SPARE_DESCRIPTORS: rlim_t = 32;
/// Half of the usual `vm.max_map_count`.
const MOST_MAPPINGS: usize = 32 << 10;

/// Reading through this fails where the file has been cut short, and touching the mapping would be SIGBUS.
static OWN_MEMORY: LazyLock<Option<Arc<File>>> =
    LazyLock::new(|| File::open("/proc/self/mem").ok().map(Arc::new));

/// Holds on to a file by a mapping, where descriptors are getting scarce.
struct Mapped {
    mapping: MmapRaw,
    memory: Arc<File>,
}

impl Mapped {
    /// `None` if the file had better stay open.
    fn instead_of(file: &File, size: u64) -> Option<Mapped> {
        // The kernel gives out the lowest number that is free, so all below this one are taken.
        let (taken, (limit, _)) = (file.as_raw_fd() as rlim_t, getrlimit(Resource::RLIMIT_NOFILE).ok()?);
        if taken + SPARE_DESCRIPTORS < limit / 2 {
            return None;
        }
        Mapped::new(file, size)
    }

    fn new(file: &File, size: u64) -> Option<Mapped> {
        let memory = OWN_MEMORY.clone().filter(|shared| Arc::strong_count(shared) < MOST_MAPPINGS)?;
        let mapping = MmapOptions::new().len(size.try_into().ok()?).map_raw_read_only(file).ok()?;
        Some(Mapped { mapping, memory })
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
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
