//! What the functions of allocators do, and which argument is what. Both sides compile this file.

/// Each is named after a function that has it. Further arguments are passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Signature {
    Malloc,
    /// The same, but the block is all zeros.
    Zalloc,
    Calloc,
    Memalign,
    PosixMemalign,
    Pvalloc,
    Strdup,
    Realloc,
    Reallocarray,
    /// It resizes in place, and returns the size that it reached.
    Xallocx,
    Free,
    Mmap,
    Mremap,
    Munmap,
}
