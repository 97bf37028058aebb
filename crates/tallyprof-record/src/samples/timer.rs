//! The samples that the runtime's timer posts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tallyprof_symbols::{Cpu, Registers};

use crate::event::{OuterStack, Sample, Source, SpaceId};
use crate::layout;
use crate::runtime::message::{Received, thread_name};
use crate::sys::shared::SharedMemory;

/// `None` if the message is damaged.
pub fn read_sample(
    memory: &SharedMemory,
    message: &Received,
    is_traced: bool,
    stack_top: u64,
) -> Option<Sample> {
    let sample = memory.get::<layout::Sample>(message.body)?;
    let fixed_bytes = size_of::<layout::Sample>() as u64;
    let stack_bytes =
        message.body_bytes.checked_sub(fixed_bytes).filter(|&it| it <= layout::STACK_COPY_BYTES)?;
    let top_bytes = sample.top_bytes.load(Relaxed);
    let (stack_bytes, stack) = (stack_bytes.checked_sub(top_bytes)?, message.body + fixed_bytes);
    let top = OuterStack {
        start: stack_top.wrapping_sub(top_bytes),
        bytes: memory.copy(stack + stack_bytes, top_bytes)?,
    };
    Some(Sample {
        space: SpaceId::Runtime(message.process),
        task: message.task,
        source: Source::Timer { age_ns: sample.age_ns.load(Relaxed), is_traced },
        time_ns: message.time_ns,
        weight_ns: sample.weight_ns.load(Relaxed),
        in_kernel: sample.in_kernel.load(Relaxed) != 0,
        registers: Some(Registers::new(Cpu::NATIVE, |register| sample.registers[register].load(Relaxed))),
        stack: memory.copy(stack, stack_bytes)?,
        kernel_stack: Vec::new(),
        thread_name: Some(thread_name(&sample.name)),
        outer_stack: (top_bytes > 0).then(|| Arc::new(top)),
        phases: Vec::new(),
    })
}
