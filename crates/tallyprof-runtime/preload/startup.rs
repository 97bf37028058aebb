//! The start and the end of a process.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{self, Syscall};
use crate::gate::{self, GATE, Mode, enter, is_in, switch_off};
use crate::kernel::{self, call, input};
use crate::libc::{self, Next, Strings};
use crate::process::{announce, take_number, with_session};
use crate::session::Session;
use crate::thread::{InRuntime, ThreadState};
use crate::{
    blocks, clock, counting, environment, exec, handover, heap, identity, interposed, layout, loader, lookup,
    memory, modules, own_stack, sandbox, thread_start, timer, unwinding,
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

/// No other thread is running yet, and no signal is blocked, since it is not known whether that is allowed.
fn start() {
    clock::prepare();
    unwinding::prepare();
    libc::SYSCALL.resolve();
    // SAFETY: this is the start. glibc's loader has that variable, which holds the program's `argv`.
    let (files, arguments) =
        unsafe { (handover::inherited(), lookup::next(c"_dl_argv").map(|it| *(it as *const Strings))) };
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
    if ThreadState::current().uncounted(|| unsafe { exec::hook_c_library() }).is_none() {
        session.inspect(|session| session.warn(layout::WARNING_NO_LOADER_HOOK));
    }
}

fn join(session: Session, in_runtime: &InRuntime<'_>, arguments: Strings) {
    static REGISTER_ATFORK: Next = Next::new(c"__register_atfork");
    let signal_mask = kernel::set_signal_mask(!0);
    environment::prepare();
    memory::prepare_probes(session);
    thread_start::prepare(session);
    // SAFETY: the gate is one whole page of ours; the handler takes no arguments and is never unloaded.
    unsafe {
        let _ = call(Syscall::Madvise, [input(&GATE), arch::PAGE_BYTES, kernel::MADV_WIPEONFORK]);
        REGISTER_ATFORK.call([0, 0, after_fork as *const () as usize, 0]);
    }
    // The arguments lie just above the first frame.
    in_runtime.thread.set_stack(arguments as usize, MAIN_STACK_BYTES);
    identity::note_start(session);
    take_number(session, in_runtime);
    // Before patching, so that the time for that is sampled too.
    timer::start(session, in_runtime.thread);
    blocks::prepare(session, in_runtime.thread);
    // SAFETY: these are the program's own arguments, and this is its only thread.
    unsafe { loader::start(session, arguments) };
    announce(session, in_runtime);
    modules::for_each_object(|object| memory::note_module(session, object));
    heap::start(session);
    // glibc sees to the other threads.
    kernel::set_signal_mask(signal_mask & !timer::SIGNAL_BIT);
}

extern "C" fn after_fork() {
    // The kernel has not cleared the gate if it is older than 4.14, or a filter kept us from asking.
    [&GATE.process, &GATE.stacks].into_iter().for_each(|word| word.store(0, Relaxed));
    gate::close();
    thread_start::forget_starting_threads();
    with_session(|_, _| {});
}

extern "C" fn at_exit() {
    loader::at_exit();
    timer::note_age(ThreadState::current());
}
