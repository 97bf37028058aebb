//! aarch64: what its instructions say of functions and calls.

pub(crate) mod calls;
mod flow;
pub(crate) mod stubs;

pub use self::flow::{Flow, flow};
pub(crate) use self::flow::{field, signed_field, words};
