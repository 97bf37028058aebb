//! Finds symbols in the loaded modules, as `dlsym` would.
//!
//! `dlsym` itself lies in another library before glibc 2.34, may allocate, takes the loader's lock,
//! clears the program's `dlerror`, and in some releases gives a function's oldest version.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char};
use core::ptr::null;
use core::sync::atomic::{AtomicI32, Ordering::Relaxed};

use crate::elf::LoadedObject;
use crate::linkage::{self, AT_PHDR, AT_PHNUM, AT_SYSINFO_EHDR, INJECTION};
use crate::{arch, kernel};

/// The start of `struct r_debug`.
#[repr(C)]
pub struct LoaderDebug {
    version: AtomicI32,
    first: *const LinkMap,
    pub breakpoint: usize,
}

impl LoaderDebug {
    /// glibc says so from 2.35 on.
    pub fn has_other_namespaces(&self) -> bool {
        self.version.load(Relaxed) >= 2
    }
}

/// The start of `struct link_map`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LinkMap {
    pub bias: usize,
    pub name: *const c_char,
    dynamic: *const [usize; 2],
    next: *const LinkMap,
}

#[repr(C)]
pub struct Symbol {
    pub name: u32,
    kind: u8,
    visibility: u8,
    pub section: u16,
    address: usize,
    bytes: u64,
}

const INDIRECT_FUNCTION: u8 = 10;
const HASH: usize = 4;
pub const STRINGS: usize = 5;
pub const SYMBOLS: usize = 6;
const GNU_HASH: usize = 0x6fff_fef5;
const VERSIONS: usize = 0x6fff_fff0;

unsafe extern "C" {
    static _DYNAMIC: [usize; 2];
    static __ehdr_start: u8;
}

/// In a static program: that program, the vDSO and the runtime.
struct OwnLinks(UnsafeCell<[LinkMap; 3]>);

// SAFETY: they are written once, before there is a second thread.
unsafe impl Sync for OwnLinks {}

static OWN_LINKS: OwnLinks =
    OwnLinks(UnsafeCell::new([LinkMap { bias: 0, name: c"".as_ptr(), dynamic: null(), next: null() }; 3]));

/// Lists the modules of a static program, as a loader would. Returns the program.
///
/// # Safety
/// This must be its start.
pub unsafe fn list_static_program(own_path: &'static CStr) -> LoadedObject {
    const DYNAMIC: u32 = 2;
    let (bias, vdso) = (INJECTION.program_bias.load(Relaxed), linkage::auxiliary(AT_SYSINFO_EHDR));
    // SAFETY: passed on to the caller. The vDSO starts with its header.
    unsafe {
        let [program, kernels, own] = &mut *OWN_LINKS.0.get();
        let own_bias = &raw const __ehdr_start as usize;
        *own =
            LinkMap { bias: own_bias, name: own_path.as_ptr(), dynamic: &raw const _DYNAMIC, next: null() };
        (program.bias, program.next) = (bias as usize, &raw const *own);
        if vdso != 0 {
            let object = LoadedObject::at(vdso, null());
            let dynamic = object.segments().iter().find(|segment| segment.kind == DYNAMIC);
            kernels.dynamic = dynamic.map_or(0, |segment| vdso + segment.address) as *const _;
            (kernels.bias, kernels.next) = (vdso as usize, program.next);
            program.next = kernels;
        }
    }
    let (headers, header_count) =
        (linkage::auxiliary(AT_PHDR) as *const _, linkage::auxiliary(AT_PHNUM) as u16);
    LoadedObject { bias, name: c"".as_ptr(), headers, header_count, loads: 0, unloads: 0 }
}

/// `None` in a static program.
pub fn loader_debug() -> Option<&'static LoaderDebug> {
    let symbols = arch::loader_symbols();
    // SAFETY: both are the loader's own.
    unsafe { symbols.musls.as_ref().map_or(symbols.glibcs, |it| *it).cast::<LoaderDebug>().as_ref() }
}

/// In the order in which they were loaded. Those that a process starts with are never unloaded.
pub fn modules() -> impl Iterator<Item = &'static LinkMap> {
    let first = loader_debug().map_or(OWN_LINKS.0.get().cast_const().cast(), |debug| debug.first);
    // SAFETY: these are the loader's own links, or ours.
    unsafe { core::iter::successors(first.as_ref(), |module| module.next.as_ref()) }
}

fn from_the_runtime_on() -> impl Iterator<Item = &'static LinkMap> {
    modules().skip_while(|module| module.dynamic != &raw const _DYNAMIC)
}

/// The runtime's entry in `LD_PRELOAD`, as this process was given it.
pub fn own_path() -> &'static CStr {
    // SAFETY: the loader's names end in NUL.
    from_the_runtime_on().next().map_or(c"", |own| unsafe { CStr::from_ptr(own.name) })
}

/// In the libraries behind the runtime. Since 1.2.4, musl's loader takes `mmap` for `mmap64`, and so on.
pub fn next(name: &CStr) -> Option<usize> {
    let find = |name| from_the_runtime_on().skip(1).find_map(|module| module.find(name));
    find(name.to_bytes()).or_else(|| find(name.to_bytes().strip_suffix(b"64")?))
}

/// Has the loader find `target` from now on, wherever it would have found what [`next`] finds.
///
/// # Safety
/// It must do as well as that function. No other thread may be loading a module.
pub unsafe fn redirect_next(name: &CStr, target: usize) -> Option<()> {
    let (module, symbol) =
        from_the_runtime_on().skip(1).find_map(|module| Some((module, module.symbol(name.to_bytes())?)))?;
    (symbol.kind & 0xf != INDIRECT_FUNCTION).then_some(())?;
    // SAFETY: passed on to the caller.
    unsafe {
        kernel::overwrite(kernel::input(&symbol.address), &target.wrapping_sub(module.bias).to_ne_bytes())
    }
}

/// In the program and the vDSO too.
pub fn anywhere(name: &CStr) -> Option<usize> {
    modules().find_map(|module| module.find(name.to_bytes()))
}

/// In the C library itself, whatever stands in front of it.
pub fn in_c_library(name: &CStr) -> Option<usize> {
    c_library()?.find(name.to_bytes())
}

/// Of a function there.
pub fn code_in_c_library(name: &CStr) -> Option<&'static [u8]> {
    let (library, symbol) = (c_library()?, c_library()?.symbol(name.to_bytes())?);
    // SAFETY: the library stays loaded.
    Some(unsafe { core::slice::from_raw_parts((library.bias + symbol.address) as _, symbol.bytes as usize) })
}

fn c_library() -> Option<&'static LinkMap> {
    let mark: &[u8] = if linkage::is_musl() { b"_dl_debug_addr" } else { b"gnu_get_libc_version" };
    from_the_runtime_on().find(|module| module.find(mark).is_some())
}

/// That of a loaded module.
#[derive(Clone, Copy)]
pub struct DynamicSection {
    bias: usize,
    entries: *const [usize; 2],
}

impl DynamicSection {
    /// # Safety
    /// `entries` must be null or the section, and stay loaded for as long as this is used.
    pub unsafe fn new(bias: usize, entries: *const [usize; 2]) -> DynamicSection {
        DynamicSection { bias, entries }
    }

    pub fn value(self, tag: usize) -> Option<usize> {
        // SAFETY: a dynamic section ends with a tag of 0.
        let entries =
            (0..).map_while(|index| unsafe { self.entries.as_ref().map(|_| *self.entries.add(index)) });
        entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    pub fn table<T>(self, tag: usize) -> Option<*const T> {
        let address = self.value(tag)?;
        // The loader has added the bias only where it can write.
        Some(if address < self.bias { address.wrapping_add(self.bias) } else { address } as *const T)
    }
}

impl LinkMap {
    fn find(&self, name: &[u8]) -> Option<usize> {
        let symbol = self.symbol(name)?;
        let address = self.bias.wrapping_add(symbol.address);
        Some(match symbol.kind & 0xf {
            // SAFETY: such a symbol is a function that returns the address.
            INDIRECT_FUNCTION => unsafe {
                core::mem::transmute::<usize, extern "C" fn() -> usize>(address)()
            },
            _ => address,
        })
    }

    /// The default version of a symbol that the module defines.
    fn symbol(&self, name: &[u8]) -> Option<&Symbol> {
        const HIDDEN_VERSION: u16 = 0x8000;
        let dynamic = DynamicSection { bias: self.bias, entries: self.dynamic };
        let (symbols, strings) = (dynamic.table::<Symbol>(SYMBOLS)?, dynamic.table::<u8>(STRINGS)?);
        let versions = dynamic.table::<u16>(VERSIONS);
        // SAFETY: the loader reads the same tables in the same way. Comparing stops at either name's end.
        unsafe {
            let is_wanted = |index: usize| {
                let symbol = &*symbols.add(index);
                let mut letters = name.iter().chain(&[0]).zip(symbol.name as usize..);
                symbol.section != 0
                    && versions.is_none_or(|versions| *versions.add(index) & HIDDEN_VERSION == 0)
                    && letters.all(|(&letter, at)| *strings.add(at) == letter)
            };
            let index = match dynamic.table(GNU_HASH) {
                Some(table) => search_gnu_hash(table, name, is_wanted),
                None => (0..*dynamic.table::<u32>(HASH)?.add(1) as usize).find(|&index| is_wanted(index)),
            };
            Some(&*symbols.add(index?))
        }
    }
}

/// # Safety
/// `table` must be a module's `.gnu.hash`.
unsafe fn search_gnu_hash(
    table: *const u32,
    name: &[u8],
    is_wanted: impl Fn(usize) -> bool,
) -> Option<usize> {
    let hash = name.iter().fold(5381u32, |hash, &it| hash.wrapping_mul(33).wrapping_add(it.into()));
    // SAFETY: four words of head, a filter, the buckets, and then a hash for each symbol from the first
    // on. The lowest bit ends a bucket's chain.
    unsafe {
        let [bucket_count, first_symbol, filter_words] = [0, 1, 2].map(|index| *table.add(index) as usize);
        let buckets = table.add(4 + 2 * filter_words);
        let start = *buckets.add((hash as usize).checked_rem(bucket_count)?) as usize;
        for (index, link) in (start..).zip(start.checked_sub(first_symbol).filter(|_| start != 0)?..) {
            let found = *buckets.add(bucket_count + link);
            if found | 1 == hash | 1 && is_wanted(index) {
                return Some(index);
            }
            if found & 1 != 0 {
                break;
            }
        }
    }
    None
}
