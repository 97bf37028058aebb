//! The functions that are left alone.

/// Why a function is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// It has no room for a jump.
    TooShort,
    /// Other code jumps to the bytes that would be overwritten.
    EnteredMidway,
    /// Some of its instructions cannot be moved, or decoded.
    UnusualCode,
    /// It is reached in other ways than by calls.
    NotCalled,
    /// The loader runs it before anything can be patched.
    RunsEarly,
    /// No function after all.
    ColdPart,
    /// Code reads its bytes.
    HoldsData,
    /// The address of one of its instructions is kept, and not for a jump.
    AddressKept,
    /// Not all places that it jumps to are known.
    UnknownJump,
    /// The kernel, an unwinder or the runtime knows it by its bytes.
    KnownByBytes,
    /// Each call of it has to pass its entry, where the heap is tracked.
    Allocator,
}

impl SkipReason {
    /// For users. It speaks of the function as "it".
    pub fn text(self) -> &'static str {
        match self {
            SkipReason::TooShort => "it has no room for a jump where it is entered",
            SkipReason::EnteredMidway => "a jump leads into the middle of one of its instructions",
            SkipReason::UnusualCode => "it holds data, or instructions that are unknown or cannot be moved",
            SkipReason::NotCalled | SkipReason::ColdPart => "it is entered otherwise than by a call",
            SkipReason::RunsEarly => "the loader runs it before it can be rewritten",
            SkipReason::HoldsData => "its bytes are read as data",
            SkipReason::AddressKept => "the program keeps the address of one of its instructions",
            SkipReason::UnknownJump => "not all places that it jumps to could be found",
            SkipReason::Allocator => "it is an allocator's, and the heap is tracked at its entry",
            SkipReason::KnownByBytes => {
                "it starts a program, loads a library or returns from a signal, and must stay as it is"
            }
        }
    }
}
