//! Notes the pointers among the arguments of one call.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::formats;
use super::functions::FUNCTIONS;
use super::x86_64_arguments::{ImportCall, VaList};
use crate::memory::counting::note_unseen;
use crate::memory::owners;
use crate::memory::state::is_counting;

/// Where each thunk goes on to.
pub static TARGETS: [AtomicU64; FUNCTIONS.len()] = [const { AtomicU64::new(0) }; _];

/// Returns the function's address.
pub extern "C" fn note_call(index: usize, call: &ImportCall) -> u64 {
    if is_counting() {
        note_arguments(FUNCTIONS[index].arguments, &mut call.arguments());
    }
    TARGETS[index].load(Relaxed)
}

fn note_arguments(letters: &[u8], arguments: &mut VaList) {
    for &letter in letters {
        // SAFETY: these are the arguments that the function itself is about to take.
        unsafe {
            let argument = arguments.word();
            match letter {
                b'r' | b'w' => note_unseen(argument, letter == b'w'),
                b'b' => [false, true].into_iter().for_each(|is_write| note_unseen(argument, is_write)),
                b'R' | b'W' => note_vector(argument, arguments.word(), letter == b'W'),
                b'p' => formats::note_printed(argument, arguments),
                b's' => formats::note_scanned(argument, arguments),
                b'P' => formats::note_printed(argument, &mut arguments.list()),
                b'S' => formats::note_scanned(argument, &mut arguments.list()),
                _ => {}
            }
        }
    }
}

/// # Safety
/// If it is in memory that has an owner, `vector` must be an array of `struct iovec`.
unsafe fn note_vector(vector: u64, count: u64, is_write: bool) {
    const IOV_MAX: u32 = 1024;
    note_unseen(vector, false);
    let count = if count as u32 <= IOV_MAX { count as u32 } else { 0 };
    // The kernel only refuses a bad pointer.
    for entry in
        (0..count.into()).map(|it: u64| vector.wrapping_add(16 * it)).take_while(|&it| owners::is_owned(it))
    {
        // SAFETY: passed on to the caller.
        note_unseen(unsafe { (entry as *const u64).read_unaligned() }, is_write);
    }
}
