//! Counts the accesses that the probes in rewritten code report, or else the hooks of instrumented modules.
//! Without probes, all of it rests until such a module is loaded.

mod access;
mod accessors;
mod allocation;
mod assignment;
mod cache;
mod counting;
mod digits;
mod owners;
mod pages;
mod probes;
mod records;
mod requests;
mod shards;
mod sharing;
mod sites;
mod stack_frames;
mod state;
mod tiles;
#[cfg(target_arch = "x86_64")]
mod unseen;

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

pub use self::allocation::{Origin, add_block, add_mapping, release, unmap};
pub use self::assignment::Released;
pub use self::cache::prepare_to_lock;
#[cfg(target_arch = "x86_64")]
pub use self::probes::probe;
use self::shards::ProcessCounts;
pub use self::shards::{empty_caches, enter_allocator};
use self::state::IS_ACTIVE;
pub use self::state::is_active;
#[cfg(target_arch = "x86_64")]
use self::unseen::imports;
use crate::access_layout::{Owner, PAGE_BYTES, Site, SiteKind};
use crate::elf::{LoadedObject, ProgramHeader};
use crate::gate::{self, Mode};
use crate::hook_interface::{self, HookSwitch, Note};
use crate::layout::{self, QUESTION_LOCATION};
use crate::linkage;
use crate::probe_state::{self, AlwaysEmpty, HAS_PROBES, ProbeState};
use crate::session::Session;
use crate::{arch, kernel, modules, process};

static MAIN_STACK_TOP: AtomicU64 = AtomicU64::new(0);
static MAIN_THREAD_POINTER: AtomicU64 = AtomicU64::new(0);

/// Another process obeys only for pages that are not in its threads' caches.
pub fn set_paused(session: Session, is_paused: bool) {
    session.header.accesses_paused.store(is_paused.into(), SeqCst);
    // Even if another process has paused already.
    if is_paused {
        empty_caches();
    }
}

pub fn reset(session: Session) {
    if is_active() {
        ProcessCounts::abandon();
        ProcessCounts::open(session);
    }
}

/// In every process, whether or not it has hooks.
pub fn prepare(main_stack_top: u64) {
    MAIN_STACK_TOP.store(main_stack_top, Relaxed);
    MAIN_THREAD_POINTER.store(arch::thread_pointer() as u64, Relaxed);
    process::AFTER_FORK.set(&(ProcessCounts::leave as fn()));
    owners::note_layout();
}

/// Before any module is patched.
pub fn prepare_probes(session: Session) {
    #[cfg(target_arch = "x86_64")]
    probes::PAUSE_WORD.set(&session.header.accesses_paused);
    HAS_PROBES.store(session.header.has_probes.load(Relaxed) != 0, SeqCst);
}

/// The [`HookSwitch`] of an instrumented module, and the version of its hooks.
///
/// mold puts notes of different alignments into one segment, where their sizes do not lead from one to the next.
fn switch_of(object: &LoadedObject) -> Option<(&'static HookSwitch, u32)> {
    const NOTE: u32 = 4;
    arch::COUNTS_BLOCKS.then_some(())?;
    object.segments().iter().filter(|segment| segment.kind == NOTE).find_map(|segment| {
        let start = object.bias.wrapping_add(segment.address);
        let last = (start + segment.memory_bytes).checked_sub(size_of::<Note>() as u64)?;
        // SAFETY: the notes of a loaded module are mapped, and any bits are a valid `Note`.
        let mut notes =
            (start.next_multiple_of(4)..=last).step_by(4).map(|it| unsafe { &*(it as *const Note) });
        let note = notes.find(|note| note.is_ours())?;
        let switch = (&raw const note.switch as u64).wrapping_add_signed(note.switch.into());
        // SAFETY: our note leads to a switch, in the module's data.
        Some((unsafe { &*(switch as *const HookSwitch) }, note.version))
    })
}

pub fn has_instrumented_module() -> bool {
    let mut has_any = false;
    modules::for_each_object(|object| has_any |= switch_of(object).is_some());
    has_any
}

/// A module is listed, and nothing in it has run.
pub fn note_module(session: Session, object: &LoadedObject) {
    if probe_state::has_probes() {
        // They see all that hooks would, so those stay idle.
        (!IS_ACTIVE.load(Relaxed)).then(|| activate(session));
        (!has_region(object)).then(|| add_module(session, object));
        ProcessCounts::open(session);
        return;
    }
    let switch = switch_of(object);
    match (IS_ACTIVE.load(Relaxed), switch) {
        (false, None) => return,
        (false, Some(_)) if !cache::restore_empty() => return session.warn(layout::WARNING_NO_MEMORY),
        (false, Some(_)) => activate(session),
        (true, _) if has_region(object) => {}
        (true, _) => {
            add_module(session, object);
            #[cfg(target_arch = "x86_64")]
            imports::note_module(object, switch.is_some());
        }
    }
    match switch {
        Some((switch, version @ 1..=hook_interface::VERSION)) => {
            // Even if it never counts, the recorder is to know that it could have.
            ProcessCounts::open(session);
            switch.count.store(requests::count as hook_interface::Count as usize, SeqCst);
            switch
                .cache_slot
                .store(if version == 1 { AlwaysEmpty::offset() } else { ProbeState::offset() }, SeqCst);
        }
        Some(_) => session.warn(layout::WARNING_NEWER_HOOKS),
        None => {}
    }
}

/// The memory that is there already gets its owners.
fn activate(session: Session) {
    add_main_stack();
    // A module that is loaded later has its variables elsewhere, and would make the size wrong.
    if gate::is_in(Mode::Starting) {
        add_main_thread_locals();
    }
    modules::for_each_object(|object| add_module(session, object).unwrap_or_default());
    IS_ACTIVE.store(true, SeqCst);
    allocation::start_tracking();
    #[cfg(target_arch = "x86_64")]
    if !probe_state::has_probes() {
        modules::for_each_object(|object| imports::note_module(object, switch_of(object).is_some()));
    }
}

fn has_region(object: &LoadedObject) -> bool {
    let first = object.segments().iter().find(|segment| segment.is_loaded());
    let region = first.map_or(Owner::NOBODY, |it| owners::region_at(object.bias.wrapping_add(it.address)));
    region.site().kind() == SiteKind::Module
        && region.site().location() >= Site::FIRST_LOCATION
        && region.start() == object.bias
}

fn add_module(session: Session, object: &LoadedObject) -> Option<()> {
    let start = |segment: &ProgramHeader| object.bias.wrapping_add(segment.address);
    let loaded = || object.segments().iter().filter(|segment| segment.is_loaded());
    let bytes = loaded().map(start).min()?..loaded().map(|it| start(it) + it.memory_bytes).max()?;
    let code = loaded().find(|segment| segment.is_code());
    let location =
        code.map_or(Site::NOWHERE, |code| sites::ask(session, QUESTION_LOCATION, start(code)).location);
    let site = if location == Site::NOWHERE { Site::OTHER } else { Site::new(location, SiteKind::Module) };
    assignment::set_region(owners::pages_around(&bytes), Owner::new(site, object.bias))
}

/// The module that had code at `address` is gone.
pub fn note_unloading(address: u64) {
    if IS_ACTIVE.load(Relaxed) {
        #[cfg(target_arch = "x86_64")]
        imports::forget_pending();
        assignment::remove_module(address);
    }
}

fn add_main_stack() {
    const AT_EXECFN: u64 = 31;
    /// The kernel leaves at least the lower of these free below the stack, whatever its limit.
    const ROOM: [u64; 2] = [120 << 20, 256 << 30];
    let top = MAIN_STACK_TOP.load(Relaxed);
    // The program's name is the last thing above the arguments and the environment.
    let bytes = top.saturating_sub(kernel::stack_limit().clamp(ROOM[0], ROOM[1]))
        ..linkage::auxiliary(AT_EXECFN).max(top);
    assignment::set_region(owners::pages_around(&bytes), Owner::new(Site::MAIN_STACK, top));
}

/// Those of other threads are at the top of their stacks.
fn add_main_thread_locals() {
    const TLS: u32 = 7;
    let (top, mut bytes) = (MAIN_THREAD_POINTER.load(Relaxed), 0);
    modules::for_each_object(|object| {
        let blocks = object.segments().iter().filter(|segment| segment.kind == TLS);
        bytes += blocks.map(|block| block.memory_bytes + block.alignment).sum::<u64>();
    });
    assignment::set_region(
        owners::pages_around(&(top.saturating_sub(bytes)..top)),
        Owner::new(Site::THREAD_LOCALS, top),
    );
}

/// A thread is starting in `routine`, on a stack of this size that the C library has made.
pub fn add_thread_stack(session: Session, routine: u64, bytes: u64) {
    // The thread's own variables lie just below its pointer, and its stack below them.
    let top = arch::thread_pointer() as u64;
    let end = top / PAGE_BYTES + 1;
    let site = Site::new(sites::ask(session, QUESTION_LOCATION, routine).location, SiteKind::Stack);
    assignment::set_region(end.saturating_sub(bytes / PAGE_BYTES)..end, Owner::new(site, top));
}
