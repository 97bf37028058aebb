//! The heap by stack, for `--heap`.
//!
//! The runtime unwinds and adds up, by the `frame_rules` that it asks for. The collector's `reader` takes what each thread
//! and process has, and the analyser's `attribution` names it, with the `site` of own code that it is put down to.

mod attribution;
pub mod frame_rules;
mod reader;
mod site;

pub use self::attribution::HeapCosts;
pub use self::reader::HeapReader;
