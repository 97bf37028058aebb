//! `tallyprof record` on real programs. Each program in `../programs` states its right result.

#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu"))]

mod cases;
mod command;
mod hooks;
mod lab;
mod languages;
mod recording;
mod sampling;
