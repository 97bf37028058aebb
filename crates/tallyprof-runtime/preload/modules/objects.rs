//! Visits the modules that are loaded.

use core::cell::UnsafeCell;
use core::ffi::{c_int, c_void};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::elf::LoadedObject;
use crate::libc::VisitObject;
use crate::{linkage, lookup, session};

/// Unless glibc's loader can be asked for it at any time.
struct Program(UnsafeCell<Option<LoadedObject>>);

// SAFETY: it is written once, before there is a second thread.
unsafe impl Sync for Program {}

static PROGRAM: Program = Program(UnsafeCell::new(None));
static VDSO: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// This must be the start of the process.
pub unsafe fn find_program() {
    VDSO.store(linkage::auxiliary(linkage::AT_SYSINFO_EHDR) as usize, Relaxed);
    // SAFETY: passed on to the caller.
    unsafe {
        if linkage::is_static() {
            *PROGRAM.0.get() = Some(lookup::list_static_program(session::runtime_path()));
        } else if linkage::is_musl() {
            ask_loader(|first| {
                *PROGRAM.0.get() = Some(LoadedObject { name: c"".as_ptr(), unloads: 0, ..*first });
                false
            });
        }
    }
}

pub fn for_each_object(visit: impl FnMut(&LoadedObject)) {
    for_each_object_from(0, visit);
}

pub fn for_each_object_from(mut first: usize, mut visit: impl FnMut(&LoadedObject)) {
    visit_objects(|object| {
        match first.checked_sub(1) {
            Some(left) => first = left,
            None => visit(object),
        }
        true
    });
}

/// Goes on while `visit` returns true. musl's loader would wait for the lock that it holds when it tells of a
/// change, but it never unloads, so its list can be followed.
pub fn visit_objects(mut visit: impl FnMut(&LoadedObject) -> bool) {
    // SAFETY: nothing writes it any more.
    let Some(program) = (unsafe { *PROGRAM.0.get() }) else { return ask_loader(visit) };
    let others = lookup::modules().skip(1).map(|module| {
        let name = if module.bias == VDSO.load(Relaxed) { c"linux-vdso.so.1".as_ptr() } else { module.name };
        // SAFETY: a library starts with its header.
        unsafe { LoadedObject::at(module.bias as u64, name) }
    });
    let loads = lookup::modules().count() as u64;
    core::iter::once(program).chain(others).all(|object| visit(&LoadedObject { loads, ..object }));
}

/// A sanitizer that stands in front of the function may not have started.
fn ask_loader<F: FnMut(&LoadedObject) -> bool>(mut visit: F) {
    type Iterate = unsafe extern "C" fn(VisitObject, *mut c_void) -> c_int;
    static ITERATE: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn each<F: FnMut(&LoadedObject) -> bool>(
        object: &LoadedObject,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `visit` is the closure below.
        (!unsafe { (*visit.cast::<F>())(object) }).into()
    }
    if ITERATE.load(Relaxed) == 0 {
        ITERATE.store(lookup::in_c_library(c"dl_iterate_phdr").unwrap_or(0), Relaxed);
    }
    // SAFETY: the address is null or that function's, and the closure outlives the call.
    unsafe {
        let iterate = core::mem::transmute::<usize, Option<Iterate>>(ITERATE.load(Relaxed));
        iterate.map(|iterate| iterate(each::<F>, (&raw mut visit).cast()));
    }
}
