//! What markers call. A mark is only written down here, with its time and a copy of its name: the
//! recorder pairs and adds them, so there is no table to fill or lock to take.

use core::cell::Cell;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU64, compiler_fence};

use crate::gate::GATE;
use crate::kernel::{self, Pages};
use crate::layout::Message;
use crate::mark_layout::{self as marks, Head, LARGEST_LOG_BYTES, LONGEST_TEXT};
use crate::session::Session;
use crate::{arch, blocks, clock, gs_base, identity, memory, process};

/// Logs grow from this, which holds the longest mark, so that a thread with few marks takes little.
const FIRST_LOG_BYTES: usize = 4 << 10;
const BACKLOG_TO_WAKE: u64 = 1 << 20;
const BACKLOG_TO_WAIT: u64 = 32 << 20;
const DEFERRED_BYTES: usize = 1 << 20;

/// A thread's present log. Starts as zeros.
pub struct MarkLog {
    /// The count of filled words. They follow it.
    start: Cell<*mut u64>,
    filled: Cell<usize>,
    capacity: Cell<usize>,
    /// The process that posted it. A forked child must not write in its parent's.
    process: Cell<u64>,
    is_writing: Cell<bool>,
    /// The marks of signal handlers that have interrupted a marker, which adds them to the log after its own.
    deferred: Cell<*mut u64>,
    deferred_words: Cell<usize>,
}

arch::per_thread!(MarkLog, const 0);

impl MarkLog {
    #[inline(always)]
    fn is_ours(&self) -> bool {
        self.process.get() == GATE.process.load(Relaxed)
    }

    /// Where the next mark goes, if it can have so many words.
    #[inline(always)]
    fn take(&self, words: usize) -> Option<*mut u64> {
        let has_room = (self.filled.get() + words <= self.capacity.get() && self.is_ours()) || renew(self);
        has_room.then(|| self.start.get().wrapping_add(1 + self.filled.replace(self.filled.get() + words)))
    }

    /// # Safety
    /// There must be a log, with whole marks in all that was taken.
    #[inline(always)]
    unsafe fn publish(&self) {
        // SAFETY: passed on to the caller.
        unsafe { AtomicU64::from_ptr(self.start.get()).store(self.filled.get() as u64, Release) };
    }
}

/// # Safety
/// `name` must have `name_bytes` bytes, and a tag's `text` must have `value`.
#[unsafe(no_mangle)]
unsafe extern "C" fn tallyprof_own_mark_v1(
    kind: u32,
    name: *const u8,
    name_bytes: usize,
    value: u64,
    text: *const u8,
) {
    // SAFETY: passed on to the caller.
    unsafe {
        match kind {
            marks::PHASE_BEGIN..=marks::CYCLE_END if gs_base::counts_blocks() => {
                write_and_follow(kind, name, name_bytes)
            }
            // A copy for each of the two, in which all but the name is known.
            marks::PHASE_BEGIN if name_bytes <= LONGEST_TEXT => {
                write(marks::PHASE_BEGIN, (name, name_bytes), 0, (text, 0))
            }
            marks::PHASE_END if name_bytes <= LONGEST_TEXT => {
                write(marks::PHASE_END, (name, name_bytes), 0, (text, 0))
            }
            _ => write_any(kind, name, name_bytes, value, text),
        }
    }
}

/// # Safety
/// As for the hook.
#[inline(never)]
#[unsafe(export_name = "tallyprof_own_any_mark")]
unsafe fn write_any(kind: u32, name: *const u8, name_bytes: usize, value: u64, text: *const u8) {
    let text_bytes = if kind == marks::TAG { value as usize } else { 0 };
    if name_bytes.max(text_bytes) > LONGEST_TEXT {
        note(marks::WARNING_TEXT_CUT);
    }
    let (name, text) = ((name, name_bytes.min(LONGEST_TEXT)), (text, text_bytes.min(LONGEST_TEXT)));
    match kind {
        // SAFETY: passed on to the caller.
        marks::PHASE_BEGIN..=marks::TAG => unsafe { write(kind, name, value, text) },
        marks::PAUSE..=marks::RESET => control(kind),
        _ => {}
    }
}

/// Counts carry no time, so each set of phases has counters of its own.
///
/// # Safety
/// As for the hook.
#[inline(never)]
#[unsafe(export_name = "tallyprof_own_phase_mark")]
unsafe fn write_and_follow(kind: u32, name: *const u8, name_bytes: usize) {
    // SAFETY: passed on to the caller. A key has 8 bytes.
    unsafe {
        write_any(kind, name, name_bytes, 0, name);
        let name = if name_bytes == 0 {
            &[]
        } else {
            core::slice::from_raw_parts(name, name_bytes.min(LONGEST_TEXT))
        };
        if let Some(key) = blocks::follow_mark(kind, name) {
            write(marks::PHASE_KEY, ((&raw const key).cast(), 8), 0, (name.as_ptr(), 0));
        }
    }
}

#[cold]
fn note(warning: u64) {
    Session::current().into_iter().for_each(|session| session.warn(warning));
}

type Bytes = (*const u8, usize);

/// # Safety
/// Both strings must be readable, and no longer than [`LONGEST_TEXT`].
#[inline(always)]
unsafe fn write(kind: u32, name: Bytes, value: u64, text: Bytes) {
    let (log, head) = (MarkLog::current(), Head::new(kind, name.1, text.1));
    if log.is_writing.get() || log.deferred_words.get() != 0 {
        // SAFETY: passed on to the caller.
        return unsafe { defer(log, head, name, value, text) };
    }
    log.is_writing.set(true);
    compiler_fence(SeqCst);
    // The work of writing stays outside the stretch that is measured.
    let is_end = matches!(kind, marks::PHASE_END | marks::CYCLE_END);
    let ended_ns = is_end.then(clock::now_ns);
    if let Some(mark) = log.take(head.word_offsets()[2]) {
        // SAFETY: the log is this thread's, stays mapped, and has room for the mark.
        unsafe {
            fill_in(mark, head, name, value, text);
            let now_ns = ended_ns.unwrap_or_else(clock::now_ns);
            compiler_fence(SeqCst);
            // A thread's marks are in order of time.
            let next_ns = (log.deferred_words.get() != 0).then(|| log.deferred.get().add(1).read());
            mark.add(1).write(next_ns.map_or(now_ns, |it| it.min(now_ns)));
            log.publish();
        }
    }
    compiler_fence(SeqCst);
    log.is_writing.set(false);
    compiler_fence(SeqCst);
    if log.deferred_words.get() != 0 {
        add_deferred(log);
    }
}

/// All but the time.
///
/// # Safety
/// As for [`write`], and `mark` must have room.
#[inline(always)]
unsafe fn fill_in(mark: *mut u64, head: Head, name: Bytes, value: u64, text: Bytes) {
    let [name_at, text_at, _] = head.word_offsets();
    // SAFETY: passed on to the caller.
    unsafe {
        mark.write(head.0);
        if name_at > 2 {
            mark.add(2).write(value);
        }
        copy_padded(name, mark.add(name_at));
        copy_padded(text, mark.add(text_at));
    }
}

/// # Safety
/// As for [`write`].
#[cold]
#[inline(never)]
unsafe fn defer(log: &MarkLog, head: Head, name: Bytes, value: u64, text: Bytes) {
    let signal_mask = kernel::set_signal_mask(!0);
    if log.deferred.get().is_null() {
        log.deferred
            .set(Pages::new(DEFERRED_BYTES).map_or(core::ptr::null_mut(), |it| it.into_raw().0.cast()));
    }
    let (at, words) = (log.deferred_words.get(), head.word_offsets()[2]);
    if log.deferred.get().is_null() || 8 * (at + words) > DEFERRED_BYTES {
        note(marks::WARNING_MARK_INTERRUPTED);
    } else {
        // SAFETY: there is room, and the log is this process's.
        unsafe {
            fill_in(log.deferred.get().add(at), head, name, value, text);
            log.deferred.get().add(at + 1).write(clock::now_ns());
            if log.capacity.get() != 0 && log.is_ours() {
                AtomicU64::from_ptr(log.start.get()).fetch_or(marks::HAS_DEFERRED, Relaxed);
            }
        }
        log.deferred_words.set(at + words);
    }
    kernel::set_signal_mask(signal_mask);
}

#[cold]
#[inline(never)]
fn add_deferred(log: &MarkLog) {
    let (signal_mask, mut done) = (kernel::set_signal_mask(!0), 0);
    // SAFETY: `defer` has mapped the pages, and has written whole marks there.
    unsafe {
        while done < log.deferred_words.get() {
            let from = log.deferred.get().add(done);
            let words = Head(from.read()).word_offsets()[2];
            if let Some(mark) = log.take(words) {
                (0..words).for_each(|index| mark.add(index).write_volatile(from.add(index).read()));
                log.publish();
            }
            done += words;
        }
        let pages = log.deferred.replace(core::ptr::null_mut());
        log.deferred_words.set(0);
        drop(Pages::from_raw(pages.cast(), DEFERRED_BYTES));
    }
    kernel::set_signal_mask(signal_mask);
}

/// Reads no byte past the string, and costs a short one two loads.
///
/// # Safety
/// The string must be readable, and `out` must have room for it in whole words.
#[inline(always)]
unsafe fn copy_padded((from, bytes): Bytes, out: *mut u64) {
    // SAFETY: passed on to the caller. Each load ends at or before the string's end.
    unsafe {
        let word = |at: usize| from.add(at).cast::<u64>().read_unaligned();
        let half = |at: usize| u64::from(from.add(at).cast::<u32>().read_unaligned()) << (8 * at);
        let byte = |at: usize| u64::from(from.add(at).read()) << (8 * at);
        match bytes {
            0 => {}
            1..4 => out.write(byte(0) | byte(bytes / 2) | byte(bytes - 1)),
            4..8 => out.write(half(0) | half(bytes - 4)),
            _ => {
                let last = (bytes - 1) / 8;
                // Volatile, or the loop becomes a call of `memcpy`, which is slow to start.
                (0..last).for_each(|index| out.add(index).write_volatile(word(8 * index)));
                out.add(last).write(word(bytes - 8) >> (8 * (8 * last + 8 - bytes)));
            }
        }
    }
}

/// Returns whether there is a new log.
#[cold]
#[inline(never)]
fn renew(log: &MarkLog) -> bool {
    let mut is_renewed = false;
    process::with_session(|session, in_runtime| {
        let bytes =
            (log.capacity.get() * 8 * 3).next_power_of_two().clamp(FIRST_LOG_BYTES, LARGEST_LOG_BYTES);
        let body_bytes = bytes - size_of::<Message>();
        let draft = identity::register(session, in_runtime)
            .and_then(|_| session.draft_essential(marks::MESSAGE_MARKS, body_bytes));
        let Some(draft) = draft else { return };
        log.start.set(draft.body().cast());
        // SAFETY: the body is ours, and aligned.
        unsafe { log.start.get().write(0) };
        log.filled.set(0);
        log.capacity.set(body_bytes / 8 - 1);
        log.process.set(GATE.process.load(Relaxed));
        is_renewed = true;
        match session.post(draft) {
            ..BACKLOG_TO_WAKE => {}
            BACKLOG_TO_WAKE..BACKLOG_TO_WAIT => session.wake_recorder(),
            _ => wait_for_room(session),
        }
    });
    is_renewed
}

fn wait_for_room(session: Session) {
    session.warn(marks::WARNING_MARKS_WAITED);
    if !session.await_recorder() {
        session.give_up_if_abandoned();
    }
}

/// Waits until the recorder has read the counts so far, since they carry no time.
fn control(kind: u32) {
    process::with_session(|session, _| {
        match kind {
            marks::RESET => memory::reset(session),
            _ => memory::set_paused(session, kind == marks::PAUSE),
        }
        let Some(draft) = session.draft_essential(marks::MESSAGE_CONTROL, size_of::<u64>()) else { return };
        // SAFETY: the body is ours, aligned and of this size.
        unsafe { draft.body().cast::<u64>().write(kind.into()) };
        session.post(draft);
        if !session.await_recorder() {
            session.warn(marks::WARNING_CONTROL_LATE);
            session.give_up_if_abandoned();
        }
    });
}
