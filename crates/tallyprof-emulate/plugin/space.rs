//! What the program has mapped, so that an address that is used again goes to its new owner.

use std::collections::BTreeMap;
use std::fs;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::layout::{kind, owner};
use crate::shared;

static VERSION: AtomicU64 = AtomicU64::new(0);

/// Changes whenever an address may have changed its owner. Its low half is always 0.
#[inline(always)]
pub fn version() -> u64 {
    VERSION.load(Relaxed)
}

/// Addresses with one owner.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    pub owner: u64,
    /// The address of offset 0.
    pub origin: u64,
}

impl Span {
    pub fn holds(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// Through the program's own descriptor: closing another would release its locks on the file.
fn is_elf(descriptor: i32) -> bool {
    // SAFETY: the program has just mapped this descriptor, and it is not closed here.
    let file = ManuallyDrop::new(unsafe { fs::File::from_raw_fd(descriptor) });
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == *b"\x7fELF"
}

/// Device, inode, modification time, and whether it is mapped as a module.
type FileKey = (u64, u64, u64, bool);

pub struct Space {
    /// By start.
    spans: BTreeMap<u64, Span>,
    owners: BTreeMap<FileKey, u64>,
    files: BTreeMap<u64, FileKey>,
}

impl Space {
    pub const fn new() -> Space {
        Space { spans: BTreeMap::new(), owners: BTreeMap::new(), files: BTreeMap::new() }
    }

    /// The mapping around `address`, or the gap between two.
    pub fn span(&self, address: u64) -> Span {
        let before = self.spans.range(..=address).next_back().map(|(_, span)| *span);
        before.filter(|span| span.holds(address)).unwrap_or_else(|| Span {
            start: before.map_or(0, |span| span.end),
            end: self.spans.range(address..).next().map_or(u64::MAX, |(&start, _)| start),
            owner: owner::NONE,
            origin: 0,
        })
    }

    pub fn remove(&mut self, start: u64, end: u64) {
        let overlaps =
            self.spans.range(..end).rev().map(|(_, span)| *span).take_while(|span| span.end > start);
        for span in overlaps.collect::<Vec<_>>() {
            self.spans.remove(&span.start);
            let rests = [Span { end: start, ..span }, Span { start: end, ..span }];
            self.spans
                .extend(rests.into_iter().filter(|rest| rest.start < rest.end).map(|it| (it.start, it)));
        }
        VERSION.fetch_add(1 << 32, Relaxed);
    }

    pub fn insert(&mut self, span: Span) {
        self.remove(span.start, span.end);
        self.spans.insert(span.start, span);
    }

    /// The mapping that all of these addresses lie in, with its file.
    fn around(&self, start: u64, end: u64) -> Option<(Span, Option<FileKey>)> {
        let span = Some(self.span(start)).filter(|span| span.owner != owner::NONE && end <= span.end)?;
        Some((span, self.files.get(&span.owner).copied()))
    }

    pub fn map_anonymous(&mut self, start: u64, end: u64, is_stack: bool) {
        match self.around(start, end) {
            _ if is_stack => self.insert(Span { start, end, owner: owner::THREAD_STACK, origin: end }),
            // A module's zeroed data, or a part of a reservation.
            Some((_, None | Some((.., true)))) => {}
            _ => self.insert(Span { start, end, owner: owner::ANONYMOUS, origin: start }),
        }
    }

    /// A loader maps a module's whole extent from the file, and then each segment into that.
    pub fn map_file(&mut self, start: u64, end: u64, descriptor: i32, offset: u64, is_code: bool) {
        let link = format!("/proc/self/fd/{descriptor}");
        let Some((found, path)) = fs::metadata(&link).ok().zip(fs::read_link(&link).ok()) else {
            return self.map_anonymous(start, end, false);
        };
        let modified_ns = found.mtime().wrapping_mul(1_000_000_000).wrapping_add(found.mtime_nsec()) as u64;
        let (device, inode) = (found.dev(), found.ino());
        let extent = self
            .around(start, end)
            .filter(|(_, file)| file.is_some_and(|it| (it.0, it.1) == (device, inode)));
        let is_module = (is_code || extent.is_some()) && found.is_file() && is_elf(descriptor);
        let owner = self.owner((device, inode, modified_ns, is_module), path.as_os_str().as_bytes());
        match extent.filter(|_| is_module) {
            Some((extent, _)) => self.insert(Span { owner, ..extent }),
            None => self.insert(Span { start, end, owner, origin: start.wrapping_sub(offset) }),
        }
    }

    fn owner(&mut self, key: FileKey, path: &[u8]) -> u64 {
        let (_, inode, modified_ns, is_module) = key;
        *self.owners.entry(key).or_insert_with(|| {
            let record = shared::append_with_text(kind::FILE, &[is_module.into(), inode, modified_ns], path);
            self.files.extend(record.map(|owner| (owner, key)));
            record.unwrap_or(owner::ANONYMOUS)
        })
    }
}
