//! The protobuf messages. Tags are a promise: add new ones, never reuse one. Those that only version 1
//! had are in `version1`.
//!
//! Names are referred to by their position in the profile's lists. A `bytes` number is unsigned and
//! little-endian, without trailing zeros.

pub mod marks;
pub mod memory;
pub mod numbers;
pub mod profile;
pub mod version1;
