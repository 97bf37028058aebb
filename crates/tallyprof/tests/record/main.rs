//! `tallyprof record` on real programs. Each program in `../programs` states its right result.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

mod calls;
mod cases;
mod command;
mod compare;
mod entries;
mod hooks;
mod lab;
mod languages;
mod random_code;
mod real_programs;
mod recording;
mod sampling;
