//! From the first screen to the hot instruction.

mod asm;
mod browser;
mod hints;
mod own;
mod pager;
