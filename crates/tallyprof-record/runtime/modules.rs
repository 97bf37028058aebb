//! Tells the recorder which code is loaded where.
//!
//! The loader calls an empty function, for debuggers to break on, whenever its list changes. We put
//! a jump there. It runs under the loader's lock and before any constructor, and it also sees what
//! the C library loads on its own. Wrapping `dlopen` would change how that searches for libraries.

use core::ffi::{CStr, c_int, c_void};
use core::mem::size_of;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use crate::arch::{self, Call, PAGE_BYTES};
use crate::kernel::{self, Pages, call, input, output};
use crate::layout::{self, JUST_MAPPED, LOADED_AT_START, SETTLED, Segment};
use crate::libc::{self, LoadedObject, LoaderDebug, ProgramHeader, Strings};
use crate::session::Session;
use crate::{counting, memory, patch, process, spawn};

const PATH_MAX: usize = 4096;
const OWN_EXECUTABLE: &CStr = c"/proc/self/exe";

/// The start of the pages that hold the latest list. A forked child posts it again as it is.
#[repr(C)]
struct List {
    mapped_bytes: usize,
    record_bytes: usize,
}

static LIST: AtomicPtr<List> = AtomicPtr::new(core::ptr::null_mut());
/// Threads that read the list without the loader's lock. While there are any, old lists are not freed.
static READERS: AtomicUsize = AtomicUsize::new(0);
/// The program's path, if it was given to the loader as an argument. `/proc/self/exe` is then the loader.
static PROGRAM_PATH: AtomicUsize = AtomicUsize::new(0);

static IS_HOOKED: AtomicBool = AtomicBool::new(false);
static LOADER: AtomicPtr<LoaderDebug> = AtomicPtr::new(core::ptr::null_mut());

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = at_exit;

/// Without the hook, this still names the calls in libraries that stayed loaded.
extern "C" fn at_exit() {
    if !IS_HOOKED.load(Relaxed) {
        report_changes();
    }
}

/// # Safety
/// `arguments` must be the program's `argv`, and no other thread may be running.
pub unsafe fn start(session: Session, arguments: Strings) {
    const AT_BASE: u64 = 7;
    if libc::getauxval(AT_BASE) == 0 {
        // SAFETY: `argv` has at least its closing null.
        PROGRAM_PATH.store(unsafe { *arguments } as usize, Relaxed);
    }
    refresh();
    segments(records()).for_each(|(segment, _)| segment.stage.store(LOADED_AT_START, Relaxed));
    if session.header.patches_entries.load(Relaxed) != 0 {
        // SAFETY: passed on to the caller.
        unsafe { patch_modules(session, is_unsettled) };
    }
    // SAFETY: passed on to the caller.
    match unsafe { hook_loader() } {
        Some(()) => IS_HOOKED.store(true, Relaxed),
        None => session.note_mishap(layout::MISHAP_NO_LOADER_HOOK),
    }
}

/// A `-pg` program is starting. Its calls of hooks are patched too, as trampolines are faster.
pub fn speed_up_hooks(session: Session) {
    if !spawn::has_made_threads() && segments(records()).any(|(segment, _)| is_unsettled(segment)) {
        // SAFETY: this is the only thread.
        unsafe { patch_modules(session, is_unsettled) };
        post(session);
    }
}

fn is_unsettled(segment: &Segment) -> bool {
    segment.stage.load(Relaxed) != SETTLED
}

/// # Safety
/// No other thread may be running the code of a module that is due.
unsafe fn patch_modules(session: Session, is_due: fn(&Segment) -> bool) {
    let module = |segment: &Segment| (segment.bias.load(Relaxed), segment.inode.load(Relaxed));
    for (first, record) in segments(records()).filter(|(segment, _)| is_due(segment)) {
        let own = segments(records()).map(|(segment, _)| segment).filter(|it| module(it) == module(first));
        // SAFETY: passed on to the caller.
        unsafe { patch::patch_module(session, record, own.clone()) };
        own.for_each(|segment| segment.stage.store(SETTLED, Relaxed));
    }
}

/// If `address` is in a trampoline, visits its module's record and bias, and its offset.
pub fn with_trampoline_at(address: u64, visit: impl FnOnce(&[u8], u64, u64)) {
    let offset = |segment: &Segment| address.wrapping_sub(segment.trampolines.load(Relaxed));
    with_segment(
        |it| (1..it.trampoline_bytes.load(Relaxed)).contains(&offset(it)),
        |segment, record| visit(record, segment.bias.load(Relaxed), offset(segment)),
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

/// # Safety
/// No other thread may be running.
unsafe fn hook_loader() -> Option<()> {
    // SAFETY: `_r_debug` is the loader's, and names a function. Aligned, its 16 bytes are in one page.
    // The page stays executable throughout, and only a `ret` and its padding are replaced.
    unsafe {
        LOADER.store(libc::lookup(c"_r_debug")? as *mut LoaderDebug, Relaxed);
        let breakpoint = (*LOADER.load(Relaxed)).breakpoint;
        let code =
            (breakpoint != 0 && breakpoint.is_multiple_of(16)).then_some(breakpoint as *mut [u8; 16])?;
        let patched = arch::jump_over_empty_function(&*code, arch::on_loader_event as *const () as usize)?;
        let page = breakpoint & !(PAGE_BYTES - 1);
        call(Call::Mprotect, [page, PAGE_BYTES, kernel::READ_WRITE_EXECUTE]).ok()?;
        code.write_volatile(patched);
        call(Call::Mprotect, [page, PAGE_BYTES, kernel::READ_EXECUTE]).ok().map(drop)
    }
}

#[unsafe(export_name = "tallyprof_own_loader_event")]
pub extern "C" fn report_changes() {
    process::with_session(|session, _| {
        // SAFETY: it is null, or the loader's own.
        if unsafe { LOADER.load(Relaxed).as_ref() }.is_some_and(LoaderDebug::has_other_namespaces) {
            session.note_mishap(layout::MISHAP_OTHER_NAMESPACE);
        }
        if !refresh() {
            return;
        }
        // In any program: with `RTLD_DEEPBIND`, a library would call the C library's hooks and not ours.
        if IS_HOOKED.load(Relaxed) {
            // SAFETY: the loader has only just mapped the new modules, and has run nothing in them.
            unsafe { patch_modules(session, |segment| segment.stage.load(Relaxed) == JUST_MAPPED) };
        } else {
            segments(records()).for_each(|(segment, _)| segment.stage.store(SETTLED, Relaxed));
        }
        post(session);
        memory::note_modules(session);
        // The counts so far must be read before other code can take an unloaded library's place.
        if counting::has_counted() && !session.await_recorder() {
            session.note_mishap(layout::MISHAP_UNANSWERED);
        }
    });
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

/// Lists the code anew. Returns whether anything changed.
fn refresh() -> bool {
    let mut mapped_bytes = size_of::<List>();
    for_each_segment(|object, _| {
        let name = name_of(object).to_bytes();
        mapped_bytes +=
            size_of::<Segment>() + name.len() + if name.starts_with(b"/") { 8 } else { PATH_MAX + 8 };
    });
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
    let needs_care = |old: &Segment| old.trampoline_bytes.load(Relaxed) != 0 || memory::is_active();
    for (old, _) in segments(records()).filter(|(old, _)| needs_care(old) && !is_still_loaded(old)) {
        memory::note_unloading(old.start.load(Relaxed));
        // SAFETY: the loader no longer lists the module.
        unsafe { patch::free_trampolines(old) };
    }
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
    let (head, path) = out.split_at_mut_checked(size_of::<Segment>())?;
    let name = name_of(object);
    let path_bytes = write_path(path, name)?;
    let (inode, modified_ns) =
        kernel::file_identity(if name.is_empty() { OWN_EXECUTABLE } else { name }).unwrap_or((0, 0));
    // SAFETY: `head` is aligned, ours, and of this size.
    let segment = unsafe { &*head.as_mut_ptr().cast::<Segment>() };
    segment.start.store(start, Relaxed);
    segment.end.store(start + code.memory_bytes, Relaxed);
    segment.file_offset.store(code.offset, Relaxed);
    segment.inode.store(inode, Relaxed);
    segment.modified_ns.store(modified_ns, Relaxed);
    segment.path_bytes.store(path_bytes as u64, Relaxed);
    segment.bias.store(object.bias, Relaxed);
    // The file's flags are execute, write, read; the kernel's are the reverse.
    segment.protection.store(u64::from(code.flags.reverse_bits() >> 29), Relaxed);
    // SAFETY: the loader's names end in NUL.
    segment.is_program.store(u64::from(unsafe { *object.name } == 0), Relaxed);
    Some(size_of::<Segment>() + path_bytes.next_multiple_of(8))
}

fn name_of(object: &LoadedObject) -> &CStr {
    // SAFETY: the loader's names and the program's arguments end in NUL, and outlive this.
    unsafe {
        match (CStr::from_ptr(object.name), PROGRAM_PATH.load(Relaxed)) {
            (name, _) if !name.is_empty() => name,
            (_, 0) => c"",
            (_, path) => CStr::from_ptr(path as *const _),
        }
    }
}

/// Writes the absolute path, and returns its length.
fn write_path(out: &mut [u8], name: &CStr) -> Option<usize> {
    let room = out.len().min(PATH_MAX);
    if name.is_empty() {
        // SAFETY: `out` has that much room.
        return unsafe { call(Call::Readlink, [input(OWN_EXECUTABLE), output(out), room]) }.ok();
    }
    let mut folder_bytes = 0;
    if !name.to_bytes().starts_with(b"/") {
        // SAFETY: as above. The length includes the NUL, which becomes the separator.
        folder_bytes = unsafe { call(Call::Getcwd, [output(out), room]) }.unwrap_or(1);
        *out.get_mut(folder_bytes.checked_sub(1)?)? = b'/';
    }
    let end = folder_bytes + name.count_bytes();
    out.get_mut(folder_bytes..end)?.copy_from_slice(name.to_bytes());
    Some(end)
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
