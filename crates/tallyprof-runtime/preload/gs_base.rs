//! The base of the gs segment, through which basic blocks reach their thread's counters.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr};

use crate::arch::{self, Syscall};
use crate::kernel::{call, input, output};
use crate::linkage;
use crate::plan_layout::Counters;

pub const ARCH_SET_GS: usize = 0x1001;
pub const ARCH_GET_GS: usize = 0x1004;

/// Takes the counts of the runtime's own work. Null unless basic blocks are counted.
static SPARE: AtomicPtr<Counters> = AtomicPtr::new(core::ptr::null_mut());
static HAS_INSTRUCTION: AtomicBool = AtomicBool::new(false);
static IS_THE_PROGRAMS: AtomicBool = AtomicBool::new(false);

/// Returns `None` if the base cannot be set.
pub fn take(spare: &'static Counters) -> Option<()> {
    const AT_HWCAP2: u64 = 26;
    const FSGSBASE: u64 = 2;
    HAS_INSTRUCTION.store(linkage::auxiliary(AT_HWCAP2) & FSGSBASE != 0, Relaxed);
    write(input(spare))?;
    SPARE.store(core::ptr::from_ref(spare).cast_mut(), Relaxed);
    Some(())
}

#[inline]
pub fn counts_blocks() -> bool {
    arch::COUNTS_BLOCKS && !SPARE.load(Relaxed).is_null()
}

pub fn is_the_programs() -> bool {
    IS_THE_PROGRAMS.load(SeqCst)
}

/// Returns whether it was still ours. No code may reach counters through it once [`clear`] is called.
pub fn give_up() -> bool {
    !IS_THE_PROGRAMS.swap(true, SeqCst)
}

pub fn read() -> Option<usize> {
    let mut base = 0usize;
    // SAFETY: the call writes one word.
    unsafe { call(Syscall::ArchPrctl, [ARCH_GET_GS, output(&mut base)]) }.ok().map(|_| base)
}

pub fn clear() {
    write(0);
}

/// Has the calling thread's blocks count there, or with `None` nowhere.
pub fn point_to(counters: Option<&Counters>) {
    if counts_blocks() && !is_the_programs() {
        write(counters.map_or(SPARE.load(Relaxed) as usize, input));
    }
}

fn write(base: usize) -> Option<()> {
    // SAFETY: the runtime's own code does not use the segment, and the kernel allows the instruction.
    unsafe {
        match HAS_INSTRUCTION.load(Relaxed) {
            #[cfg(target_arch = "x86_64")]
            true => arch::write_gs_base(base),
            _ => drop(call(Syscall::ArchPrctl, [ARCH_SET_GS, base]).ok()?),
        }
    }
    Some(())
}
