//! The plugin's side of the shared file. No descriptor stays open, since the program would see it.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crate::layout::{HEADER_WORDS, KIND_BITS, RECORD_ALIGNMENT_WORDS, setting, state};

const FIRST_VIEW: usize = 17;
const READ_AND_WRITE: c_int = 3;
const MAP_SHARED: c_int = 1;
const MAY_MOVE: c_int = 1;

unsafe extern "C" {
    fn mmap(at: usize, bytes: usize, access: c_int, flags: c_int, file: c_int, offset: i64)
    -> *mut AtomicU64;
    fn mremap(old: *mut AtomicU64, old_bytes: usize, bytes: usize, flags: c_int, ...) -> *mut AtomicU64;
}

/// View `n` maps the first 2^`n` words. None is ever unmapped, so counters never move.
static VIEWS: [AtomicPtr<AtomicU64>; 64] = [const { AtomicPtr::new(null_mut()) }; 64];

fn keep_view(bits: usize, view: *mut AtomicU64) -> Option<*mut AtomicU64> {
    (view.addr() != usize::MAX).then_some(view).inspect(|&view| VIEWS[bits].store(view, Release))
}

pub fn open(path: &str) -> Option<()> {
    let file = File::options().read(true).write(true).open(path).ok()?;
    // SAFETY: a new mapping, wherever there is room.
    let view = unsafe { mmap(0, 8 << FIRST_VIEW, READ_AND_WRITE, MAP_SHARED, file.as_raw_fd(), 0) };
    keep_view(FIRST_VIEW, view).map(drop)
}

fn words(start: usize, count: usize) -> Option<&'static [AtomicU64]> {
    let bits = FIRST_VIEW.max((start + count).next_power_of_two().ilog2() as usize);
    let view = Some(VIEWS[bits].load(Acquire)).filter(|view| !view.is_null()).or_else(|| {
        // SAFETY: with an old size of 0, this maps the same file once more and leaves the first view be.
        keep_view(bits, unsafe { mremap(VIEWS[FIRST_VIEW].load(Acquire), 0, 8 << bits, MAY_MOVE) })
    })?;
    // SAFETY: the view holds these words for good, and atomics are valid whoever else writes them.
    Some(unsafe { std::slice::from_raw_parts(view.add(start), count) })
}

/// `None` past the end of the file, or of the address space that is allowed.
pub fn within_file(start: usize, count: usize) -> Option<&'static [AtomicU64]> {
    let fits = start.saturating_add(count) <= get(setting::FILE_WORDS) as usize;
    fits.then(|| words(start, count)).flatten()
}

pub fn header(word: usize) -> &'static AtomicU64 {
    &words(0, HEADER_WORDS).expect("the file is open")[word]
}

pub fn get(word: usize) -> u64 {
    header(word).load(Relaxed)
}

pub fn note_loss() {
    header(state::HAS_LOST).store(1, Relaxed);
}

/// Appends a record of `fields` and some counters. Returns its position and the counters.
pub fn append(kind: u64, fields: &[u64], counters: usize) -> Option<(u64, &'static [AtomicU64])> {
    let length = (1 + fields.len() + counters).next_multiple_of(RECORD_ALIGNMENT_WORDS);
    let start = HEADER_WORDS + header(state::USED_WORDS).fetch_add(length as u64, Relaxed) as usize;
    let Some(record) = within_file(start, length) else {
        note_loss();
        return None;
    };
    record[0].store((length as u64) << KIND_BITS, Relaxed);
    record[1..].iter().zip(fields).for_each(|(word, &field)| word.store(field, Release));
    record[0].store((length as u64) << KIND_BITS | kind, Release);
    Some((start as u64, &record[1 + fields.len()..][..counters]))
}

/// Appends a record of `fields` and a text. Returns its position.
pub fn append_with_text(kind: u64, fields: &[u64], text: &[u8]) -> Option<u64> {
    let word =
        |bytes: &[u8]| u64::from_ne_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    let all: Vec<_> =
        fields.iter().copied().chain([text.len() as u64]).chain(text.chunks(8).map(word)).collect();
    append(kind, &all, 0).map(|(position, _)| position)
}
