//! Chooses the array that a thread's blocks count in, by its phases and by the functions of `--within` on its stack.
//!
//! Such a function is open from its entry until the stack pointer has risen above its return address. That one rule
//! covers returns, tail calls, exceptions and `longjmp`. Recursion leaves the outermost call open.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU64, compiler_fence};

use crate::kernel::{Pages, input};
use crate::layout::{WARNING_MANY_PHASES, WARNING_NO_MEMORY, WARNING_STACK_SWITCHED};
use crate::mark_layout::{CYCLE_BEGIN, CYCLE_END, PHASE_BEGIN, PHASE_END};
use crate::plan_layout::{CHECKING, Counters, FIRST_COUNTER, MOST_OPEN, RETURNING};
use crate::session::Session;
use crate::thread::ThreadState;
use crate::{arch, counters, gs_base};

/// As deep as the recorder follows them.
const MOST_VISITS: usize = 4096;
/// No stack is taken to be deeper.
const DEEPEST_STACK_BYTES: usize = 1 << 30;

/// Stands for the cycle that began last in this process, or 0.
static LATEST_CYCLE: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy)]
struct OpenCall {
    /// The place of its total in an array.
    total: u32,
    /// Where its return address is, and that address.
    stack_pointer: usize,
    returns_to: usize,
}

/// A phase or a cycle that the thread is in.
#[derive(Clone, Copy)]
struct Visit {
    name: u64,
    /// Stands for the name in its cycle.
    row: u64,
    is_cycle: bool,
    cycle_before: u64,
    /// Stands for the set of rows up to here.
    key: u64,
}

/// Starts as zeros.
struct Context {
    /// The stack pointer of the hook that is changing it, or 0.
    changer: usize,
    open_calls: usize,
    visits: usize,
    phase_key: u64,
    open: [OpenCall; MOST_OPEN - 1],
    visited: [Visit; MOST_VISITS],
}

pub struct ContextLink(Cell<*mut Context>);

arch::per_thread!(ContextLink, const 0);

/// Runs `change`, unless it would be a signal handler's in the middle of another.
fn with_context<T>(change: impl FnOnce(&mut Context, Session, &ThreadState) -> T) -> Option<T> {
    let (link, thread) = (&ContextLink::current().0, ThreadState::current());
    let session = Session::current().filter(|_| !thread.is_in_runtime() && !gs_base::is_the_programs())?;
    if link.get().is_null() {
        let Some(pages) = Pages::new(size_of::<Context>()) else {
            session.warn(WARNING_NO_MEMORY);
            return None;
        };
        link.set(pages.into_raw().0.cast());
    }
    let (context, here) = (link.get(), input(&thread));
    // SAFETY: the pages are this thread's, and zeros are valid. A handler that has left by `longjmp` left `changer`
    // set, to a place that is no longer above the stack pointer.
    unsafe {
        let changer = &raw mut (*context).changer;
        if changer.read_volatile() > here {
            return None;
        }
        changer.write_volatile(here);
        compiler_fence(SeqCst);
        let result = change(&mut *context, session, thread);
        compiler_fence(SeqCst);
        changer.write_volatile(0);
        Some(result)
    }
}

pub fn end_thread() {
    let link = &ContextLink::current().0;
    // SAFETY: the pages are this thread's, which is not inside `with_context`.
    unsafe {
        if link.get().as_ref().is_some_and(|context| context.open_calls == 0) {
            drop(Pages::from_raw(link.replace(core::ptr::null_mut()).cast(), size_of::<Context>()));
        }
    }
}

/// The child of a fork is within the same functions, but in no phase. It has only its first array.
pub fn restart(session: Session, thread: &ThreadState) {
    LATEST_CYCLE.store(0, Relaxed);
    // SAFETY: the pages are this thread's, which is not inside `with_context`.
    let Some(context) = (unsafe { ContextLink::current().0.get().as_mut() }) else { return };
    (context.visits, context.phase_key) = (0, 0);
    (0..=context.open_calls).for_each(|index| context.show_open(thread, index));
    context.choose_array(session, thread);
}

/// `Hook::Within`, with the program's stack pointer.
pub extern "C" fn cross(event: u32, stack_pointer: usize) {
    with_context(|context, session, thread| {
        let is_entry = event >= FIRST_COUNTER;
        // SAFETY: at a function's entry, its return address is there.
        let returns_to = if is_entry { unsafe { *(stack_pointer as *const usize) } } else { 0 };
        let top = thread.stack_top.get();
        let has_ended = |call: &OpenCall| match event {
            // A handler on a signal stack, or a coroutine that the function runs.
            _ if call.stack_pointer <= top && stack_pointer > top => false,
            RETURNING => stack_pointer >= call.stack_pointer,
            CHECKING => stack_pointer > call.stack_pointer,
            _ => (stack_pointer, returns_to != call.returns_to) > (call.stack_pointer, false),
        };
        let open = &context.open[..context.open_calls];
        let left = open.iter().rposition(|call| !has_ended(call)).map_or(0, |index| index + 1);
        let opens = is_entry && open[..left].iter().all(|call| call.total != event);
        if open[left..]
            .iter()
            .any(|call| stack_pointer.wrapping_sub(call.stack_pointer) > DEEPEST_STACK_BYTES)
        {
            session.warn(WARNING_STACK_SWITCHED);
        }
        if left == open.len() && !opens {
            return;
        }
        context.add_to_totals(session, thread);
        context.open_calls = left;
        context.show_open(thread, left);
        match context.open.get_mut(left).filter(|_| opens) {
            Some(slot) => {
                *slot = OpenCall { total: event, stack_pointer, returns_to };
                context.open_calls += 1;
                [left + 1, left].into_iter().for_each(|index| context.show_open(thread, index));
            }
            None if opens => session.warn(WARNING_NO_MEMORY),
            None => {}
        }
        context.choose_array(session, thread);
    });
}

/// Follows a mark as the recorder will. Returns the key of the thread's phases, if the recorder may not know it yet.
pub fn follow_mark(kind: u32, name: &[u8]) -> Option<u64> {
    let mix = |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let name = name.iter().fold(1, |hash, &byte| mix(hash, byte.into()));
    with_context(|context, session, thread| {
        let visited = &mut context.visited[..context.visits];
        let is_cycle = matches!(kind, CYCLE_BEGIN | CYCLE_END);
        let begun = visited.iter().rposition(|visit| (visit.name, visit.is_cycle) == (name, is_cycle));
        let unchanged = begun.filter(|_| matches!(kind, PHASE_END | CYCLE_END)).unwrap_or(visited.len());
        match (kind, begun) {
            (PHASE_BEGIN | CYCLE_BEGIN, _) => {
                let own_cycle = visited.iter().rfind(|visit| visit.is_cycle).map(|visit| visit.row);
                let cycle_before = LATEST_CYCLE.load(Relaxed);
                let row = mix(own_cycle.unwrap_or(if is_cycle { 0 } else { cycle_before }), name);
                *context.visited.get_mut(context.visits)? =
                    Visit { name, row, is_cycle, cycle_before, key: 0 };
                context.visits += 1;
                if is_cycle {
                    LATEST_CYCLE.store(row, Relaxed);
                }
            }
            (PHASE_END | CYCLE_END, Some(begun)) => {
                let ended = visited[begun];
                if is_cycle {
                    LATEST_CYCLE.store(ended.cycle_before, Relaxed);
                }
                // Those of its kind that began inside it end with it.
                context.visits = begun;
                for index in begun + 1..visited.len() {
                    visited[context.visits] = visited[index];
                    context.visits += usize::from(visited[index].is_cycle != is_cycle);
                }
            }
            (CYCLE_END, None) => LATEST_CYCLE.store(0, Relaxed),
            _ => return None,
        }
        let key_of = |visited: &[Visit]| visited.last().map_or(0, |visit| visit.key);
        for index in unchanged..context.visits {
            let (outer, row) = (&context.visited[..index], context.visited[index].row);
            let is_repeat = outer.iter().any(|visit| visit.row == row);
            context.visited[index].key = if is_repeat { key_of(outer) } else { mix(key_of(outer), row) };
        }
        let key = key_of(&context.visited[..context.visits]);
        context.add_to_totals(session, thread);
        context.phase_key = key;
        // Outside the functions of `--within`, its array is made later.
        let is_new =
            context.choose_array(session, thread) || thread.counters.get()?.is_outside.load(Relaxed) != 0;
        (is_new && key != 0).then_some(key)
    })?
}

impl Context {
    /// Lets the recorder see the open functions, as the process may be killed in them.
    fn show_open(&self, thread: &ThreadState, index: usize) {
        let total = self.open[..self.open_calls].get(index).map_or(0, |call| call.total);
        thread
            .first_counters
            .get()
            .and_then(|(first, _)| first.open.get(index))
            .inspect(|it| it.store(total, Relaxed));
    }

    fn add_to_totals(&self, session: Session, thread: &ThreadState) {
        let Some(counters) = thread.counters.get().filter(|_| self.open_calls > 0) else { return };
        let pending = counters.pending.iter().map(arch::take_word).fold(0, u64::wrapping_add);
        let totals = self.open[..self.open_calls]
            .iter()
            .filter_map(|call| counters::get(session, counters, call.total));
        totals.for_each(|total| arch::add_to_word(total, pending));
    }

    /// Returns whether the array is new.
    fn choose_array(&self, session: Session, thread: &ThreadState) -> bool {
        let Some((first, _)) = thread.first_counters.get() else { return false };
        let innermost = self.open[..self.open_calls].last();
        let fallback = || -> Option<(&'static Counters, bool)> {
            session.warn(if self.phase_key == 0 { WARNING_NO_MEMORY } else { WARNING_MANY_PHASES });
            counters::for_phases(session, first, 0)
        };
        let (chosen, is_new) = match innermost.is_none() && first.is_outside.load(Relaxed) != 0 {
            true => (first, false),
            false => counters::for_phases(session, first, self.phase_key)
                .or_else(fallback)
                .unwrap_or((first, false)),
        };
        chosen.stack_limit.store(innermost.map_or(u64::MAX, |call| call.stack_pointer as u64), Relaxed);
        thread.count_in(Some(chosen));
        is_new
    }
}
