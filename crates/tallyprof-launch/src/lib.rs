//! Starts a command as it would start alone, passes signals on to it, repeats it, and accounts for whole runs.
//!
//! Make each command's [`Launcher`] first, while this process's signals and limits are as it inherited them.
//! Then one [`Supervisor`], or the [`RunLoop`] that holds it, takes the signals over.
//! Empty on targets other than x86-64 and aarch64 Linux with glibc.

#![cfg(all(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64"
))]

mod error;
mod facts;
pub mod files;
mod launcher;
pub mod limits;
mod process_tree;
pub mod procfs;
mod program;
mod reaper;
mod run_loop;
mod supervisor;
#[allow(unsafe_code)]
mod sys;

pub use error::{Error, failed_to};
pub use facts::{CommandFacts, new_run_id};
pub use launcher::{Launcher, last_released};
pub use process_tree::ProcessTree;
pub use program::Program;
pub use reaper::Reaper;
pub use run_loop::{Interruption, Round, Run, RunLoop, Runner, Series};
pub use supervisor::{Poller, Supervisor, end_if_ctrl_c_was_typed, wake_supervisor};
pub use sys::signals::inheriting_command;
pub use sys::usage::{Exit, ResourceUsage, Start, clock_ns};
