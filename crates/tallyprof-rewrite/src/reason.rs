//! The functions that are left alone.

/// Why a function is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// It has no room for a jump.
    TooShort,
    /// Other code jumps to the bytes that would be overwritten.
    EnteredMidway,
    /// Its first instructions cannot be moved, or some cannot be decoded.
    UnusualCode,
    /// It is reached in other ways than by calls.
    NotCalled,
    /// The loader runs it before anything can be patched.
    RunsEarly,
    /// No function after all.
    ColdPart,
}
