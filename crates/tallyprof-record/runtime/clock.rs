//! The monotonic clock, through the kernel's vDSO. The C library's function may have been replaced.

use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::kernel::{self, CLOCK_MONOTONIC};
use crate::libc::{self, ProgramHeader};

type GetTime = unsafe extern "C" fn(i32, *mut [u64; 2]) -> i32;

/// 0 if the kernel offers none.
static GET_TIME: AtomicUsize = AtomicUsize::new(0);

#[repr(C)]
struct FileHeader {
    start: [u64; 4],
    program_headers: usize,
    middle: [u64; 2],
    program_header_count: u16,
}

#[repr(C)]
struct Symbol {
    name: u32,
    kind_and_section: u32,
    address: usize,
    bytes: u64,
}

pub fn prepare() {
    const AT_SYSINFO_EHDR: u64 = 33;
    if let image @ 1.. = libc::getauxval(AT_SYSINFO_EHDR) as usize {
        // SAFETY: the kernel mapped its vDSO there.
        GET_TIME.store(unsafe { find(image, c"__vdso_clock_gettime") }.unwrap_or(0), Relaxed);
    }
}

/// # Safety
/// `image` must be a whole, sound ELF library of one segment, which no loader has relocated.
unsafe fn find(image: usize, name: &CStr) -> Option<usize> {
    const LOAD: u32 = 1;
    const DYNAMIC: u32 = 2;
    const HASH_STRINGS_SYMBOLS: [usize; 3] = [4, 5, 6];
    // SAFETY: passed on to the caller. The second word of the hash table is the number of symbols.
    unsafe {
        let file = &*(image as *const FileHeader);
        let headers = (image + file.program_headers) as *const ProgramHeader;
        let headers = core::slice::from_raw_parts(headers, file.program_header_count.into());
        let segment = |kind| headers.iter().find(|header| header.kind == kind);
        let bias = image.wrapping_sub(segment(LOAD)?.address as usize);
        let dynamic = (image + segment(DYNAMIC)?.offset as usize) as *const [usize; 2];
        let entries = (0..).map(|index| *dynamic.add(index)).take_while(|entry| entry[0] != 0);
        let table =
            |tag| entries.clone().find(|entry| entry[0] == tag).map(|entry| bias.wrapping_add(entry[1]));
        let [hash, strings, symbols] = HASH_STRINGS_SYMBOLS.map(table);
        let (strings, count) = (strings?, *(hash? as *const u32).add(1));
        let symbols = core::slice::from_raw_parts(symbols? as *const Symbol, count as usize);
        let is_wanted = |it: &&Symbol| CStr::from_ptr((strings + it.name as usize) as *const _) == name;
        symbols.iter().find(is_wanted).map(|symbol| bias.wrapping_add(symbol.address))
    }
}

#[inline(always)]
pub fn now_ns() -> u64 {
    // SAFETY: the address is null or the kernel's function, which fills in a timespec.
    unsafe {
        let Some(get_time) = core::mem::transmute::<usize, Option<GetTime>>(GET_TIME.load(Relaxed)) else {
            return kernel::clock_ns(CLOCK_MONOTONIC);
        };
        let mut time = [0; 2];
        get_time(CLOCK_MONOTONIC, &mut time);
        time[0].wrapping_mul(1_000_000_000).wrapping_add(time[1])
    }
}
