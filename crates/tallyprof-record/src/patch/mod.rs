//! Chooses the modules to patch, and has their plans made.

mod choice;
pub mod planner;
mod workers;

pub use self::choice::Choice;
