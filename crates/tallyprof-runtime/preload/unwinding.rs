//! Lets the program's own unwinder get out of a trampoline, as it must from a signal handler.
//!
//! libgcc and libunwind ask the C library for the tables that cover an address. For a trampoline, we
//! look up in the plan what place it stands for, and make a table that has it return there. That is
//! rare, and spares every process the tables of all its trampolines.

use core::cell::Cell;
use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;

use crate::layout::{RESTORED, Segment};
use crate::libc::Next;
use crate::modules::Listed;
use crate::plan::Plan;
use crate::{arch, counting, modules, plan_layout};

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
pub struct TableSpace {
    table: Cell<[u8; arch::UNWINDING_TABLE_BYTES]>,
    /// The address that the last table leads to. There the file's code is meant, even if a springboard now lies there.
    origin: Cell<u64>,
}

arch::per_thread!(TableSpace, const 0);

pub fn prepare() {
    FIND_OBJECT.resolve();
}

/// The address in the module that `address` stands for, and the bytes pushed since. `segment` is the module's first.
fn origin_in(segment: &Segment, address: u64) -> Option<(u64, u64)> {
    let plan = Plan::of(segment)?;
    let (offset, origin) = (address.wrapping_sub(segment.trampolines.load(Relaxed)), plan.origin(segment));
    if offset < plan.head.code_bytes {
        let entry = plan_layout::origin_at(plan.origins, offset as u32)?;
        return Some((origin + u64::from(entry.place), entry.bytes_pushed.into()));
    }
    let place = u32::try_from(address.wrapping_sub(origin))
        .ok()
        .filter(|_| segment.stage.load(Relaxed) != RESTORED)?;
    Some((origin + u64::from(plan_layout::springboard_at(plan.springboards, place)?), 0))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn _dl_find_object(address: usize, found: *mut FoundObject) -> c_int {
    let space = TableSpace::current();
    let is_near = |segment: &Segment| {
        let holds = |start: u64, bytes: u64| (address as u64).wrapping_sub(start) < bytes;
        holds(segment.trampolines.load(Relaxed), segment.trampoline_bytes.load(Relaxed))
            || holds(
                segment.start.load(Relaxed),
                segment.end.load(Relaxed).wrapping_sub(segment.start.load(Relaxed)),
            )
    };
    let find =
        |mut listed: Listed| origin_in(listed.find(|(segment, _)| is_near(segment))?.0, address as u64);
    let may_be_ours = counting::has_counted() && space.origin.take() != address as u64;
    let Some((origin, bytes_pushed)) = may_be_ours.then(|| modules::with_list(find)).flatten() else {
        return if FIND_OBJECT.resolve() == 0 {
            // Before glibc 2.35 there is no such function.
            -1
        } else {
            // SAFETY: the caller's own arguments.
            unsafe { FIND_OBJECT.call([address, found as usize]) as c_int }
        };
    };
    space.table.set(arch::unwinding_table(address as u64, origin, bytes_pushed));
    space.origin.set(origin);
    let table = space.table.as_ptr().cast_const().cast();
    // SAFETY: the caller gave room for the result.
    unsafe { found.write(FoundObject { flags: 0, start: address, end: address + 1, link_map: 0, table }) };
    0
}
