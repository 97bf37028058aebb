//! Follows the dynamic loader, and decides when each module is patched.
//!
//! The loader calls an empty function, for debuggers to break on, whenever its list changes. We put
//! a jump there. It runs under the loader's lock and before any constructor, and it also sees what
//! the C library loads on its own. Wrapping `dlopen` would change how that searches for libraries.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::layout::{self, LOADED_AT_START, PAST_PATCHING, Segment};
use crate::libc::Strings;
use crate::lookup::{self, LoaderDebug};
use crate::modules::Listed;
use crate::plan::Plan;
use crate::plan_layout::WATCHES_CALLS;
use crate::session::Session;
use crate::{arch, counting, frames, kernel, linkage, memory, modules, own_stack, patch, process, thread};

static IS_HOOKED: AtomicBool = AtomicBool::new(false);

pub fn at_exit() {
    // Without the hook, this still names the calls in libraries that stayed loaded.
    if !IS_HOOKED.load(Relaxed) && !linkage::is_static() {
        own_stack::run(|| report_changes());
    }
    if counting::has_counted() {
        process::with_session(|session, _| {
            if modules::any_while_locked(patch::was_undone) {
                session.warn(layout::WARNING_PATCHES_UNDONE);
            }
        });
    }
}

/// Returns `None` for a static program whose system calls could not be led to the runtime.
///
/// # Safety
/// `arguments` must be the program's `argv`, and no other thread may be running.
pub unsafe fn start(session: Session, arguments: Strings) -> Option<()> {
    // SAFETY: passed on to the caller.
    unsafe { modules::prepare(arguments) };
    modules::refresh(|_| {});
    modules::listed().for_each(|(segment, _)| segment.stage.store(LOADED_AT_START, Relaxed));
    patch::COUNTS_ACCESSES.store(memory::has_instrumented_module(), Relaxed);
    // Before a plan leads them elsewhere.
    let calls = linkage::is_musl().then(calls_in_dlopen).flatten();
    if session.header.patches_entries.load(Relaxed) != 0
        || patch::COUNTS_ACCESSES.load(Relaxed)
        || linkage::is_static()
    {
        // SAFETY: passed on to the caller.
        unsafe { patch_modules(session, modules::listed()) };
    }
    if linkage::is_static() {
        let watches_calls = |(segment, _)| Plan::of(segment).is_some_and(|plan| plan.has(WATCHES_CALLS));
        return modules::listed().any(watches_calls).then_some(());
    }
    // SAFETY: passed on to the caller.
    match unsafe { calls.map_or_else(|| hook_breakpoint(), |calls| hook_calls(calls)) } {
        Some(()) => IS_HOOKED.store(true, Relaxed),
        None => session.warn(layout::WARNING_NO_LOADER_HOOK),
    }
    Some(())
}

/// A `-pg` program is starting. Its calls of hooks are patched too, as trampolines are faster.
pub fn speed_up_hooks(session: Session) {
    if !thread::has_made_threads() && modules::listed().any(|(segment, _)| is_patchable(segment)) {
        // SAFETY: this is the only thread.
        unsafe { patch_modules(session, modules::listed()) };
        modules::post(session, modules::listed());
    }
}

fn is_patchable(segment: &Segment) -> bool {
    segment.stage.load(Relaxed) < PAST_PATCHING
}

/// Patches those of the modules that can still be patched.
///
/// # Safety
/// No other thread may be running their code.
unsafe fn patch_modules(session: Session, mut rest: Listed) {
    let module = |segment: &Segment| (segment.bias.load(Relaxed), segment.inode.load(Relaxed));
    loop {
        let from_here = rest.clone().map(|(segment, _)| segment);
        let Some((first, record)) = rest.next() else { return };
        if is_patchable(first) {
            let own = from_here.take_while(|it| module(it) == module(first));
            // SAFETY: passed on to the caller.
            unsafe { patch::patch_module(session, record, own.clone()) };
            own.for_each(|segment| segment.stage.store(PAST_PATCHING, Relaxed));
        }
    }
}

/// # Safety
/// No other thread may be running.
unsafe fn hook_breakpoint() -> Option<()> {
    let breakpoint = lookup::loader_debug()?.breakpoint;
    let code = (breakpoint != 0).then_some(breakpoint as *const [u8; 16])?;
    // SAFETY: it is a function of the loader's. Only a `ret` and its padding are replaced.
    unsafe {
        let (place, jump) = arch::jump_over_empty_function(&*code, on_loader_event as *const () as usize)?;
        kernel::overwrite(place, &jump)
    }
}

/// Those of the empty function. musl may be built without padding after it.
fn calls_in_dlopen() -> Option<[usize; 4]> {
    let (breakpoint, mut places) = (lookup::loader_debug()?.breakpoint, [0; 4]);
    let calls =
        lookup::code_in_c_library(c"dlopen")?.array_windows().filter(|it| arch::is_call_of(it, breakpoint));
    places.iter_mut().zip(calls).for_each(|(place, call)| *place = kernel::input(call));
    (places[0] != 0).then_some(places)
}

/// # Safety
/// No other thread may be running.
unsafe fn hook_calls(places: [usize; 4]) -> Option<()> {
    places.into_iter().filter(|&place| place != 0).try_for_each(|place| {
        let (place, call) = arch::call(place, on_loader_event as *const () as usize)?;
        // SAFETY: one call takes the place of another.
        unsafe { kernel::overwrite(place, &call) }
    })
}

arch::on_own_stack!(on_loader_event, report_changes);

/// It is called on a stack of the runtime's.
extern "C" fn report_changes() {
    process::with_session_here(|session, _| {
        if lookup::loader_debug().is_some_and(LoaderDebug::has_other_namespaces) {
            session.warn(layout::WARNING_OTHER_NAMESPACE);
        }
        let mut has_lost_code = false;
        let new = modules::refresh(|unloaded| {
            has_lost_code = true;
            release(session, unloaded);
        });
        // The counts so far must be read before other code can take an unloaded library's place.
        if has_lost_code && counting::has_counted() && !session.await_recorder() {
            session.warn(layout::WARNING_UNANSWERED);
        }
        let Some((objects_before, new)) = new else { return };
        // In any program: with `RTLD_DEEPBIND`, a library would call the C library's hooks and not ours.
        if IS_HOOKED.load(Relaxed) {
            // SAFETY: the loader has only just mapped the new modules, and has run nothing in them.
            unsafe { patch_modules(session, new.clone()) };
        } else {
            new.clone().for_each(|(segment, _)| segment.stage.store(PAST_PATCHING, Relaxed));
        }
        modules::post(session, new);
        modules::for_each_object_from(objects_before, |object| memory::note_module(session, object));
    });
}

fn release(session: Session, (segment, record): (&'static Segment, &'static [u8])) {
    frames::note_unloading(segment);
    memory::note_unloading(segment.start.load(Relaxed));
    // SAFETY: the loader no longer lists the module.
    unsafe { patch::free_trampolines(segment) };
    modules::post(session, core::iter::once((segment, record)));
}
