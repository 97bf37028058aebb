//! The recorder's end of the runtime: handing it over, and what every source needs to read its messages.

pub mod block_usage;
pub mod header;
pub mod image;
#[cfg_attr(target_arch = "aarch64", path = "no_injection.rs")]
pub mod injection;
pub mod message;
pub mod waker;
pub mod warnings;
