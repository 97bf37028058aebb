//! The system calls that tell of data: what the kernel reads or fills is used, though it is no access of the program's.

use crate::arch::Syscall;
use crate::frames::Frame;
use crate::kernel;
use crate::memory::counting::note_use_by_kernel;
use crate::memory::shards::Shard;
use crate::probe_layout::{CALLS_EACH_WAY, PROBED_CALLS};

const IOV_MAX: u64 = 1024;

/// Given the second and third arguments.
pub fn note(number: u32, [pointer, count]: [u64; 2], frame: Frame) -> Option<()> {
    let index = PROBED_CALLS.iter().position(|&probed| probed == number)?;
    let (is_write, shape) = (index >= CALLS_EACH_WAY, index % CALLS_EACH_WAY);
    let (vector, count) = match shape {
        _ if index >= 2 * CALLS_EACH_WAY => return Shard::current().map(|shard| shard.frames.note(frame)),
        0..=2 => {
            note_use_by_kernel(pointer, count, is_write);
            return Some(());
        }
        3..=5 => (pointer, count),
        _ => (word(pointer.wrapping_add(16))?, word(pointer.wrapping_add(24))?),
    };
    note_use_by_kernel(vector, 16 * Some(count).filter(|&it| it <= IOV_MAX)?, false);
    (0..count).map(|it| vector.wrapping_add(16 * it)).try_for_each(|entry| {
        note_use_by_kernel(word(entry)?, word(entry.wrapping_add(8))?, is_write);
        Some(())
    })
}

/// The kernel only refuses a bad pointer.
fn word(address: u64) -> Option<u64> {
    let is_readable =
        address != 0 && kernel::allows(Syscall::Sigprocmask) && kernel::is_readable(address as usize);
    // SAFETY: the kernel has just read it.
    is_readable.then(|| unsafe { (address as *const u64).read_unaligned() })
}
