//! Lets the program's own unwinder get out of a trampoline, as it must from a signal handler.
//!
//! libgcc and libunwind ask the C library for the tables that cover an address. For a trampoline, we
//! look up in the plan what place it stands for, and make a table that has it return there. That is
//! rare, and spares every process the tables of all its trampolines.

use core::cell::Cell;
use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;

use crate::libc::Next;
use crate::{arch, modules, patch};

static FIND_OBJECT: Next = Next::new(c"_dl_find_object");

/// `struct dl_find_object`.
#[repr(C)]
struct FoundObject {
    flags: u64,
    start: usize,
    end: usize,
    link_map: usize,
    table: *const u8,
}

/// An unwinder is done with one frame's table before it asks for the next.
#[repr(C, align(8))]
pub struct TableSpace(Cell<[u8; arch::UNWINDING_TABLE_BYTES]>);

arch::per_thread!(TableSpace, const 0);

pub fn prepare() {
    FIND_OBJECT.resolve();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _dl_find_object(address: usize, found: *mut FoundObject) -> c_int {
    // SAFETY: the caller's own arguments. Before glibc 2.35 there is no such function.
    if FIND_OBJECT.resolve() != 0 && unsafe { FIND_OBJECT.call([address, found as usize]) } as c_int == 0 {
        return 0;
    }
    let mut outcome = -1;
    modules::with_trampoline_at(address as u64, |segment, offset| {
        let Some(entry) = patch::origin_at(segment, offset) else { return };
        let (space, origin) =
            (&TableSpace::current().0, entry.address.wrapping_add(segment.bias.load(Relaxed)));
        space.set(arch::unwinding_table(address as u64, origin, entry.bytes_pushed.into()));
        let table = space.as_ptr().cast_const().cast();
        // SAFETY: the caller gave room for the result.
        unsafe {
            found.write(FoundObject { flags: 0, start: address, end: address + 1, link_map: 0, table })
        };
        outcome = 0;
    });
    outcome
}
