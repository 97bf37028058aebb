//! tallyprof as its users run it. These tests are one program, since each program takes long to link.

mod cluster;
mod commands;
#[cfg(can_record)]
mod explore;
mod foreign;
mod formats;
mod gc;
#[cfg(can_record)]
mod guides;
#[cfg_attr(not(can_record), allow(dead_code, unused_imports))]
mod harness;
#[cfg(can_record)]
mod install;
mod metrics;
mod page;
#[cfg(can_record)]
mod record;
#[cfg(can_record)]
mod stat;
mod traces;
