//! The accesses to memory that an instruction makes each time that it runs.

/// One read or write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    /// The instruction's address.
    pub instruction: u64,
    /// Where it goes.
    pub place: Place,
    /// Its width.
    pub bytes: u16,
    /// Else it reads.
    pub is_write: bool,
}

/// Where an access goes. All but the first need no probe: the count of their block is theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Only its probe can tell.
    Probed,
    /// An address in the module that the program cannot write.
    Constant(u64),
    /// So far from the stack pointer.
    FromStackPointer(i32),
    /// So far from the frame pointer.
    FromFramePointer(i32),
    /// So far from the thread pointer.
    FromThreadPointer(i32),
    /// The word that a call, a return, a push or a pop moves.
    Pushed,
    /// Wherever: it is the work of the C library's allocator, which is no use of any block.
    InAllocator,
}
