//! Loads the runtime into a static program, which has no loader to do it.
//!
//! The program is held with `ptrace` from its `exec` until its C library has set the thread pointer, and is then sent
//! through the runtime's start. Its file, its arguments and `/proc/self/exe` stay what they are.

mod image;
mod process;
mod thread_locals;

use std::io;
use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use tallyprof_launch::procfs;
use tallyprof_symbols::Binary;

use self::image::Image;
use self::process::HeldProcess;
use self::thread_locals::ThreadLocals;
use crate::ids::{Pid, Tid};
use crate::layout::{self, Header, Injection};
use crate::mark_layout;
use crate::stop_totals::StopTotals;
use crate::sys::shared::SharedMemory;

/// Why the runtime cannot be loaded into a static program, as far as its file shows.
pub fn refusal(binary: &Binary) -> Option<&'static str> {
    if binary.is_x86_64() { tallyprof_rewrite::refusal(binary) } else { Some("is for another CPU") }
}

/// Has the runtime at that path loaded into the program that `thread` starts next. The thread must be waiting.
pub fn begin(thread: Tid, runtime: &Path, memory: &SharedMemory, stops: &Arc<StopTotals>) -> io::Result<()> {
    let stops = Arc::clone(stops);
    let process = procfs::status(thread, "Tgid").map_or(thread, |it| it as Pid);
    let (runtime, memory, (sender, outcome)) =
        (PathBuf::from(runtime), memory.another_view()?, mpsc::channel());
    // Only the thread that attaches can act, and when it ends the kernel lets the program go.
    let work = move || match HeldProcess::attach(thread, process) {
        Ok(mut held) => {
            // These stops are no waits of the program's.
            stops.track(process);
            stops.begin(process);
            let _ = sender.send(Ok(()));
            let (has_started, since) = (held.run_through_exec().unwrap_or(false), Instant::now());
            has_started.then(|| inject(&mut held, &runtime, memory.header()));
            held.release();
            stops.end(process, since.elapsed().as_nanos() as u64);
        }
        Err(cause) => _ = sender.send(Err(cause)),
    };
    std::thread::Builder::new().name("injector".to_owned()).spawn(work)?;
    outcome.recv().map_err(io::Error::other)?
}

fn inject(held: &mut HeldProcess, runtime: &Path, header: &Header) {
    let program = Binary::open(&procfs::folder(held.pid).join("exe")).ok();
    if let Some(program) = program.filter(|it| it.is_static_program() && refusal(it).is_none())
        && load(held, &program, runtime).is_err()
        && !held.has_ended
    {
        header.programs_missed.fetch_add(1, Relaxed);
    }
}

fn load(held: &mut HeldProcess, program: &Binary, runtime: &Path) -> io::Result<()> {
    let (image, start) = (Image::parse()?, held.registers()?);
    let program_bias = start.rip.wrapping_sub(program.start());
    let mut locals = ThreadLocals::find(held, program_bias, &image)?;
    let bias = held.with_system_calls(|calls| {
        let bias = image.load(calls, runtime, locals.own_offset())?;
        locals.enlarge(calls, bias + image.thread_locals.address).map(|()| bias)
    })?;
    // A program that makes its thread's variables in another way has none of the runtime's.
    let Some(mut registers) = held.run_until_thread_pointer()? else { return Ok(()) };
    if !locals.finish(held, registers.fs_base)? {
        return Ok(());
    }
    let injection = bias + image.symbol(layout::INJECTION_SYMBOL)?;
    held.write_word(injection + offset_of!(Injection, stack_pointer) as u64, start.rsp)?;
    held.write_word(injection + offset_of!(Injection, program_bias) as u64, program_bias)?;
    held.write_word(injection + offset_of!(Injection, is_musl) as u64, program.is_static_musl().into())?;
    let (hook, sections) = (bias + image.symbol(mark_layout::HOOK_NAME)?, program.sections());
    for slots in sections.into_iter().filter(|it| it.name == mark_layout::SLOTS_SECTION) {
        slots
            .addresses
            .step_by(8)
            .try_for_each(|slot| held.write_word(program_bias.wrapping_add(slot), hook))?;
    }
    registers.rip = bias + image.symbol(layout::INJECTED_START_SYMBOL)?;
    held.set_registers(&registers)
}
