//! What tells the objects of a run apart, until they are named.

use super::zones::Zone;
use crate::access_layout::Site;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FramePart {
    /// Offsets count down from its top.
    Own,
    /// They count up from there.
    Arguments,
    /// Its stack pointer is not at a fixed distance from its top, so they count up from that.
    FromStackPointer,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ObjectKey {
    Zone(Zone),
    /// With its `Globals::index`.
    Global(Site, usize),
    /// Of the function with this entry in a module.
    Frame(Site, u64, FramePart),
    Pushed,
    Allocator,
}
