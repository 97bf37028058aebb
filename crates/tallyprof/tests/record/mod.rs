//! `tallyprof record` on real programs. Each program in `../programs` states its right result.

mod aarch64;
mod attach;
mod calls;
mod cases;
mod children;
mod command;
mod compare;
mod emulate;
mod entries;
mod gate;
mod harm;
mod heap;
mod hooks;
mod inheritance;
pub mod instructions;
mod languages;
mod limits;
mod linking;
mod markers;
mod memory;
mod names;
mod old_glibc;
mod ordeals;
mod periods;
mod random_code;
mod real_programs;
mod rings;
mod sampling;
mod shares;
mod stray_writes;
mod tasks;
mod waits;

/// What programs that include `chores.h` need.
const FOR_CHORES: &str =
    "tallyprof header > tallyprof.h; cc -shared -fPIC -DWORK=first plugin.c -o libfirst.so";
