//! Follows the system calls that change the address space. The recorder supplies their numbers.

use std::sync::atomic::Ordering::Relaxed;

use crate::layout::{PAGE_BYTES, setting, state};
use crate::process;
use crate::shared::{self, get};
use crate::space::Span;

const EXECUTABLE: u64 = 4;
const ERRORS: std::ops::Range<i64> = -4095..0;

/// A call under way.
pub enum Call {
    Map([u64; 6]),
    Move { old: Span, new_bytes: u64 },
    Break,
    Exec,
}

fn end(start: u64, bytes: u64) -> u64 {
    start.saturating_add(bytes).checked_next_multiple_of(PAGE_BYTES).unwrap_or(u64::MAX)
}

/// Addresses are given up now, since another thread may get them before this one returns.
fn give_up(start: u64, bytes: u64) -> Option<Span> {
    let space = &mut process::lock().space;
    let old = Span { start, end: end(start, bytes), ..space.span(start) };
    (start.is_multiple_of(PAGE_BYTES) && bytes > 0).then(|| space.remove(old.start, old.end)).map(|()| old)
}

pub fn enter(number: u64, arguments: [u64; 6]) -> Option<Call> {
    // Those of a 32-bit program come with their sign extended.
    let arguments = arguments.map(|argument| argument & get(setting::ADDRESS_MASK));
    let is = |call| number == get(call);
    if is(setting::MUNMAP) {
        give_up(arguments[0], arguments[1]);
        None
    } else if is(setting::MREMAP) {
        Some(Call::Move { old: give_up(arguments[0], arguments[1])?, new_bytes: arguments[2] })
    } else if is(setting::EXECVE) || is(setting::EXECVEAT) {
        shared::header(state::EXECS).fetch_add(1, Relaxed);
        Some(Call::Exec)
    } else if is(setting::MMAP) {
        Some(Call::Map(arguments))
    } else {
        is(setting::BRK).then_some(Call::Break)
    }
}

fn mapped(start: u64, mut arguments: [u64; 6]) {
    let mut process = process::lock();
    if let Some(base) = process.host_base.filter(|_| get(setting::MMAP_IS_INDIRECT) != 0) {
        let block = std::ptr::with_exposed_provenance::<[u64; 6]>(base.wrapping_add(arguments[0]) as usize);
        // SAFETY: the call succeeded, so QEMU has just read these words.
        arguments = unsafe { block.read_unaligned() }.map(u64::from_be);
    }
    let [_, bytes, access, flags, descriptor, units] = arguments;
    if flags & get(setting::MAP_ANONYMOUS) != 0 {
        process.space.map_anonymous(start, end(start, bytes), flags & get(setting::MAP_STACK) != 0);
    } else {
        let offset = units.wrapping_mul(get(setting::MMAP_UNIT));
        process.space.map_file(start, end(start, bytes), descriptor as i32, offset, access & EXECUTABLE != 0);
    }
}

impl Call {
    pub fn leave(self, result: i64) {
        let address = (!ERRORS.contains(&result)).then_some(result as u64 & get(setting::ADDRESS_MASK));
        match (self, address) {
            (Call::Map(arguments), Some(start)) => mapped(start, arguments),
            (Call::Move { old, new_bytes }, Some(start)) => {
                let origin = old.origin.wrapping_add(start.wrapping_sub(old.start));
                process::lock().space.insert(Span { start, end: end(start, new_bytes), origin, ..old });
            }
            (Call::Move { old, .. }, None) => process::lock().space.insert(old),
            (Call::Break, Some(address)) => {
                let _ = shared::header(state::HEAP_START).compare_exchange(0, address, Relaxed, Relaxed);
                shared::header(state::HEAP_END).fetch_max(address, Relaxed);
            }
            (Call::Exec, _) => drop(shared::header(state::EXECS).fetch_sub(1, Relaxed)),
            (Call::Map(_) | Call::Break, None) => {}
        }
    }
}
