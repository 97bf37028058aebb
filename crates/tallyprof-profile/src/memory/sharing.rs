//! Cache lines that threads keep taking from each other.

use std::collections::BTreeMap;

use tallyprof_stats::{Counter, Merge, Peak};

use super::names::{Accessor, ObjectName};

/// Why a line changes hands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    /// Mostly for bytes that only lie side by side. Padding cures it.
    False,
    /// Mostly for bytes that one thread writes and another uses.
    True,
}

impl Sharing {
    pub(crate) const ALL: [Sharing; 2] = [Sharing::False, Sharing::True];
}

/// Identifies a line by the first of its bytes that the threads used. The blocks of one site share it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ContendedLine {
    /// The object that holds that byte.
    pub object: ObjectName,
    /// The byte's offset in the object.
    pub offset: u64,
    /// False or true.
    pub sharing: Sharing,
}

/// Neighbouring bytes of one object that the same threads used in the same way.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    /// Where it starts in the cache line.
    pub line_offset: u8,
    /// Its size.
    pub bytes: u8,
    /// The object.
    pub object: ObjectName,
    /// Where it starts in the object.
    pub offset: u64,
    /// The name of the field there, or empty.
    pub field: String,
}

/// Who used a [`Part`].
#[derive(Clone, Debug, Default, Merge)]
#[non_exhaustive]
pub struct PartUse {
    /// The most threads that read or wrote it in one run.
    pub threads: Peak,
    /// Those that wrote it.
    pub writers: Peak,
    /// The code that wrote it, with its writes to the whole line since that was watched.
    pub written_by: BTreeMap<Accessor, Counter>,
}

/// What the threads did with a contended line.
#[derive(Clone, Debug, Default, Merge)]
#[non_exhaustive]
pub struct Contention {
    /// The most threads that competed for it in one run.
    pub threads: Peak,
    /// How often one took it from another.
    pub transfers: Counter,
    /// Their reads of it.
    pub reads: Counter,
    /// Their writes to it.
    pub writes: Counter,
    /// The bytes that they came for.
    pub parts: BTreeMap<Part, PartUse>,
}
