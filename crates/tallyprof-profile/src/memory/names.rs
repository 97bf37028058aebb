//! What regions and objects are called. Neither name holds an address, so both survive randomisation.

use std::fmt;

/// A part of the address space with offsets of its own. Its flags say what its buckets can hold.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Region {
    /// Such as a module's file name, or `[heap]`.
    pub name: String,
    /// Whether every read was seen. Compilers do not report those of constants.
    pub has_all_reads: bool,
    /// Whether fetches of instructions were seen.
    pub has_fetches: bool,
    /// Whether the widths of accesses are known.
    pub has_widths: bool,
}

impl Region {
    /// A region whose reads and writes were all seen, with their widths, and whose fetches were not.
    pub fn named(name: impl Into<String>) -> Region {
        Region { name: name.into(), has_all_reads: true, has_fetches: false, has_widths: true }
    }
}

/// How an object came to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ObjectKind {
    /// A symbol of a module.
    Global,
    /// All the blocks from one allocation site.
    Heap,
    /// The stacks of the threads that start in one function.
    Stack,
    /// All the mappings made at one site.
    Mapping,
}

impl ObjectKind {
    /// All of them, in the order that numbers them in a file.
    pub const ALL: [ObjectKind; 4] =
        [ObjectKind::Global, ObjectKind::Heap, ObjectKind::Stack, ObjectKind::Mapping];

    /// The name in reports.
    pub fn name(self) -> &'static str {
        ["global", "heap", "stack", "mapping"][self as usize]
    }
}

/// Identifies an object. Texts that are not known are empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct ObjectName {
    /// How it came to be.
    pub kind: ObjectKind,
    /// A global's demangled symbol, or the function that allocated.
    pub name: String,
    /// The file name of the executable or library.
    pub module: String,
    /// The source file, without its folder.
    pub file: String,
    /// The line that allocated, or 0.
    pub line: u32,
}

impl ObjectName {
    /// A name without module, file or line.
    pub fn new(kind: ObjectKind, name: impl Into<String>) -> ObjectName {
        ObjectName { kind, name: name.into(), module: String::new(), file: String::new(), line: 0 }
    }
}

/// As in reports: `table`, or `grow (vector.c:12)`.
impl fmt::Display for ObjectName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => formatter.write_str(&self.name),
            line => write!(formatter, "{} ({}:{line})", self.name, self.file),
        }
    }
}

/// Code that touches data: the innermost function of the user's own at an instruction, or else the physical one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Accessor {
    /// Its name.
    pub function: String,
    /// The source file, without its folder. Empty if it is not known.
    pub file: String,
    /// 0 if it is not known.
    pub line: u32,
}

/// As in reports: `memcpy`, or `push (vector.c:12)`.
impl fmt::Display for Accessor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => formatter.write_str(&self.function),
            line => write!(formatter, "{} ({}:{line})", self.function, self.file),
        }
    }
}
