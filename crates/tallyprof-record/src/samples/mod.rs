//! Sampled CPU time: three samplers (perf, the timer and the tracer), one unwinder, and the weight of each sample.

pub mod attribution;
mod frame_pointer;
pub mod frames;
mod link_register;
mod live_stack;
pub mod outer_stack;
pub mod perf;
pub mod setup;
pub mod skid;
pub mod thread_info;
pub mod timer;
#[cfg_attr(target_arch = "aarch64", path = "no_tracer.rs")]
pub mod tracer;
pub mod unwind;
pub mod weights;
