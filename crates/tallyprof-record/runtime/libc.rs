//! The little that the runtime takes from the C library, never from a hook or a signal handler.

use core::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use core::sync::atomic::{AtomicI32, AtomicUsize, Ordering::Relaxed};

pub type Strings = *const *const c_char;

#[repr(C)]
pub struct ProgramHeader {
    pub kind: u32,
    pub flags: u32,
    pub offset: u64,
    pub address: u64,
    physical_address: u64,
    file_bytes: u64,
    pub memory_bytes: u64,
    pub alignment: u64,
}

impl ProgramHeader {
    pub fn is_loaded(&self) -> bool {
        const LOAD: u32 = 1;
        self.kind == LOAD
    }

    pub fn is_code(&self) -> bool {
        const EXECUTABLE: u32 = 1;
        self.is_loaded() && self.flags & EXECUTABLE != 0
    }
}

#[repr(C)]
pub struct LoadedObject {
    pub bias: u64,
    pub name: *const c_char,
    headers: *const ProgramHeader,
    header_count: u16,
}

impl LoadedObject {
    pub fn segments(&self) -> &[ProgramHeader] {
        // SAFETY: only the loader makes these, and it gives the headers and their number.
        unsafe { core::slice::from_raw_parts(self.headers, self.header_count.into()) }
    }
}

/// The start of `struct r_debug`.
#[repr(C)]
pub struct LoaderDebug {
    version: AtomicI32,
    modules: *const c_void,
    pub breakpoint: usize,
}

impl LoaderDebug {
    /// glibc says so from 2.35 on.
    pub fn has_other_namespaces(&self) -> bool {
        self.version.load(Relaxed) >= 2
    }
}

pub type VisitObject = unsafe extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int;

#[link(name = "dl")]
#[link(name = "pthread")]
#[link(name = "c")]
unsafe extern "C" {
    pub static mut environ: *mut *const c_char;
    pub fn dl_iterate_phdr(visit: VisitObject, data: *mut c_void) -> c_int;
    pub safe fn getauxval(kind: c_ulong) -> c_ulong;
    pub fn pthread_key_create(key: &mut c_uint, destructor: extern "C" fn(*mut c_void)) -> c_int;
    pub fn pthread_setspecific(key: c_uint, value: *const c_void) -> c_int;
    pub fn pthread_attr_getstacksize(attributes: *const c_void, bytes: &mut usize) -> c_int;
    pub fn pthread_attr_getstack(attributes: *const c_void, bottom: &mut usize, bytes: &mut usize) -> c_int;
    pub fn pthread_attr_init(attributes: *mut c_void) -> c_int;
    fn dlsym(handle: isize, name: *const c_char) -> usize;
}

/// Looks a symbol up in the libraries behind ours. Those that only glibc has are found this way, so
/// that a program with another C library still loads.
pub fn lookup(name: &CStr) -> Option<usize> {
    const RTLD_NEXT: isize = -1;
    // SAFETY: the name ends in NUL.
    Some(unsafe { dlsym(RTLD_NEXT, name.as_ptr()) }).filter(|&address| address != 0)
}

/// In the program too.
pub fn lookup_anywhere(name: &CStr) -> Option<usize> {
    // SAFETY: the name ends in NUL.
    Some(unsafe { dlsym(0, name.as_ptr()) }).filter(|&address| address != 0)
}

/// The function that one of ours stands in front of.
pub struct Next {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Next {
        Next { name, address: AtomicUsize::new(0) }
    }

    pub fn is_resolved(&self) -> bool {
        self.address.load(Relaxed) != 0
    }

    /// Looking up takes the loader's lock, which a child of `vfork` must not.
    pub fn resolve(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            self.address.store(lookup(self.name).unwrap_or(0), Relaxed);
        }
        self.address.load(Relaxed)
    }

    /// Calls it. Every function that we replace takes at most six integers or pointers.
    ///
    /// # Safety
    /// The arguments must be valid for it, and it must exist, as it does if the program calls it.
    pub unsafe fn call<const N: usize>(&self, given: [usize; N]) -> usize {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;
        let [a, b, c, d, e, f] = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        // SAFETY: passed on to the caller; the ABI lets a function ignore further arguments in registers.
        unsafe { core::mem::transmute::<usize, Function>(self.resolve())(a, b, c, d, e, f) }
    }
}
