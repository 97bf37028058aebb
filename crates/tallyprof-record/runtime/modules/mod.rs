//! Lists which code is loaded where, for the recorder and for the runtime's own questions.

mod describe;

use core::ffi::{c_int, c_void};
use core::mem::size_of;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicUsize};

pub use self::describe::prepare;
use crate::kernel::Pages;
use crate::layout::{self, Segment};
use crate::libc::{self, LoadedObject, ProgramHeader};
use crate::session::Session;

/// The start of the pages that hold the latest list. A forked child posts it again as it is.
#[repr(C)]
struct List {
    mapped_bytes: usize,
    record_bytes: usize,
}

static LIST: AtomicPtr<List> = AtomicPtr::new(core::ptr::null_mut());
/// Threads that read the list without the loader's lock. While there are any, old lists are not freed.
static READERS: AtomicUsize = AtomicUsize::new(0);

/// Each segment of code with its whole record. Only for a thread that holds the loader's lock, or is alone.
pub fn listed() -> impl Iterator<Item = (&'static Segment, &'static [u8])> + Clone {
    segments(records())
}

/// If `address` is in a trampoline, visits its module's first segment, and its offset.
pub fn with_trampoline_at(address: u64, visit: impl FnOnce(&Segment, u64)) {
    let offset = |segment: &Segment| address.wrapping_sub(segment.trampolines.load(Relaxed));
    with_segment(
        |it| (1..it.trampoline_bytes.load(Relaxed)).contains(&offset(it)),
        |segment, _| visit(segment, offset(segment)),
    );
}

/// If `address` is in a module's code, visits its record and bias.
pub fn with_code_at(address: u64, visit: impl FnOnce(&[u8], u64)) {
    with_segment(
        |it| (it.start.load(Relaxed)..it.end.load(Relaxed)).contains(&address),
        |segment, record| visit(record, segment.bias.load(Relaxed)),
    );
}

fn with_segment(is_wanted: impl Fn(&Segment) -> bool, visit: impl FnOnce(&Segment, &[u8])) {
    READERS.fetch_add(1, SeqCst);
    if let Some((segment, record)) = segments(records()).find(|(it, _)| is_wanted(it)) {
        visit(segment, record);
    }
    READERS.fetch_sub(1, SeqCst);
}

pub fn post(session: Session) {
    let records = records();
    let Some(draft) = session.draft_essential(layout::MESSAGE_MODULES, records.len()) else { return };
    // SAFETY: the body is ours, and has this size.
    unsafe { draft.body().copy_from_nonoverlapping(records.as_ptr(), records.len()) };
    session.post(draft);
    session.wake_recorder();
    session.give_up_if_abandoned();
}

fn records() -> &'static [u8] {
    let list = LIST.load(SeqCst);
    if list.is_null() {
        return &[];
    }
    // SAFETY: the records follow the head. Only `refresh` frees them, under the loader's lock.
    unsafe { core::slice::from_raw_parts(list.add(1).cast(), (*list).record_bytes) }
}

/// Lists the code anew, and hands each watched segment that is gone to `release`. Returns whether
/// anything changed.
pub fn refresh(is_watched: impl Fn(&Segment) -> bool, release: impl Fn(&Segment)) -> bool {
    let mut mapped_bytes = size_of::<List>();
    for_each_segment(|object, _| mapped_bytes += describe::most_bytes(object));
    let Some(mut pages) = Pages::new(mapped_bytes) else { return false };
    let (head, fresh) = pages.bytes().split_at_mut(size_of::<List>());
    let (mut unmatched, mut record_bytes) = (records(), 0);
    for_each_segment(|object, segment| {
        record_bytes +=
            write_record(&mut fresh[record_bytes..], object, segment, &mut unmatched).unwrap_or(0);
    });
    if fresh[..record_bytes] == *records() {
        return false;
    }
    let is_still_loaded = |old: &Segment| {
        segments(&fresh[..record_bytes]).any(|(it, _)| it.start.load(Relaxed) == old.start.load(Relaxed))
    };
    listed().map(|(old, _)| old).filter(|old| is_watched(old) && !is_still_loaded(old)).for_each(release);
    let list = head.as_mut_ptr().cast::<List>();
    core::mem::forget(pages);
    // SAFETY: the pages are aligned and ours. The old list is out of use once it is replaced.
    unsafe {
        list.write(List { mapped_bytes, record_bytes });
        let old = LIST.swap(list, SeqCst);
        if !old.is_null() && READERS.load(SeqCst) == 0 {
            drop(Pages::from_raw(old.cast(), (*old).mapped_bytes));
        }
    }
    true
}

fn segment_at(record: &[u8]) -> Option<(&Segment, usize)> {
    // SAFETY: records are aligned to 8 bytes, and any bits are a valid segment.
    let segment = unsafe { &*record.get(..size_of::<Segment>())?.as_ptr().cast::<Segment>() };
    Some((segment, size_of::<Segment>() + (segment.path_bytes.load(Relaxed) as usize).next_multiple_of(8)))
}

/// Each with its whole record.
fn segments(mut records: &[u8]) -> impl Iterator<Item = (&Segment, &[u8])> + Clone {
    core::iter::from_fn(move || {
        let (segment, bytes) = segment_at(records)?;
        Some((segment, records.split_off(..bytes)?))
    })
}

/// Returns the record's size. Code that was listed before keeps its record: by now its file may be
/// gone, or its relative path may mean another. The loader keeps its list in order.
fn write_record(
    out: &mut [u8],
    object: &LoadedObject,
    code: &ProgramHeader,
    unmatched: &mut &[u8],
) -> Option<usize> {
    let start = object.bias.wrapping_add(code.address);
    let mut rest = *unmatched;
    while let Some((known, bytes)) = segment_at(rest) {
        let record;
        (record, rest) = rest.split_at(bytes);
        if known.start.load(Relaxed) == start {
            *unmatched = rest;
            out.get_mut(..bytes)?.copy_from_slice(record);
            return Some(bytes);
        }
    }
    describe::write(out, object, code)
}

fn for_each_segment(mut visit: impl FnMut(&LoadedObject, &ProgramHeader)) {
    for_each_object(|object| {
        object.segments().iter().filter(|it| it.is_code()).for_each(|it| visit(object, it))
    });
}

pub fn for_each_object<F: FnMut(&LoadedObject)>(mut visit: F) {
    unsafe extern "C" fn each<F: FnMut(&LoadedObject)>(
        object: &LoadedObject,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below.
        unsafe { (*visit.cast::<F>())(object) };
        0
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(each::<F>, (&raw mut visit).cast()) };
}
