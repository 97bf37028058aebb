//! The start and the end of a process.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{self, Syscall};
use crate::gate::{GATE, Mode, enter, is_in, switch_off};
use crate::kernel::{self, call, input};
use crate::libc::{self, Next, Strings};
use crate::process::{announce, take_number};
use crate::session::Session;
use crate::thread::{InRuntime, ThreadState};
use crate::{
    blocks, clock, counting, environment, exec, handover, heap, hooks, identity, interposed, layout, linkage,
    loader, lookup, memory, modules, own_stack, sandbox, thread_start, timer, unwinding,
};

/// The largest stack that the main thread is assumed to have, whatever its limit.
const MAIN_STACK_BYTES: usize = 64 << 20;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = ensure_started;

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = at_exit;

/// The runtime asks the loader to be the first with its constructor. Only one library can be, and before
/// glibc 2.34 that is libpthread. But every other library calls this hook before its own constructors.
#[unsafe(export_name = "__gmon_start__")]
pub extern "C" fn ensure_started() {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if HAS_STARTED.load(Relaxed) || HAS_STARTED.swap(true, Relaxed) {
        return;
    }
    let early_calls = counting::EARLY_COUNT.load(Relaxed);
    own_stack::run(start);
    if let Some(session) = Session::current().filter(|_| !is_in(Mode::Off)) {
        if is_in(Mode::Starting) {
            enter(Mode::Counting);
        }
        counting::count_early_calls(session, early_calls);
        if session.header.hides_filters.load(Relaxed) != 0 {
            sandbox::expect_unseen_filter();
        }
    }
}

#[cfg(target_arch = "x86_64")]
arch::injected_start!(start_injected);

/// The recorder sends a static program here, from the system call with which it sets its thread pointer.
#[cfg(target_arch = "x86_64")]
extern "C" fn start_injected(registers: &mut arch::SystemCall) -> usize {
    ensure_started();
    registers.returns_to
}

/// The program's `argv`, where the kernel has put it.
///
/// # Safety
/// This must be the start.
unsafe fn find_arguments() -> Option<Strings> {
    // SAFETY: the arguments follow their number, and come before the environment. glibc's loader has them by name.
    unsafe {
        if linkage::is_static() {
            return Some((linkage::INJECTION.stack_pointer.load(Relaxed) as Strings).add(1));
        } else if !linkage::is_musl() {
            return lookup::next(c"_dl_argv").map(|it| *(it as *const Strings));
        }
        let end = (*(lookup::anywhere(c"__environ")? as *const Strings)).sub(1);
        (0..)
            .map(|count| end.sub(count))
            .enumerate()
            .find(|&(count, it)| *it.sub(1) as usize == count)
            .map(|it| it.1)
    }
}

/// No other thread is running yet, and no signal is blocked, since it is not known whether that is allowed.
fn start() {
    // SAFETY: this is the start.
    let (files, arguments) = unsafe {
        modules::find_program();
        (handover::inherited(), find_arguments())
    };
    // SAFETY: it takes no arguments. On x86-64 the record starts at the thread pointer.
    let own_record = |it| unsafe { core::mem::transmute::<usize, extern "C" fn() -> usize>(it) }();
    let find_record = lookup::in_c_library(c"pthread_self").filter(|_| cfg!(target_arch = "aarch64"));
    kernel::note_thread_record(find_record.map_or_else(arch::thread_pointer, own_record));
    clock::prepare();
    unwinding::prepare();
    libc::SYSCALL.resolve();
    let session = arguments.and_then(|_| Session::open(files.as_ref().map(|[_, shared]| shared)));
    interposed::bypass();
    // The first frame starts at the word before the arguments.
    memory::prepare((arguments.unwrap_or_default() as u64).wrapping_sub(8));
    let Some(arguments) = arguments else { return switch_off() };
    if files.is_some() {
        // SAFETY: the kernel puts the environment after the null that ends the arguments.
        unsafe { environment::blank_own_entry(arguments.add(environment::as_slice(arguments).len() + 1)) };
    }
    match session.filter(|session| !session.is_closed()).zip(InRuntime::enter(ThreadState::current())) {
        Some((session, in_runtime)) => join(session, &in_runtime, arguments),
        None => switch_off(),
    }
    // Also after the recording, when children must not look for the runtime any more.
    // SAFETY: see above.
    let hook_exec = || unsafe { exec::hook_c_library() };
    if !linkage::is_static() && ThreadState::current().uncounted(hook_exec).is_none() {
        session.inspect(|session| session.warn(layout::WARNING_NO_LOADER_HOOK));
    }
}

fn join(session: Session, in_runtime: &InRuntime<'_>, arguments: Strings) {
    static REGISTER_ATFORK: Next = Next::new(c"__register_atfork");
    static ATFORK: Next = Next::new(c"pthread_atfork");
    let (signal_mask, is_static) = (kernel::set_signal_mask(!0), linkage::is_static());
    environment::prepare();
    memory::prepare_probes(session);
    // SAFETY: the gate is one whole page of ours.
    let _ = unsafe { call(Syscall::Madvise, [input(&GATE), size_of_val(&GATE), kernel::MADV_WIPEONFORK]) };
    if !is_static {
        thread_start::prepare(session);
        let register = if linkage::is_musl() { &ATFORK } else { &REGISTER_ATFORK };
        // SAFETY: the handler takes no arguments and is never unloaded.
        unsafe { register.call([0, 0, thread_start::after_fork as *const () as usize, 0]) };
    }
    // The arguments lie just above the first frame.
    in_runtime.thread.set_stack(arguments as usize, MAIN_STACK_BYTES);
    identity::note_start(session);
    take_number(session, in_runtime);
    // Before patching, so that the time for that is sampled too. A static program is safe from it only afterwards.
    (!is_static).then(|| timer::start(session, in_runtime.thread));
    hooks::prepare();
    blocks::prepare(session, in_runtime.thread);
    // SAFETY: these are the program's own arguments, and this is its only thread.
    if unsafe { loader::start(session, arguments) }.is_none() {
        kernel::set_signal_mask(signal_mask);
        session.header.programs_missed.fetch_add(1, Relaxed);
        return switch_off();
    }
    is_static.then(|| timer::start(session, in_runtime.thread));
    announce(session, in_runtime);
    modules::for_each_object(|object| memory::note_module(session, object));
    heap::start(session);
    // The C library sees to the other threads.
    kernel::set_signal_mask(signal_mask & !timer::signal_bit());
}

extern "C" fn at_exit() {
    loader::at_exit();
    timer::note_age(ThreadState::current());
}
