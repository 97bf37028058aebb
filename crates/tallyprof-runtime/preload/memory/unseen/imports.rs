//! Leads a module's imports to the thunks, and those of the allocator to the trackers, once it is relocated.

use core::ffi::{CStr, c_char};
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::calls::TARGETS;
use super::functions::{COUNTED_BY_HOOKS, FUNCTIONS};
use super::x86_64_thunks::{self, ABSOLUTE, GLOBAL_DATA, JUMP_SLOT};
use crate::access_layout::PAGE_BYTES;
use crate::arch::{self, Syscall};
use crate::elf::{LoadedObject, ProgramHeader};
use crate::gate::{self, Mode};
use crate::interposed;
use crate::kernel::{self, call};
use crate::link::{Link, list_nodes};
use crate::linkage;
use crate::lookup::{self, DynamicSection, STRINGS, SYMBOLS, Symbol};
use crate::memory::owners;
use crate::tables::{self, zeroed};

/// The modules that one thread is loading, and that thread.
static PENDING: Link<PendingModule> = Link::new();
static LOADING_THREAD: AtomicU64 = AtomicU64::new(0);

struct PendingModule {
    next: Link<PendingModule>,
    bias: AtomicU64,
    segments: AtomicU64,
    segment_count: AtomicU64,
    has_hooks: AtomicU64,
}

zeroed!(PendingModule);
list_nodes!(PendingModule);

/// The modules that a process starts with are relocated already. Others wait for [`redirect_pending`].
pub fn note_module(object: &LoadedObject, has_hooks: bool) {
    let (bias, segments) = (object.bias, object.segments());
    if gate::is_in(Mode::Starting) {
        ModuleImports { bias, segments, has_hooks }.redirect();
    } else if let Some(pending) = tables::allocate::<PendingModule>() {
        pending.bias.store(bias, Relaxed);
        pending.segments.store(segments.as_ptr() as u64, Relaxed);
        pending.segment_count.store(segments.len() as u64, Relaxed);
        pending.has_hooks.store(has_hooks.into(), Relaxed);
        LOADING_THREAD.store(arch::thread_pointer() as u64, SeqCst);
        PENDING.push(pending);
    }
}

/// Any of them may be about to be unloaded.
pub fn forget_pending() {
    PENDING.take();
}

/// An instrumented module is starting, so all that were loaded with it are relocated.
pub fn redirect_pending() {
    if LOADING_THREAD.load(SeqCst) != arch::thread_pointer() as u64 {
        return;
    }
    for pending in core::iter::successors(PENDING.take(), |it| it.next.get()) {
        let [bias, start, count, has_hooks] =
            [&pending.bias, &pending.segments, &pending.segment_count, &pending.has_hooks]
                .map(|it| it.load(Relaxed));
        // SAFETY: they are the loader's, and nothing has been unloaded since.
        let segments = unsafe { core::slice::from_raw_parts(start as *const ProgramHeader, count as usize) };
        ModuleImports { bias, segments, has_hooks: has_hooks != 0 }.redirect();
    }
}

#[repr(C)]
struct Relocation {
    address: u64,
    kind: u32,
    symbol: u32,
    addend: u64,
}

struct ModuleImports<'a> {
    bias: u64,
    segments: &'a [ProgramHeader],
    has_hooks: bool,
}

impl ModuleImports<'_> {
    fn segments(&self, is_wanted: impl Fn(&ProgramHeader) -> bool) -> impl Iterator<Item = Range<u64>> {
        let start = |segment: &ProgramHeader| self.bias.wrapping_add(segment.address);
        self.segments
            .iter()
            .filter(move |it| is_wanted(it))
            .map(move |it| start(it)..start(it) + it.memory_bytes)
    }

    /// Each word that is to hold the address of an import. Without hooks, only those that the code cannot
    /// have copied, since it might compare them.
    fn imports(&self) -> Option<impl Iterator<Item = (&'static CStr, u64, u32)>> {
        const DYNAMIC: u32 = 2;
        /// The tags of the start and the size of the relocations of stubs, and of all the others.
        const RELOCATIONS: [(usize, usize); 2] = [(23, 2), (7, 8)];
        let entries = self.segments(|it| it.kind == DYNAMIC).next()?.start;
        // SAFETY: the module is loaded, and this is its section.
        let dynamic = unsafe { DynamicSection::new(self.bias as usize, entries as *const _) };
        let (strings, symbols) = (dynamic.table::<c_char>(STRINGS)?, dynamic.table::<Symbol>(SYMBOLS)?);
        let tables = RELOCATIONS.into_iter().take(if self.has_hooks { 2 } else { 1 });
        let tables = tables.filter_map(move |(start, size)| {
            Some((dynamic.table::<u8>(start)? as usize, dynamic.value(size)?))
        });
        let all = tables.flat_map(|(start, bytes)| (start..start + bytes).step_by(size_of::<Relocation>()));
        // SAFETY: the loader has read the same tables in the same way.
        Some(all.filter_map(move |entry| unsafe {
            let Relocation { address, kind, symbol, addend } = (entry as *const Relocation).read();
            let symbol =
                matches!(kind, ABSOLUTE | GLOBAL_DATA | JUMP_SLOT).then(|| &*symbols.add(symbol as usize))?;
            let name = || CStr::from_ptr(strings.add(symbol.name as usize));
            (symbol.section == 0 && addend == 0).then(|| (name(), self.bias.wrapping_add(address), kind))
        }))
    }

    fn redirect(&self) -> Option<()> {
        const READ_ONLY_AFTER_RELOCATION: u32 = 0x6474_e552;
        const WRITABLE: u32 = 2;
        const READ: usize = 1;
        let code = self.segments(ProgramHeader::is_code).next()?.start;
        if is_glibcs(code) || is_same_module(code, x86_64_thunks::thunk(0)) {
            return None;
        }
        let guarded = self.segments(|it| it.kind == READ_ONLY_AFTER_RELOCATION).next().unwrap_or_default();
        let guarded = guarded.start & !(PAGE_BYTES - 1)..guarded.end & !(PAGE_BYTES - 1);
        // SAFETY: the pages are the module's, and end up as the loader left them.
        let protect = |how| unsafe {
            call(Syscall::Mprotect, [guarded.start as usize, (guarded.end - guarded.start) as usize, how])
        };
        let mut is_open = false;
        for (name, address, kind) in self.imports()? {
            let mut data = self.segments(|it| it.is_loaded() && it.flags & WRITABLE != 0);
            if !address.is_multiple_of(8) || !data.any(|it| it.contains(&address)) {
                continue;
            }
            // SAFETY: the word is aligned and in the module's data, and the loader too writes it whole.
            let word = unsafe { AtomicU64::from_ptr(address as *mut u64) };
            let bound = Some(word.load(Relaxed)).filter(|&it| kind != JUMP_SLOT || !is_same_module(it, code));
            let Some(target) = self.detour(name, bound) else { continue };
            is_open = is_open || (guarded.contains(&address) && protect(kernel::READ_WRITE).is_ok());
            if is_open || !guarded.contains(&address) {
                word.store(target, SeqCst);
            }
        }
        is_open.then(|| protect(READ)).map(drop)
    }

    /// `bound` is the function, unless the loader is going to look for it at the first call.
    fn detour(&self, name: &CStr, bound: Option<u64>) -> Option<u64> {
        let is_it = |other: &CStr| {
            name.count_bytes() == other.count_bytes() && name.to_bytes().iter().eq(other.to_bytes())
        };
        if let Some((real, tracker)) = interposed::find(is_it) {
            // As in a module that was loaded with `RTLD_DEEPBIND` before the first instrumented one.
            return (bound == Some(real)).then_some(tracker);
        }
        let index = FUNCTIONS.iter().position(|it| is_it(it.name))?;
        if bound == Some(0) || (self.has_hooks && index < COUNTED_BY_HOOKS) {
            return None;
        }
        if TARGETS[index].load(Relaxed) == 0 {
            TARGETS[index].store(lookup::next(name).map(|it| it as u64).filter(|&it| is_glibcs(it))?, SeqCst);
        }
        let is_target = |bound| bound == TARGETS[index].load(Relaxed);
        bound
            .map_or_else(|| is_glibcs(first_definition(name)), is_target)
            .then(|| x86_64_thunks::thunk(index))
    }
}

/// The program's own, if it has one.
fn first_definition(name: &CStr) -> u64 {
    lookup::anywhere(name).unwrap_or(0) as u64
}

fn is_same_module(one: u64, other: u64) -> bool {
    owners::region_at(one) == owners::region_at(other)
}

/// Or the vDSO's or the loader's. Their code is never unloaded, and is not the program's own by the same name.
fn is_glibcs(address: u64) -> bool {
    // Before glibc 2.34, `read` and its kin may come from libpthread.
    let libraries =
        [linkage::getauxval as *const () as u64, lookup::next(c"pthread_mutex_lock").unwrap_or(0) as u64];
    let others = [linkage::AT_BASE, linkage::AT_SYSINFO_EHDR].map(linkage::auxiliary);
    libraries.into_iter().chain(others).any(|it| it != 0 && is_same_module(address, it))
}
