//! The table that or1ksim's `mprofile` makes of a `sim.mprofile`.

mod print;
mod table;

pub use self::table::{AccessTable, Mode, Request};
pub use crate::traces::or1ksim::ByteOrder;
