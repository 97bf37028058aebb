//! The recorder's end of the runtime: handing it over, and what every source needs to read its messages.

pub mod block_usage;
pub mod header;
pub mod image;
pub mod injection;
pub mod message;
pub mod waker;
pub mod warnings;
