//! One step from a frame to its caller, by the tables that compilers write for exceptions.

mod step;
mod x86_64;

pub use self::step::{StackCopy, Step};
pub use self::x86_64::{FrameLayout, FrameTop, Registers};
pub(crate) use self::x86_64::{
    PROLOGUE_REACH, UnwindRule, find_layout, find_layouts, find_rule, least_frame_bytes,
};
