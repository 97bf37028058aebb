//! The threads and processes that a program makes with a system call.

use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{self, SystemCall};
use crate::gate::GATE;
use crate::kernel::{self, input};
use crate::plan_layout::{AfterHook, calls};
use crate::session::Session;
use crate::thread::{HAS_MADE_THREADS, NO_TABLE, ThreadState};
use crate::{
    blocks, counters, gs_base, identity, layout, linkage, memory, modules, own_stack, process, thread_start,
    timer,
};

const CLONE_VM: usize = 0x100;
const CLONE_VFORK: usize = 0x4000;
const CLONE_SETTLS: usize = 0x8_0000;
/// What glibc and musl pass to `clone` for a thread.
const THREADS: [usize; 2] = [0x3d_0f00, 0x7d_0f00];
const GLIBC_FORK: usize = 0x120_0011;

#[derive(Default)]
struct Request {
    flags: usize,
    stack_top: usize,
    /// 0 if the call does not say.
    stack_bytes: usize,
    thread_pointer: usize,
}

impl Request {
    fn read(number: u32, [a, b, _, _, e, _]: [usize; 6]) -> Option<Request> {
        match number {
            // The new thread pops a word or two, and then has its first return address there.
            calls::CLONE => Some(Request {
                flags: a,
                stack_top: b.wrapping_add(16) & !15,
                stack_bytes: 0,
                thread_pointer: e,
            }),
            calls::CLONE3 if a == 0 || b < 64 || !kernel::is_readable(a) => None,
            calls::CLONE3 => {
                // SAFETY: the kernel has just read the start of this `struct clone_args`.
                let [flags, .., stack, stack_bytes, thread_pointer] =
                    unsafe { (a as *const [usize; 8]).read_unaligned() };
                Some(Request {
                    flags,
                    stack_top: stack.wrapping_add(stack_bytes),
                    stack_bytes,
                    thread_pointer,
                })
            }
            _ => Some(Request::default()),
        }
    }

    /// That of the thread to be, if the C library has given it the runtime's variables.
    fn state(&self) -> Option<&ThreadState> {
        let address = self.thread_pointer.wrapping_add(ThreadState::offset());
        let is_there =
            self.flags & CLONE_SETTLS != 0 && address.is_multiple_of(64) && kernel::is_readable(address);
        // SAFETY: its first word has just been read, and only a state starts so. No thread uses it yet.
        unsafe {
            (is_there && *(address as *const usize) == input(&NO_TABLE)).then(|| &*(address as *const _))
        }
    }
}

pub fn before(session: Session, number: u32, arguments: [usize; 6]) -> AfterHook {
    let Some(request) = Request::read(number, arguments) else { return AfterHook::Make };
    match request.flags & (CLONE_VM | CLONE_VFORK) {
        0 => AfterHook::MakeWithChild,
        CLONE_VM if !linkage::is_static() && THREADS.contains(&request.flags) => AfterHook::MakeWithChild,
        CLONE_VM => match request.state().filter(|_| linkage::is_static()) {
            Some(state) => {
                HAS_MADE_THREADS.store(true, Relaxed);
                let [start, bytes] = ThreadState::current().last_unprotected.get();
                let made = Some(request.stack_top.wrapping_sub(start)).filter(|&it| it <= bytes);
                // A `clone3` that was refused may have told it.
                let told = request.stack_bytes.max(state.stack_bytes.get());
                state.set_stack(request.stack_top, if told != 0 { told } else { made.unwrap_or(0) });
                AfterHook::MakeWithChild
            }
            None => {
                linkage::is_static()
                    .then(|| thread_start::note_bare_thread(request.flags & CLONE_SETTLS != 0));
                if gs_base::counts_blocks() {
                    session.warn(layout::WARNING_BARE_THREAD);
                    own_stack::run(|| blocks::give_up_accesses(session));
                }
                AfterHook::Make
            }
        },
        // The parent waits meanwhile, so the child may add to its counters.
        _ => AfterHook::Make,
    }
}

/// The first thing that a new thread or process does.
#[unsafe(export_name = "tallyprof_own_child")]
pub extern "C" fn in_child(call: &mut SystemCall) -> AfterHook {
    let (Some(session), thread) = (Session::current(), ThreadState::current()) else {
        return AfterHook::Make;
    };
    let is_thread =
        thread.first_counters.get().is_none() && thread.tid.get() == 0 && GATE.process.load(Relaxed) != 0;
    if is_thread {
        own_stack::run(|| begin_thread(session, thread));
    } else if gs_base::counts_blocks() {
        own_stack::run(|| blocks::in_forked_child(session, thread));
        // A shared C library has yet to set up the list by which a thread's end is noticed, and then calls the runtime.
        if linkage::is_static() || (!linkage::is_musl() && call.arguments[0] != GLIBC_FORK) {
            process::with_session(|_, _| {});
        }
    } else {
        thread_start::after_fork();
    }
    AfterHook::Make
}

fn begin_thread(session: Session, thread: &ThreadState) {
    gs_base::counts_blocks().then(|| counters::begin(session, thread));
    if linkage::is_static() {
        process::with_session_here(|session, in_runtime| {
            timer::start(session, thread);
            identity::register(session, in_runtime);
            if memory::is_active() && thread.stack_bytes.get() != 0 {
                let bottom = thread.stack_top.get() - thread.stack_bytes.get();
                let bytes = arch::thread_pointer().saturating_sub(bottom).min(2 * thread.stack_bytes.get());
                memory::add_thread_stack(session, find_routine(thread), bytes as u64);
            }
        });
    }
}

/// musl puts it on the new stack, and glibc in its record of the thread. Neither has other addresses of code before it.
fn find_routine(thread: &ThreadState) -> u64 {
    let (start, words) =
        if linkage::is_musl() { (thread.stack_top.get(), 4) } else { (arch::thread_pointer(), 256) };
    // SAFETY: the stack is followed by the thread's variables, and the record is larger than this.
    let mut words = (0..words).map(|index| unsafe { *(start as *const u64).add(index) });
    let is_code = |&word: &u64| {
        let mut is_found = false;
        modules::with_code_at(word, |_, _| is_found = true);
        is_found
    };
    words.find(is_code).unwrap_or(0)
}
