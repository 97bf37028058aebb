//! `tallyprof record` on real programs. Each program in `../programs` states its right result.

#![cfg(can_record)]

mod calls;
mod cases;
mod command;
mod compare;
mod emulate;
mod entries;
mod hooks;
mod lab;
mod languages;
mod markers;
mod memory;
mod random_code;
mod real_programs;
mod recording;
mod sampling;
