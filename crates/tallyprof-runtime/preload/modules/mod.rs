//! Lists which code is loaded where, for the recorder and for the runtime's own questions.
//!
//! Records are appended in the loader's order, and those of unloaded code are only marked. So a change
//! costs what it adds, until the list is full and is copied.

mod describe;
mod objects;

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

pub use self::describe::prepare;
use self::objects::visit_objects;
pub use self::objects::{find_program, for_each_object, for_each_object_from};
use crate::elf::{LoadedObject, ProgramHeader};
use crate::kernel::Pages;
use crate::layout::{self, Segment, UNLOADED};
use crate::session::Session;

/// The start of the pages that hold the latest list. A forked child posts it again as it is.
#[repr(C)]
struct List {
    mapped_bytes: usize,
    record_bytes: AtomicUsize,
}

static LIST: AtomicPtr<List> = AtomicPtr::new(core::ptr::null_mut());
/// Threads that read the list without the loader's lock. While there are any, old lists are not freed.
static READERS: AtomicUsize = AtomicUsize::new(0);
/// The loader's counts when the list was last brought up to date, and the modules that it had then.
static LOADS_AND_UNLOADS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
static OBJECTS: AtomicUsize = AtomicUsize::new(0);

/// Segments of loaded code, each with its whole record.
#[derive(Clone)]
pub struct Listed(&'static [u8]);

impl Iterator for Listed {
    type Item = (&'static Segment, &'static [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            // SAFETY: records are aligned to 8 bytes, and any bits are a valid segment.
            let segment = unsafe { &*self.0.get(..size_of::<Segment>())?.as_ptr().cast::<Segment>() };
            let path_bytes = (segment.path_bytes.load(Relaxed) as usize).next_multiple_of(8);
            let record = self.0.split_off(..size_of::<Segment>() + path_bytes)?;
            if segment.stage.load(Relaxed) != UNLOADED {
                return Some((segment, record));
            }
        }
    }
}

/// Only for a thread that holds the loader's lock, or is alone.
pub fn listed() -> Listed {
    let list = LIST.load(SeqCst);
    if list.is_null() {
        return Listed(&[]);
    }
    // SAFETY: the records follow the head. Only `make_room` frees them, under the loader's lock.
    Listed(unsafe { core::slice::from_raw_parts(list.add(1).cast(), (*list).record_bytes.load(SeqCst)) })
}

/// For any thread.
pub fn with_list<T>(read: impl FnOnce(Listed) -> T) -> T {
    READERS.fetch_add(1, SeqCst);
    let result = read(listed());
    READERS.fetch_sub(1, SeqCst);
    result
}

/// If `address` is in a module's code, visits its segment and that one's record.
pub fn with_code_at(address: u64, visit: impl FnOnce(&Segment, &[u8])) {
    with_list(|mut listed| {
        let found = listed.find(|(it, _)| (it.start.load(Relaxed)..it.end.load(Relaxed)).contains(&address));
        found.map(|(segment, record)| visit(segment, record))
    });
}

/// No module is unmapped meanwhile.
pub fn any_while_locked(is_it: impl Fn(&Segment) -> bool) -> bool {
    let mut is_found = false;
    visit_objects(|object| {
        // An unloading that is not yet in the list would leave nothing there to read.
        let is_current = object.unloads == LOADS_AND_UNLOADS[1].load(Relaxed);
        is_found = is_current && with_list(|mut listed| listed.any(|(segment, _)| is_it(segment)));
        false
    });
    is_found
}

pub fn post(session: Session, segments: impl Iterator<Item = (&'static Segment, &'static [u8])> + Clone) {
    let bytes = segments.clone().map(|(_, record)| record.len()).sum();
    let Some(draft) = session.draft_essential(layout::MESSAGE_MODULES, bytes) else { return };
    // SAFETY: the body is ours, and has this size.
    unsafe { copy(segments, draft.body()) };
    session.post(draft);
    session.wake_recorder();
    session.give_up_if_abandoned();
}

/// # Safety
/// `out` must have room for all the records.
unsafe fn copy<'a>(segments: impl Iterator<Item = (&'a Segment, &'a [u8])>, mut out: *mut u8) {
    for (_, record) in segments {
        // SAFETY: passed on to the caller.
        unsafe { out.copy_from_nonoverlapping(record.as_ptr(), record.len()) };
        out = out.wrapping_add(record.len());
    }
}

/// Brings the list up to date, and hands each segment that is gone to `release`. If there is new code,
/// returns the number of modules before it, and its segments.
pub fn refresh(release: impl FnMut((&'static Segment, &'static [u8]))) -> Option<(usize, Listed)> {
    let mut counts = [0; 2];
    visit_objects(|object| {
        counts = [object.loads, object.unloads];
        false
    });
    let [has_loaded, has_unloaded] =
        [0, 1].map(|it| LOADS_AND_UNLOADS[it].swap(counts[it], Relaxed) != counts[it]);
    if has_unloaded {
        mark_unloaded(release);
    }
    let (objects_before, mut new_bytes) = (has_loaded.then(|| OBJECTS.load(Relaxed))?, 0);
    for_each_object_from(objects_before, |object| {
        OBJECTS.fetch_add(1, Relaxed);
        new_bytes += code_of(object).filter_map(|code| append(object, code)).sum::<usize>();
    });
    let all = listed().0;
    (new_bytes > 0).then(|| (objects_before, Listed(&all[all.len() - new_bytes..])))
}

fn code_of(object: &LoadedObject) -> impl Iterator<Item = &ProgramHeader> {
    object.segments().iter().filter(|segment| segment.is_code())
}

/// Code that stays keeps its record: by now its file may be gone, or its relative path may mean another.
fn mark_unloaded(mut release: impl FnMut((&'static Segment, &'static [u8]))) {
    let mut unload = |gone: (&'static Segment, &'static [u8])| {
        gone.0.stage.store(UNLOADED, Relaxed);
        release(gone);
    };
    let (mut rest, mut objects, mut index) = (listed(), 0, 0);
    for_each_object(|object| {
        index += 1;
        for start in code_of(object).map(|code| object.bias.wrapping_add(code.address)) {
            if let Some(gone) = rest.clone().position(|(known, _)| known.start.load(Relaxed) == start) {
                rest.by_ref().take(gone).for_each(&mut unload);
                rest.next();
                objects = index;
            }
        }
    });
    rest.for_each(unload);
    OBJECTS.store(objects, Relaxed);
}

/// Returns the record's size.
fn append(object: &LoadedObject, code: &ProgramHeader) -> Option<usize> {
    let (list, room) = (make_room(describe::most_bytes(object))?, describe::most_bytes(object));
    // SAFETY: the list has that much room after its records, which is zeroed and which nobody reads yet.
    unsafe {
        let end = list.add(1).cast::<u8>().add((*list).record_bytes.load(Relaxed));
        let bytes = describe::write(core::slice::from_raw_parts_mut(end, room), object, code)?;
        (*list).record_bytes.fetch_add(bytes, SeqCst);
        Some(bytes)
    }
}

fn make_room(bytes: usize) -> Option<*mut List> {
    let old = LIST.load(SeqCst);
    let needed = |record_bytes: usize| size_of::<List>() + record_bytes + bytes;
    // SAFETY: a list stays mapped until it is replaced here. The new pages are aligned, ours and large enough.
    unsafe {
        if old.as_ref().is_some_and(|it| needed(it.record_bytes.load(Relaxed)) <= it.mapped_bytes) {
            return Some(old);
        }
        let record_bytes = listed().map(|(_, record)| record.len()).sum();
        let (start, mapped_bytes) = Pages::new(4 * needed(record_bytes))?.into_raw();
        let list = start.cast::<List>();
        list.write(List { mapped_bytes, record_bytes: AtomicUsize::new(record_bytes) });
        copy(listed(), list.add(1).cast());
        LIST.store(list, SeqCst);
        if !old.is_null() && READERS.load(SeqCst) == 0 {
            drop(Pages::from_raw(old.cast(), (*old).mapped_bytes));
        }
        Some(list)
    }
}
