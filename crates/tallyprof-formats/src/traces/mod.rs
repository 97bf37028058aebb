//! What simulators write: traces of every access to memory, and or1ksim's trace of calls.

pub(crate) mod din;
pub(crate) mod lackey;
pub(crate) mod or1ksim;
pub(crate) mod or1ksim_calls;

// What these share.
pub(crate) mod access_cache;
mod chunks;
mod loaded_program;
mod profile;
mod text;
mod window;
