//! Follows the dynamic loader, and decides when each module is patched.
//!
//! The loader calls an empty function, for debuggers to break on, whenever its list changes. We put
//! a jump there. It runs under the loader's lock and before any constructor, and it also sees what
//! the C library loads on its own. Wrapping `dlopen` would change how that searches for libraries.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr};

use crate::arch::{self, Call, PAGE_BYTES};
use crate::kernel::{self, call};
use crate::layout::{self, JUST_MAPPED, LOADED_AT_START, SETTLED, Segment};
use crate::libc::{self, LoaderDebug, Strings};
use crate::session::Session;
use crate::{counting, memory, modules, patch, process, spawn};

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
    // SAFETY: passed on to the caller.
    unsafe { modules::prepare(arguments) };
    refresh_list();
    modules::listed().for_each(|(segment, _)| segment.stage.store(LOADED_AT_START, Relaxed));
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
    if !spawn::has_made_threads() && modules::listed().any(|(segment, _)| is_unsettled(segment)) {
        // SAFETY: this is the only thread.
        unsafe { patch_modules(session, is_unsettled) };
        modules::post(session);
    }
}

fn is_unsettled(segment: &Segment) -> bool {
    segment.stage.load(Relaxed) != SETTLED
}

/// # Safety
/// No other thread may be running the code of a module that is due.
unsafe fn patch_modules(session: Session, is_due: fn(&Segment) -> bool) {
    let module = |segment: &Segment| (segment.bias.load(Relaxed), segment.inode.load(Relaxed));
    for (first, record) in modules::listed().filter(|(segment, _)| is_due(segment)) {
        let own = modules::listed().map(|(segment, _)| segment).filter(|it| module(it) == module(first));
        // SAFETY: passed on to the caller.
        unsafe { patch::patch_module(session, record, own.clone()) };
        own.for_each(|segment| segment.stage.store(SETTLED, Relaxed));
    }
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
        if !refresh_list() {
            return;
        }
        // In any program: with `RTLD_DEEPBIND`, a library would call the C library's hooks and not ours.
        if IS_HOOKED.load(Relaxed) {
            // SAFETY: the loader has only just mapped the new modules, and has run nothing in them.
            unsafe { patch_modules(session, |segment| segment.stage.load(Relaxed) == JUST_MAPPED) };
        } else {
            modules::listed().for_each(|(segment, _)| segment.stage.store(SETTLED, Relaxed));
        }
        modules::post(session);
        modules::for_each_object(|object| memory::note_module(session, object));
        // The counts so far must be read before other code can take an unloaded library's place.
        if counting::has_counted() && !session.await_recorder() {
            session.note_mishap(layout::MISHAP_UNANSWERED);
        }
    });
}

/// Returns whether anything changed.
fn refresh_list() -> bool {
    let holds_something = |it: &Segment| it.trampoline_bytes.load(Relaxed) != 0 || memory::is_active();
    modules::refresh(holds_something, |unloaded| {
        memory::note_unloading(unloaded.start.load(Relaxed));
        // SAFETY: the loader no longer lists the module.
        unsafe { patch::free_trampolines(unloaded) };
    })
}
