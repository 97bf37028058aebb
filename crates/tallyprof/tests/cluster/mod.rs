//! Ranks under a launcher, and tables for SQL.

#[cfg(can_record)]
mod builds;
#[cfg(can_record)]
mod collisions;
#[cfg(can_record)]
mod ranks;
mod tables;
