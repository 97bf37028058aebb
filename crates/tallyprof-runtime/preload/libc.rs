//! The little that the runtime takes from the C library, never from a hook or a signal handler.
//!
//! What it imports has one version, in one library, in every glibc, and musl has it too. All else is looked up.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::elf::LoadedObject;
use crate::lookup;

pub type Strings = *const *const c_char;

pub type VisitObject = unsafe extern "C" fn(&LoadedObject, usize, *mut c_void) -> c_int;

#[link(name = "c")]
unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
}

/// Fails as a function of the C library does.
pub fn fail(error: usize) -> c_int {
    // SAFETY: it is the calling thread's own.
    unsafe { __errno_location().write(error as c_int) };
    -1
}

/// Once this is resolved, the calls that are of no interest jump straight there.
pub static SYSCALL: Next = Next::new(c"syscall");

pub const fn c_name(name: &'static str) -> &'static CStr {
    let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!() };
    name
}

/// The function that one of ours stands in front of.
pub struct Next {
    name: &'static CStr,
    /// 0 until it is resolved.
    pub address: AtomicUsize,
}

impl Next {
    pub const fn new(name: &'static CStr) -> Next {
        Next { name, address: AtomicUsize::new(0) }
    }

    pub fn resolve(&self) -> usize {
        if self.address.load(Relaxed) == 0 {
            self.address.store(lookup::next(self.name).unwrap_or(0), Relaxed);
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
