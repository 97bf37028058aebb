//! Leads a module's imports to the thunks, and those of the allocator to the trackers, once it is relocated.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::TARGETS;
use super::functions::{COUNTED_BY_HOOKS, FUNCTIONS};
use super::x86_64::{self, ABSOLUTE, GLOBAL_DATA, JUMP_SLOT};
use crate::access_layout::PAGE_BYTES;
use crate::arch::{self, Syscall};
use crate::kernel::{self, call};
use crate::libc::{self, LoadedObject, ProgramHeader};
use crate::lookup;
use crate::memory::arena::{self, zeroed};
use crate::memory::{allocation, owners};
use crate::process::{self, Mode};

/// The modules that one thread is loading, and that thread.
static PENDING: AtomicU64 = AtomicU64::new(0);
static LOADING_THREAD: AtomicU64 = AtomicU64::new(0);

struct Pending {
    next: AtomicU64,
    bias: AtomicU64,
    segments: AtomicU64,
    segment_count: AtomicU64,
    has_hooks: AtomicU64,
}

zeroed!(Pending);

/// The modules that a process starts with are relocated already. Others wait for [`redirect_pending`].
pub fn note_module(object: &LoadedObject, has_hooks: bool) {
    let (bias, segments) = (object.bias, object.segments());
    if process::is_in(Mode::Starting) {
        Module { bias, segments, has_hooks, binds_deeply: false }.redirect();
    } else if let Some(pending) = arena::private::<Pending>() {
        pending.bias.store(bias, Relaxed);
        pending.segments.store(segments.as_ptr() as u64, Relaxed);
        pending.segment_count.store(segments.len() as u64, Relaxed);
        pending.has_hooks.store(has_hooks.into(), Relaxed);
        LOADING_THREAD.store(arch::thread_pointer() as u64, SeqCst);
        arena::push(&PENDING, pending, &pending.next);
    }
}

/// Any of them may be about to be unloaded.
pub fn forget_pending() {
    PENDING.store(0, SeqCst);
}

/// An instrumented module is starting, so all that were loaded with it are relocated.
pub fn redirect_pending(binds_deeply: bool) {
    if LOADING_THREAD.load(SeqCst) != arch::thread_pointer() as u64 {
        return;
    }
    let all = AtomicU64::new(PENDING.swap(0, SeqCst));
    for pending in arena::list(&all, |it: &Pending| &it.next) {
        let [bias, start, count, has_hooks] =
            [&pending.bias, &pending.segments, &pending.segment_count, &pending.has_hooks]
                .map(|it| it.load(Relaxed));
        // SAFETY: they are the loader's, and nothing has been unloaded since.
        let segments = unsafe { core::slice::from_raw_parts(start as *const ProgramHeader, count as usize) };
        Module { bias, segments, has_hooks: has_hooks != 0, binds_deeply }.redirect();
    }
}

#[repr(C)]
struct Relocation {
    address: u64,
    kind: u32,
    symbol: u32,
    addend: u64,
}

#[repr(C)]
struct Symbol {
    name: u32,
    kind_and_visibility: u16,
    section: u16,
    address_and_size: [u64; 2],
}

struct Module<'a> {
    bias: u64,
    segments: &'a [ProgramHeader],
    has_hooks: bool,
    /// Whether it was loaded with `RTLD_DEEPBIND`, and so finds the C library's allocator before ours.
    binds_deeply: bool,
}

impl Module<'_> {
    fn segments(&self, is_wanted: impl Fn(&ProgramHeader) -> bool) -> impl Iterator<Item = Range<u64>> {
        let start = |segment: &ProgramHeader| self.bias.wrapping_add(segment.address);
        self.segments
            .iter()
            .filter(move |it| is_wanted(it))
            .map(move |it| start(it)..start(it) + it.memory_bytes)
    }

    fn dynamic(&self, tag: u64) -> Option<u64> {
        const DYNAMIC: u32 = 2;
        let entries = self.segments(|it| it.kind == DYNAMIC).next()?.step_by(16);
        // SAFETY: the dynamic section is mapped, and consists of such pairs.
        let entries = entries.map(|entry| unsafe { (entry as *const [u64; 2]).read() });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader has added the bias only where it can write.
    fn table(&self, tag: u64) -> Option<u64> {
        self.dynamic(tag)
            .map(|address| if address < self.bias { address.wrapping_add(self.bias) } else { address })
    }

    /// Each word that is to hold the address of an import. Without hooks, only those that the code cannot
    /// have copied, since it might compare them.
    fn imports(&self) -> Option<impl Iterator<Item = (&'static CStr, u64, u32)>> {
        const STRINGS: u64 = 5;
        const SYMBOLS: u64 = 6;
        /// The tags of the start and the size of the relocations of stubs, and of all the others.
        const RELOCATIONS: [(u64, u64); 2] = [(23, 2), (7, 8)];
        let (strings, symbols) = (self.table(STRINGS)?, self.table(SYMBOLS)? as *const Symbol);
        let tables = RELOCATIONS.into_iter().take(if self.has_hooks { 2 } else { 1 });
        let tables = tables.filter_map(|(start, size)| Some((self.table(start)?, self.dynamic(size)?)));
        let all = tables.flat_map(|(start, bytes)| (start..start + bytes).step_by(size_of::<Relocation>()));
        // SAFETY: the loader has read the same tables in the same way.
        Some(all.filter_map(move |entry| unsafe {
            let Relocation { address, kind, symbol, addend } = (entry as *const Relocation).read();
            let symbol =
                matches!(kind, ABSOLUTE | GLOBAL_DATA | JUMP_SLOT).then(|| &*symbols.add(symbol as usize))?;
            let name = || CStr::from_ptr((strings + u64::from(symbol.name)) as *const _);
            (symbol.section == 0 && addend == 0).then(|| (name(), self.bias.wrapping_add(address), kind))
        }))
    }

    fn redirect(&self) -> Option<()> {
        const READ_ONLY_AFTER_RELOCATION: u32 = 0x6474_e552;
        const WRITABLE: u32 = 2;
        const READ: usize = 1;
        let code = self.segments(ProgramHeader::is_code).next()?.start;
        if is_glibcs(code) || is_same_module(code, x86_64::thunk(0)) {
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
            let word = arena::at::<AtomicU64>(address & !7)
                .filter(|_| address.is_multiple_of(8) && data.any(|it| it.contains(&address)));
            let Some(word) = word else { continue };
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
        if let Some((real, tracker)) = allocation::find(is_it) {
            let would_be_ours = || is_same_module(first_definition(name), tracker);
            return bound
                .map_or_else(|| self.binds_deeply && would_be_ours(), |it| it == real)
                .then_some(tracker);
        }
        let index = FUNCTIONS.iter().position(|it| is_it(it.name))?;
        if bound == Some(0) || (self.has_hooks && index < COUNTED_BY_HOOKS) {
            return None;
        }
        if TARGETS[index].load(Relaxed) == 0 {
            TARGETS[index].store(lookup::next(name).map(|it| it as u64).filter(|&it| is_glibcs(it))?, SeqCst);
        }
        let is_target = |bound| bound == TARGETS[index].load(Relaxed);
        bound.map_or_else(|| is_glibcs(first_definition(name)), is_target).then(|| x86_64::thunk(index))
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
    const AT_BASE: u64 = 7;
    const AT_SYSINFO_EHDR: u64 = 33;
    // Before glibc 2.34, `read` and its kin may come from libpthread.
    let libraries =
        [libc::getauxval as *const () as u64, lookup::next(c"pthread_mutex_lock").unwrap_or(0) as u64];
    let others = [AT_BASE, AT_SYSINFO_EHDR].map(|kind| libc::getauxval(kind));
    libraries.into_iter().chain(others).any(|it| it != 0 && is_same_module(address, it))
}
