//! What the hooks of an instrumented module call when they cannot count on their own.

use super::access::Access;
use super::counting;
use super::shards::MemoryState;
use super::state::is_counting;
#[cfg(target_arch = "x86_64")]
use super::unseen::imports;
use crate::hook_interface::{CELL_WRAPPED, COPY, FILL, READ, RECORD_WRAPPED, START, WRITE};

/// gcc reports the copy of an aggregate, and then, if that is larger than this, may call `memcpy` for it.
const ALWAYS_INLINE_BYTES: u64 = 32;
/// That call comes within so many bytes of code.
const NEARBY_BYTES: u64 = 128;

/// See [`crate::hook_interface::Count`].
#[unsafe(export_name = "tallyprof_count_access")]
pub extern "C" fn count(address: u64, bytes: u64, request: u32, returns_to: u64, source: u64) {
    let is_write = request & WRITE != 0;
    if request == START {
        #[cfg(target_arch = "x86_64")]
        imports::redirect_pending();
        return;
    }
    let code = returns_to.wrapping_sub(1);
    if request & (RECORD_WRAPPED | CELL_WRAPPED) != 0 {
        let access = Access { address, bytes, is_write, code };
        return counting::carry(access, request & RECORD_WRAPPED != 0, request & CELL_WRAPPED != 0);
    }
    let add = |address, bytes, is_write| counting::add(Access { address, bytes, is_write, code });
    if !is_counting() || bytes == 0 {
        return;
    }
    let latest_range = &MemoryState::current().latest_range;
    match request {
        READ | WRITE => {
            if is_write && bytes > ALWAYS_INLINE_BYTES {
                latest_range.set([address, bytes, returns_to]);
            }
            add(address, bytes, is_write);
        }
        COPY | FILL => {
            let [written, size, from] = latest_range.take();
            if [written, size] == [address, bytes] && returns_to.wrapping_sub(from) < NEARBY_BYTES {
                return;
            }
            if request == COPY {
                add(source, bytes, false);
            }
            add(address, bytes, true);
        }
        _ => {}
    }
}
