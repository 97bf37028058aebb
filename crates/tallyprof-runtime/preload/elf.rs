//! The headers of a loaded module.

use core::ffi::c_char;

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

#[derive(Clone, Copy)]
#[repr(C)]
pub struct LoadedObject {
    pub bias: u64,
    pub name: *const c_char,
    pub headers: *const ProgramHeader,
    pub header_count: u16,
    /// How many modules the process has ever loaded, and unloaded.
    pub loads: u64,
    pub unloads: u64,
}

impl LoadedObject {
    /// # Safety
    /// The module's first segment must start with its file's header, at `bias`.
    pub unsafe fn at(bias: u64, name: *const c_char) -> LoadedObject {
        // SAFETY: passed on to the caller. These are `e_phoff` and `e_phnum`.
        let (offset, header_count) = unsafe { (*((bias + 32) as *const u64), *((bias + 56) as *const u16)) };
        LoadedObject { bias, name, headers: (bias + offset) as *const _, header_count, loads: 0, unloads: 0 }
    }

    pub fn segments(&self) -> &[ProgramHeader] {
        // SAFETY: these are a loaded module's headers and their number.
        unsafe { core::slice::from_raw_parts(self.headers, self.header_count.into()) }
    }
}
