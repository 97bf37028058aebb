//! `tallyprof record` on real programs. Each program in `../programs` states its right result.

#![cfg(can_record)]

mod attach;
mod calls;
mod cases;
mod children;
mod command;
mod compare;
mod emulate;
mod entries;
mod harm;
mod hooks;
mod inheritance;
mod lab;
mod languages;
mod limits;
mod markers;
mod memory;
mod old_glibc;
mod ordeals;
mod periods;
mod random_code;
mod real_programs;
mod recording;
mod rings;
mod sampling;
mod shares;
mod stray_writes;
