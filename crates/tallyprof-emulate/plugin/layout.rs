//! The file that the plugin and the recorder share. Both compile this module.
//!
//! It is made of 64-bit words: a header, then records, which are only ever appended. A record's first
//! word holds its length, and gets its kind last, so a process may die at any instruction.
//!
//! | Kind | Words after the first |
//! |---|---|
//! | `START` | the host's address of the program's address 0, the first instruction's address, the text of `/proc/self/maps` |
//! | `PROCESS` | its ID |
//! | `FILE` | whether it is mapped as a module, inode, modification time, then the text of its path |
//! | `BLOCK` | owner, first code counter, number of instructions, the offset of each |
//! | `CODE` | the number of its first counter, then counters, in whole tiles |
//! | `DATA` | owner, offset of a page, class, then a counter page |
//! | `DIGITS` | a counter page that another links to |
//!
//! A text is its length in bytes, then the bytes. A block has a counter of its executions, followed by
//! counters of reads and of writes for each instruction.
//!
//! A counter page is the position of the next one or 0, then a byte for each address of a page. A byte
//! wraps around, and whenever its top bit has changed, the same byte of the next one takes a step.
//! So the top bit tells whether that step is still due, and a count is right at every moment.

/// The words of the header that the recorder fills. A system call that the CPU lacks is `u64::MAX`.
pub mod setting {
    pub const FILE_WORDS: usize = 0;
    pub const ADDRESS_MASK: usize = 1;
    pub const MMAP: usize = 2;
    /// The bytes that one unit of `mmap`'s offset stands for.
    pub const MMAP_UNIT: usize = 3;
    /// Not 0 if `mmap` takes the address of its arguments, as big-endian words.
    pub const MMAP_IS_INDIRECT: usize = 4;
    pub const MUNMAP: usize = 5;
    pub const MREMAP: usize = 6;
    pub const BRK: usize = 7;
    pub const EXECVE: usize = 8;
    pub const EXECVEAT: usize = 9;
    pub const MAP_ANONYMOUS: usize = 10;
    pub const MAP_STACK: usize = 11;
}

/// The words of the header that the plugin changes.
pub mod state {
    /// The words that follow the header and are taken.
    pub const USED_WORDS: usize = 16;
    pub const CODE_COUNTERS: usize = 17;
    pub const THREADS: usize = 18;
    /// Calls of `exec` that have not failed.
    pub const EXECS: usize = 19;
    pub const HEAP_START: usize = 20;
    pub const HEAP_END: usize = 21;
    /// Not 0 if something could not be counted.
    pub const HAS_LOST: usize = 22;
}

pub const HEADER_WORDS: usize = 32;
/// A cache line, so that no two threads count in one.
pub const RECORD_ALIGNMENT_WORDS: usize = 8;
/// The low bits of a record's first word.
pub const KIND_BITS: u32 = 8;

pub mod kind {
    pub const START: u64 = 1;
    pub const PROCESS: u64 = 2;
    pub const FILE: u64 = 3;
    pub const BLOCK: u64 = 4;
    pub const CODE: u64 = 5;
    pub const DATA: u64 = 6;
    pub const DIGITS: u64 = 7;
}

/// What an offset is counted in. Any other owner is the position of a `FILE` record.
pub mod owner {
    /// Nothing that the program mapped itself. The offset is the address.
    pub const NONE: u64 = 0;
    /// From the start of the mapping.
    pub const ANONYMOUS: u64 = 1;
    /// From the end of the mapping, so below zero.
    pub const THREAD_STACK: u64 = 2;
}

pub const TILE_COUNTERS: usize = 512;
/// No page has two owners.
pub const PAGE_BYTES: u64 = 4096;
pub const COUNTER_PAGE_WORDS: usize = 1 + PAGE_BYTES as usize / 8;
/// The bits of a counter page's byte that no higher counter page repeats.
pub const DIGIT_BITS: u32 = 7;

/// The direction and width that a counter page counts.
#[derive(Clone, Copy)]
pub struct Class(pub u64);

impl Class {
    pub fn new(width_bits: u32, is_write: bool) -> Class {
        Class(u64::from(width_bits) << 1 | u64::from(is_write))
    }

    pub fn is_write(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn width_bits(self) -> u64 {
        self.0 >> 1 & 7
    }
}

/// The plugin's argument, which is followed by the path of the file.
pub const FILE_ARGUMENT: &str = "counts=";
/// Without that argument, the plugin prints this and ends the process.
pub const GREETING: &str = "the tallyprof plugin is loaded";
/// The recorder replaces this, in the plugin's image, with the interface version to claim.
pub const VERSION_MARKER: u32 = 0x7a11_9e75;
