//! `tallyprof record` on real programs. Each program in `../programs` states its right result.

#![cfg(can_record)]

mod attach;
mod calls;
mod cases;
mod command;
mod compare;
mod emulate;
mod entries;
mod hooks;
mod inheritance;
mod lab;
mod languages;
mod limits;
mod markers;
mod memory;
mod ordeals;
mod periods;
mod random_code;
mod real_programs;
mod recording;
mod rings;
mod sampling;
mod stray_writes;
